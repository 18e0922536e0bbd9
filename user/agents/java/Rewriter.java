package infertrace;

import java.util.ArrayList;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Function;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.LabelNode;
import org.objectweb.asm.tree.MethodNode;

/**
 * Wraps the methods of a class file that a selector picks. Returns null if it picks none. The selector is also
 * a {@code Consumer}, which is told of each method that is left alone.
 */
public final class Rewriter implements BiFunction<byte[], Function<String[], int[]>, byte[]> {
  /** A bridge only calls the method that it stands for, which would count twice. */
  private static final int LEFT_ALONE = Opcodes.ACC_ABSTRACT | Opcodes.ACC_NATIVE | Opcodes.ACC_BRIDGE;
  /** HotSpot never compiles a method with more bytes of code. */
  private static final int MOST_COMPILED = 8000;
  private static final int MOST_ALLOWED = 65535;

  @Override
  @SuppressWarnings("unchecked")
  public byte[] apply(byte[] original, Function<String[], int[]> selector) {
    ClassNode type = read(original);
    List<MethodNode> copies = read(original).methods;
    String className = type.name.replace('/', '.');
    boolean changed = false;
    for (int index = 0; index < copies.size(); index++) {
      MethodNode method = copies.get(index);
      if ((method.access & LEFT_ALONE) != 0) {
        continue;
      }
      int[] ids = selector.apply(new String[] {className, method.name, parameters(method, copies)});
      try {
        if (ids[0] != 0 || ids[1] != 0) {
          wrap(type, method, ids);
          type.methods.set(index, method);
          changed = true;
        }
      } catch (IllegalArgumentException refusal) {
        ((Consumer<String>) selector).accept(className + "." + method.name + " " + refusal.getMessage());
      }
    }
    if (!changed) {
      return null;
    }
    // Computing frames would load the application's classes, so Wrapping keeps them right itself.
    ClassWriter writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
    type.accept(writer);
    return writer.toByteArray();
  }

  private static ClassNode read(byte[] bytes) {
    ClassNode type = new ClassNode();
    new ClassReader(bytes).accept(type, ClassReader.EXPAND_FRAMES);
    return type;
  }

  private static void wrap(ClassNode type, MethodNode method, int[] ids) {
    boolean hasFrames = (type.version & 0xffff) >= Opcodes.V1_6;
    int limit = leastCodeSize(type, method) <= MOST_COMPILED ? MOST_COMPILED : MOST_ALLOWED;
    if (ids[0] != 0) {
      new Wrapping(method, ids[0], true).apply(hasFrames);
    }
    if (ids[1] != 0) {
      new Wrapping(method, ids[1], false).apply(hasFrames);
    }
    int size = leastCodeSize(type, method);
    for (AbstractInsnNode node : method.instructions) {
      // It is a byte longer where its constant comes late in the class.
      size += node.getOpcode() == Opcodes.LDC ? 1 : 0;
    }
    if (size > limit) {
      throw new IllegalArgumentException("would grow too large for the JVM to compile");
    }
  }

  private static int leastCodeSize(ClassNode type, MethodNode method) {
    ClassWriter writer = new ClassWriter(0);
    writer.visit(type.version, type.access, type.name, null, type.superName, null);
    LabelNode end = new LabelNode();
    method.instructions.add(end);
    method.accept(writer);
    method.instructions.remove(end);
    return end.getLabel().getOffset();
  }

  /** By their simple names, unless that would make two overloads look alike. */
  private static String parameters(MethodNode method, List<MethodNode> all) {
    String simple = parameters(method, false);
    for (MethodNode other : all) {
      if (other != method
          && (other.access & LEFT_ALONE) == 0
          && other.name.equals(method.name)
          && parameters(other, false).equals(simple)) {
        return parameters(method, true);
      }
    }
    return simple;
  }

  private static String parameters(MethodNode method, boolean withPackages) {
    List<String> names = new ArrayList<>();
    for (Type parameter : Type.getArgumentTypes(method.desc)) {
      String name = parameter.getClassName();
      names.add(withPackages ? name : name.substring(name.lastIndexOf('.') + 1));
    }
    return String.join(", ", names);
  }
}
