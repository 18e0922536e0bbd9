package java.lang;

/**
 * What wrapped methods call. Nothing here may throw into the application, and a frame that was entered while
 * a trace was on may return long after it.
 */
public final class InfertraceHook {
  /** Null while no trace is on. */
  static volatile InfertraceSession session;

  private InfertraceHook() {}

  /** Ends a call of a method that --probe named. One marker serves, since the start is in a local. */
  public static void timed(long startNs, int method, boolean threw) {
    try {
      if (session != null) {
        sendTimed(method, System.nanoTime() - startNs, threw);
      }
    } catch (Throwable ignored) {
      // Such as a StackOverflowError, which the application's own next call will meet.
    }
  }

  /** Begins a call of a catalog's method. Returns what {@link #end} needs. */
  public static Object begin(int method, Object self, Object[] arguments) {
    try {
      InfertraceSession current = session;
      return current == null ? null : InfertraceSpan.begin(current, method, self, arguments);
    } catch (Throwable ignored) {
      return null;
    }
  }

  public static void end(Object result, Object span, boolean threw) {
    try {
      if (span != null) {
        ((InfertraceSpan) span).end(result, threw);
      }
    } catch (Throwable ignored) {
      // The tracer reports the call as unfinished.
    }
  }

  /** Here, so that a wrapped class needs no further class from its loader. */
  public static Object box(long value) {
    return value;
  }

  static native boolean isTraced();

  static native void sendMethod(int method, int rule, byte[] name);

  static native void sendModel(int model, byte[] nameAndPath);

  static native void sendProblem(byte[] text);

  static native void sendBegin(int method, long span, long parent, long handle, long items, int model);

  static native void sendEnd(long span, boolean threw, int model);

  private static native void sendTimed(int method, long durationNs, boolean threw);
}
