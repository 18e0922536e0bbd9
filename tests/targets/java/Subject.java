package demo;

import java.util.function.LongUnaryOperator;

/** Methods that are awkward to wrap. */
public final class Subject {
  private final double total;

  private Subject(long value) {
    this(new StringBuilder(value % 2 == 0 ? "even" : "odd").length(), value);
  }

  private Subject(int length, long value) {
    if (value % 5 == 0) {
      throw new IllegalStateException();
    }
    total = length + value * 0.5;
  }

  public static LongUnaryOperator named(String name) {
    return switch (name) {
      case "small" -> Subject::small;
      case "sleeps" -> Subject::sleeps;
      case "collects" -> Subject::collects;
      case "tangled" -> Subject::tangled;
      case "construct" -> value -> (long) new Subject(value).total;
      case "dates" -> value -> age(new java.util.Date(value)) + age(new java.sql.Date(value));
      case "score" -> value -> score(new float[(int) value], 0.5, 7);
      case "bytecodeIndex" -> Subject::bytecodeIndex;
      default -> throw new IllegalArgumentException(name);
    };
  }

  static long small(long value) {
    return value * 3 + 1;
  }

  static long age(java.util.Date date) {
    return date.getTime();
  }

  static long age(java.sql.Date date) {
    return date.getTime();
  }

  static long score(float[] rows, double scale, int count) {
    return (long) (rows.length * scale) + count;
  }

  static long collects(long value) {
    if (value % 100 == 99) {
      System.gc();
    }
    return value;
  }

  /** A virtual thread often wakes on another carrier. */
  static long sleeps(long value) {
    try {
      Thread.sleep(1);
    } catch (InterruptedException interrupted) {
      throw new AssertionError(interrupted);
    }
    return value;
  }

  /** Has wide locals, a loop at its start, handlers, a monitor and several ways out. */
  static long tangled(long value) {
    while (value > 1000) {
      value /= 2;
    }
    double half = value * 0.5;
    try {
      synchronized (Subject.class) {
        if (value % 3 == 0) {
          return (long) half;
        }
      }
      return 100 / (value % 2);
    } catch (ArithmeticException division) {
      throw new IllegalStateException(division);
    } finally {
      half = 0;
    }
  }

  /** Wrapping moves every instruction, so this tells from the inside whether the bytecode is the original. */
  static long bytecodeIndex(long unused) {
    return StackWalker.getInstance().walk(frames -> frames.findFirst().orElseThrow().getByteCodeIndex());
  }
}
