package infertrace;

import java.util.ArrayList;
import java.util.List;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.FrameNode;
import org.objectweb.asm.tree.InsnList;
import org.objectweb.asm.tree.InsnNode;
import org.objectweb.asm.tree.LabelNode;
import org.objectweb.asm.tree.LdcInsnNode;
import org.objectweb.asm.tree.MethodInsnNode;
import org.objectweb.asm.tree.MethodNode;
import org.objectweb.asm.tree.TryCatchBlockNode;
import org.objectweb.asm.tree.TypeInsnNode;
import org.objectweb.asm.tree.VarInsnNode;

/**
 * Makes one method call the hook: first of all, keeping a token in a new local, then before each return, and
 * in a handler of last resort that throws again. The JIT compiles and inlines those calls with the method.
 */
final class Wrapping implements Opcodes {
  private static final String HOOK = "java/lang/InfertraceHook";
  private static final String OBJECT = "java/lang/Object";

  private final MethodNode method;
  private final int id;
  private final boolean isSpan;
  private final int token;

  Wrapping(MethodNode method, int id, boolean isSpan) {
    this.method = method;
    this.id = id;
    this.isSpan = isSpan;
    token = method.maxLocals;
  }

  void apply(boolean hasFrames) {
    InsnList code = method.instructions;
    LabelNode start = new LabelNode();
    if (method.name.equals("<init>")) {
      code.insert(findOwnInitialization(), start);
    } else {
      code.insert(start);
    }
    for (AbstractInsnNode node : code.toArray()) {
      if (node instanceof FrameNode) {
        ((FrameNode) node).local = withToken(((FrameNode) node).local);
      } else if (node.getOpcode() >= IRETURN && node.getOpcode() <= RETURN) {
        code.insertBefore(node, exit(node.getOpcode()));
      }
    }
    code.insert(entry());

    LabelNode handler = new LabelNode();
    code.add(handler);
    if (hasFrames) {
      Object[] locals = withToken(new ArrayList<>()).toArray();
      code.add(new FrameNode(F_NEW, locals.length, locals, 1, new Object[] {"java/lang/Throwable"}));
    }
    code.add(exit(ATHROW));
    code.add(new InsnNode(ATHROW));
    method.tryCatchBlocks.add(new TryCatchBlockNode(start, handler, handler, null));
    method.maxLocals += isSpan ? 1 : 2;
  }

  /** The call of this() or super(). The verifier allows no handler across it. */
  private AbstractInsnNode findOwnInitialization() {
    AbstractInsnNode found = null;
    int awaitingConstructor = 0;
    boolean isPlain = true;
    for (AbstractInsnNode node : method.instructions) {
      if (node.getOpcode() == NEW) {
        awaitingConstructor++;
      } else if (node.getOpcode() == INVOKESPECIAL && ((MethodInsnNode) node).name.equals("<init>")) {
        isPlain &= awaitingConstructor > 0 || found == null;
        found = awaitingConstructor == 0 ? node : found;
        awaitingConstructor = Math.max(awaitingConstructor - 1, 0);
      } else if (found != null && node instanceof FrameNode) {
        isPlain &= !((FrameNode) node).local.contains(UNINITIALIZED_THIS);
      }
    }
    if (found == null || !isPlain) {
      throw new IllegalArgumentException("has no single call of this() or super()");
    }
    return found;
  }

  private List<Object> withToken(List<Object> locals) {
    List<Object> extended = new ArrayList<>(locals);
    int slots = 0;
    for (Object local : locals) {
      slots += LONG.equals(local) || DOUBLE.equals(local) ? 2 : 1;
    }
    for (; slots < token; slots++) {
      extended.add(TOP);
    }
    extended.add(isSpan ? OBJECT : LONG);
    return extended;
  }

  private InsnList entry() {
    InsnList code = new InsnList();
    if (!isSpan) {
      code.add(new MethodInsnNode(INVOKESTATIC, "java/lang/System", "nanoTime", "()J"));
      code.add(new VarInsnNode(LSTORE, token));
      return code;
    }
    boolean isStatic = (method.access & ACC_STATIC) != 0;
    Type[] parameters = Type.getArgumentTypes(method.desc);
    code.add(new LdcInsnNode(id));
    code.add(isStatic ? new InsnNode(ACONST_NULL) : new VarInsnNode(ALOAD, 0));
    code.add(new LdcInsnNode(parameters.length));
    code.add(new TypeInsnNode(ANEWARRAY, OBJECT));
    for (int index = 0, slot = isStatic ? 0 : 1; index < parameters.length; slot += parameters[index++].getSize()) {
      int load = parameters[index].getOpcode(ILOAD);
      if (load == FLOAD || load == DLOAD) {
        continue;
      }
      code.add(new InsnNode(DUP));
      code.add(new LdcInsnNode(index));
      code.add(new VarInsnNode(load, slot));
      if (load == ILOAD) {
        code.add(new InsnNode(I2L));
      }
      if (load != ALOAD) {
        code.add(new MethodInsnNode(INVOKESTATIC, HOOK, "box", "(J)Ljava/lang/Object;"));
      }
      code.add(new InsnNode(AASTORE));
    }
    code.add(new MethodInsnNode(INVOKESTATIC, HOOK, "begin", "(ILjava/lang/Object;[Ljava/lang/Object;)Ljava/lang/Object;"));
    code.add(new VarInsnNode(ASTORE, token));
    return code;
  }

  /** What goes before an instruction that leaves the method. */
  private InsnList exit(int leaving) {
    InsnList code = new InsnList();
    code.add(isSpan ? new InsnNode(leaving == ARETURN ? DUP : ACONST_NULL) : new VarInsnNode(LLOAD, token));
    code.add(isSpan ? new VarInsnNode(ALOAD, token) : new LdcInsnNode(id));
    code.add(new InsnNode(leaving == ATHROW ? ICONST_1 : ICONST_0));
    code.add(
        isSpan
            ? new MethodInsnNode(INVOKESTATIC, HOOK, "end", "(Ljava/lang/Object;Ljava/lang/Object;Z)V")
            : new MethodInsnNode(INVOKESTATIC, HOOK, "timed", "(JIZ)V"));
    return code;
  }
}
