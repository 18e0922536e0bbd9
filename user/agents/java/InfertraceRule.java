package java.lang;

import java.lang.reflect.AccessibleObject;
import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.HashMap;
import java.util.Map;
import java.util.regex.Pattern;

/**
 * One line of the tracer's list, with tabs between: "span" or "timed", a pattern for the class, one for the
 * method, and captures such as "entry.items=arg0.size()".
 */
final class InfertraceRule {
  final int index;
  final boolean isSpan;
  private final Pattern classes;
  private final Pattern methods;
  private final Map<String, String[]> captures = new HashMap<>();

  InfertraceRule(int index, String line) {
    String[] words = line.split("\t");
    this.index = index;
    isSpan = words[0].equals("span");
    classes = Pattern.compile(words[1]);
    methods = Pattern.compile(words[2]);
    for (int at = 3; at < words.length; at++) {
      String[] capture = words[at].split("=");
      captures.put(capture[0], capture[1].split("\\."));
    }
  }

  boolean matchesClass(String name) {
    return classes.matcher(name).matches();
  }

  /** A constructor matches only when it is named outright. */
  boolean matchesMethod(String name) {
    if (name.startsWith("<")) {
      return !isSpan && name.equals("<init>") && methods.pattern().equals(name);
    }
    return methods.matcher(name).matches();
  }

  /** Returns null if there is no such capture, or it cannot be read. */
  Object read(String capture, Object self, Object[] arguments, Object result) {
    String[] steps = captures.get(capture);
    if (steps == null) {
      return null;
    }
    try {
      Object value = steps[0].equals("this") ? self : result;
      if (steps[0].startsWith("arg")) {
        value = arguments[Integer.parseInt(steps[0].substring("arg".length()))];
      }
      for (int at = 1; at < steps.length && value != null; at++) {
        value = follow(value, steps[at]);
      }
      return value;
    } catch (ReflectiveOperationException | RuntimeException unreadable) {
      return null;
    }
  }

  private static Object follow(Object owner, String step) throws ReflectiveOperationException {
    if (step.equals("length") && owner.getClass().isArray()) {
      return Array.getLength(owner);
    }
    if (step.endsWith("()")) {
      Method method = owner.getClass().getMethod(step.substring(0, step.length() - "()".length()));
      return open(method).invoke(owner);
    }
    for (Class<?> type = owner.getClass(); type != null; type = type.getSuperclass()) {
      try {
        Field field = type.getDeclaredField(step);
        return open(field).get(owner);
      } catch (NoSuchFieldException inherited) {
        // On to the superclass.
      }
    }
    return null;
  }

  /** Code in java.base may open any member, whatever its module. */
  private static <T extends AccessibleObject> T open(T member) {
    member.setAccessible(true);
    return member;
  }
}
