package java.lang;

import java.util.concurrent.atomic.AtomicLong;

/** An open call of a catalog's method. It has an id because a virtual thread may end it on another carrier. */
final class InfertraceSpan {
  private static final ThreadLocal<InfertraceSpan> CURRENT = new ThreadLocal<>();
  private static final AtomicLong LAST_ID = new AtomicLong();
  private static final long UNKNOWN = -1;

  private final long id = LAST_ID.incrementAndGet();
  private final InfertraceSession session;
  private final InfertraceRule rule;
  private final InfertraceSpan parent;
  private final Object self;
  private final Object[] arguments;

  private InfertraceSpan(
      InfertraceSession session, InfertraceRule rule, InfertraceSpan parent, Object self, Object[] arguments) {
    this.session = session;
    this.rule = rule;
    this.parent = parent;
    this.self = self;
    this.arguments = arguments;
  }

  /** Returns null for a call that is not to be reported. */
  static InfertraceSpan begin(InfertraceSession session, int method, Object self, Object[] arguments) {
    InfertraceRule rule = session.ruleOf(method);
    InfertraceSpan parent = CURRENT.get();
    boolean isOverload = parent != null && parent.rule == rule && parent.self == self;
    if (rule == null || isOverload) {
      return null;
    }
    InfertraceSpan span = new InfertraceSpan(session, rule, parent, self, arguments);
    if (span.number("entry.keep", UNKNOWN) == 0) {
      return null;
    }
    InfertraceHook.sendBegin(
        method,
        span.id,
        parent == null ? 0 : parent.id,
        span.number("entry.handle", 0),
        span.number("entry.items", UNKNOWN),
        span.model("entry.name", "entry.path", null));
    CURRENT.set(span);
    return span;
  }

  void end(Object result, boolean threw) {
    if (parent == null) {
      CURRENT.remove();
    } else {
      CURRENT.set(parent);
    }
    if (session == InfertraceHook.session) {
      InfertraceHook.sendEnd(id, threw, threw ? 0 : model("exit.name", "exit.path", result));
    }
  }

  private long number(String capture, long otherwise) {
    Object value = rule.read(capture, self, arguments, null);
    return value instanceof Number ? ((Number) value).longValue() : otherwise;
  }

  private int model(String name, String path, Object result) {
    return session.modelId(text(name, result), text(path, result));
  }

  /** Only names and paths become text, so a model's bytes or a request never do. */
  private String text(String capture, Object result) {
    Object value = rule.read(capture, self, arguments, result);
    return value instanceof String || value instanceof java.nio.file.Path ? value.toString() : "";
  }
}
