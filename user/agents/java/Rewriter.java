package infertrace;

import java.util.ArrayList;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.Function;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.MethodNode;

/** Wraps the methods of a class file that a selector picks. Returns null if it picks none. */
public final class Rewriter implements BiFunction<byte[], Function<String[], int[]>, byte[]> {
  /** A bridge only calls the method that it stands for, which would count twice. */
  private static final int LEFT_ALONE = Opcodes.ACC_ABSTRACT | Opcodes.ACC_NATIVE | Opcodes.ACC_BRIDGE;

  @Override
  public byte[] apply(byte[] original, Function<String[], int[]> selector) {
    ClassNode type = new ClassNode();
    new ClassReader(original).accept(type, ClassReader.EXPAND_FRAMES);
    boolean hasFrames = (type.version & 0xffff) >= Opcodes.V1_6;
    boolean changed = false;
    for (MethodNode method : type.methods) {
      if ((method.access & LEFT_ALONE) != 0) {
        continue;
      }
      int[] ids = selector.apply(new String[] {type.name.replace('/', '.'), method.name, parameters(method)});
      if (ids[0] != 0) {
        new Wrapping(method, ids[0], true).apply(hasFrames);
      }
      if (ids[1] != 0) {
        new Wrapping(method, ids[1], false).apply(hasFrames);
      }
      changed |= ids[0] != 0 || ids[1] != 0;
    }
    if (!changed) {
      return null;
    }
    // Computing frames would load the application's classes, so Wrapping keeps them right itself.
    ClassWriter writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
    type.accept(writer);
    return writer.toByteArray();
  }

  private static String parameters(MethodNode method) {
    List<String> names = new ArrayList<>();
    for (Type parameter : Type.getArgumentTypes(method.desc)) {
      String name = parameter.getClassName();
      names.add(name.substring(name.lastIndexOf('.') + 1));
    }
    return String.join(", ", names);
  }
}
