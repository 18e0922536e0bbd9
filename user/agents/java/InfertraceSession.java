package java.lang;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.regex.PatternSyntaxException;

/**
 * One trace: it wraps the listed methods, and restores them once the tracer's probe is gone, whether the
 * tracer ended or was killed.
 */
final class InfertraceSession implements Runnable, Function<String[], int[]>, Consumer<String> {
  private static final int POLL_MS = 50;
  private static final int MAX_CLASSES = 500;
  private static final int MAX_METHODS = 5000;
  private static final int MAX_MODELS = 2000;

  private static final String[] NEEDED_BY_WRAPPING = {
    "java.lang.InfertraceHook", "java.lang.Object", "java.lang.System", "java.lang.Throwable"
  };

  /** Ids are never used twice, because frames of an earlier trace may still hold theirs. */
  private static final AtomicInteger LAST_ID = new AtomicInteger();

  private static BiFunction<byte[], Function<String[], int[]>, byte[]> rewriter;

  private final List<InfertraceRule> rules = new ArrayList<>();
  private final Set<String> classes = ConcurrentHashMap.newKeySet();
  private final Map<String, Integer> methodIds = new ConcurrentHashMap<>();
  private final Map<Integer, InfertraceRule> methodRules = new ConcurrentHashMap<>();
  private final Map<String, Integer> modelIds = new ConcurrentHashMap<>();
  private final Set<Class<?>> restored = new HashSet<>();

  private InfertraceSession(String path) throws IOException {
    try (BufferedReader lines = new BufferedReader(new InputStreamReader(new FileInputStream(path), UTF_8))) {
      String line;
      for (int index = 0; (line = lines.readLine()) != null; index++) {
        try {
          rules.add(new InfertraceRule(index, line));
        } catch (PatternSyntaxException error) {
          report("/" + error.getPattern() + "/ is not a regular expression: " + error.getDescription());
        }
      }
    }
  }

  @SuppressWarnings("unchecked")
  private static synchronized void enable(String path, byte[] jar) throws IOException, ReflectiveOperationException {
    if (rewriter == null) {
      Class<?> type = new InfertraceLoader(jar).loadClass("infertrace.Rewriter");
      rewriter = (BiFunction<byte[], Function<String[], int[]>, byte[]>) type.getConstructor().newInstance();
    }
    if (InfertraceHook.session != null) {
      InfertraceHook.session.restore();
    }
    InfertraceSession session = new InfertraceSession(path);
    // The watcher starts first: nothing is wrapped unless there is a thread to undo it.
    Thread watcher = new Thread(session, "infertrace");
    watcher.setDaemon(true);
    watcher.start();
    InfertraceHook.session = session;
    watchEvents(true);
    for (Class<?> type : loadedClasses()) {
      int error = type != null && session.selects(type.getClassLoader(), type.getName()) ? retransform(type) : 0;
      if (error != 0) {
        report("the JVM refused to change " + type.getName() + " (JVMTI error " + error + ")");
      }
    }
  }

  @Override
  public void run() {
    while (true) {
      try {
        Thread.sleep(POLL_MS);
        synchronized (InfertraceSession.class) {
          // The last pass is for a class that was still being defined during the first.
          if (InfertraceHook.session == null && !classes.isEmpty()) {
            restore();
          }
          if (InfertraceHook.session != this) {
            restored.clear();
            return;
          }
          if (!InfertraceHook.isTraced()) {
            restore();
          }
        }
      } catch (InterruptedException | OutOfMemoryError again) {
        // Giving up would leave the methods wrapped.
      }
    }
  }

  /** Without the class file hook, retransforming a class gives back its original code. */
  private void restore() {
    watchEvents(false);
    for (Class<?> type : loadedClasses()) {
      if (type != null && classes.contains(type.getName()) && !restored.contains(type) && retransform(type) == 0) {
        restored.add(type);
      }
    }
    InfertraceHook.session = null;
  }

  private boolean selects(ClassLoader loader, String className) {
    if (loader == null || loader instanceof InfertraceLoader) {
      return false;
    }
    for (InfertraceRule rule : rules) {
      if (!rule.matchesClass(className)) {
        continue;
      }
      if (rule.isSpan || classes.size() < MAX_CLASSES || classes.contains(className)) {
        if (!canResolveHook(loader)) {
          report(className + " cannot be wrapped, because its class loader hides the agent's classes");
          return false;
        }
        classes.add(className);
        return true;
      }
      report("--probe matches more than " + MAX_CLASSES + " classes; narrow it");
    }
    return false;
  }

  /** A sandbox may refuse them. Once a loader has given a class, the JVM never asks it again. */
  private static boolean canResolveHook(ClassLoader loader) {
    try {
      for (String name : NEEDED_BY_WRAPPING) {
        if (Class.forName(name, false, loader).getClassLoader() != null) {
          return false;
        }
      }
      return true;
    } catch (ClassNotFoundException | RuntimeException | LinkageError refused) {
      return false;
    }
  }

  @Override
  public void accept(String problem) {
    report(problem);
  }

  /** Called for each class file. Returns null to leave it as it is. */
  private static byte[] transform(ClassLoader loader, String internalName, byte[] original) {
    InfertraceSession session = InfertraceHook.session;
    String name = internalName.replace('/', '.');
    try {
      return session != null && session.selects(loader, name) ? rewriter.apply(original, session) : null;
    } catch (RuntimeException error) {
      report(name + " cannot be wrapped: " + error.getMessage());
      return null;
    }
  }

  /** Takes a method's class, name and parameters. Returns its id as a span and as a timed call, or zeros. */
  @Override
  public int[] apply(String[] method) {
    int[] ids = new int[2];
    for (InfertraceRule rule : rules) {
      int kind = rule.isSpan ? 0 : 1;
      if (rule.matchesClass(method[0]) && rule.matchesMethod(method[1])) {
        int id = methodId(rule, method[0] + "." + method[1] + "(" + method[2] + ")");
        ids[kind] = ids[kind] != 0 ? ids[kind] : id;
      }
    }
    return ids;
  }

  private synchronized int methodId(InfertraceRule rule, String name) {
    String key = rule.index + name;
    if (!methodIds.containsKey(key)) {
      if (!rule.isSpan && methodIds.size() >= MAX_METHODS) {
        report("--probe matches more than " + MAX_METHODS + " methods; narrow it");
        return 0;
      }
      int id = LAST_ID.incrementAndGet();
      methodRules.put(id, rule);
      methodIds.put(key, id);
      InfertraceHook.sendMethod(id, rule.index, name.getBytes(UTF_8));
    }
    return methodIds.get(key);
  }

  InfertraceRule ruleOf(int method) {
    return methodRules.get(method);
  }

  /** Returns 0 for a model of which nothing is known. */
  int modelId(String name, String path) {
    if (name.isEmpty() && path.isEmpty()) {
      return 0;
    }
    String text = name.replace('\n', ' ') + '\n' + path;
    Integer id = modelIds.get(text);
    if (id == null) {
      if (modelIds.size() >= MAX_MODELS) {
        modelIds.clear();
      }
      // Sent before another thread can use the id. Two threads may each send one, which is harmless.
      id = LAST_ID.incrementAndGet();
      InfertraceHook.sendModel(id, text.getBytes(UTF_8));
      modelIds.put(text, id);
    }
    return id;
  }

  private static void report(String problem) {
    InfertraceHook.sendProblem(problem.getBytes(UTF_8));
  }

  private static native void watchEvents(boolean on);

  /** Has null in place of each class that cannot be changed. */
  private static native Class<?>[] loadedClasses();

  private static native int retransform(Class<?> type);
}
