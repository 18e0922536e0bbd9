package demo;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongUnaryOperator;

/**
 * Uses the libraries from Maven Central, with the protocol of driver.h. THREADS may be "v8" for virtual ones.
 *
 * <pre>
 * load NAME LIBRARY PATH | run NAME COUNT BATCH WIDTH THREADS | release NAME | export PATH
 * call METHOD COUNT ARGUMENT THREADS | isolate
 * </pre>
 */
public final class Driver {
  private static final Map<String, Model> MODELS = new HashMap<>();
  private static final AtomicLong CALLS = new AtomicLong();
  private static final AtomicLong ERRORS = new AtomicLong();
  private static final AtomicLong ITEMS = new AtomicLong();
  private static final AtomicLong SUM_NS = new AtomicLong();
  private static final AtomicLong CHECKSUM = new AtomicLong();
  private static LongUnaryOperator isolated;

  interface Model extends AutoCloseable {
    float run(float[][] input) throws Exception;

    @Override
    void close();
  }

  private static void measure(int batch, Callable<Long> call) {
    long start = System.nanoTime();
    try {
      long result = call.call();
      SUM_NS.addAndGet(System.nanoTime() - start);
      CHECKSUM.addAndGet(result);
      ITEMS.addAndGet(batch);
    } catch (Exception expected) {
      ERRORS.incrementAndGet();
      if (Boolean.getBoolean("show.errors")) {
        expected.printStackTrace();
      }
    }
    CALLS.incrementAndGet();
  }

  private static void onThreads(String threads, Runnable work) throws Exception {
    List<Thread> started = new ArrayList<>();
    for (int index = Integer.parseInt(threads.replace("v", "")); index > 0; index--) {
      if (threads.startsWith("v")) {
        started.add((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, work));
      } else {
        started.add(new Thread(work));
        started.get(started.size() - 1).start();
      }
    }
    for (Thread thread : started) {
      thread.join();
    }
  }

  static long serveRequest(Model model, int batch, int width) throws Exception {
    float[][] input = new float[batch][width];
    input[0][0] = 1;
    return Float.floatToIntBits(model.run(input));
  }

  /** The loop is timed as a whole, so that the clock is not most of what a benchmark measures. */
  private static void callMany(LongUnaryOperator method, int count, long argument) {
    long sum = 0;
    long start = System.nanoTime();
    for (int index = 0; index < count; index++) {
      try {
        sum += method.applyAsLong(argument + index);
      } catch (IllegalStateException expected) {
        ERRORS.incrementAndGet();
      }
    }
    SUM_NS.addAndGet(System.nanoTime() - start);
    CALLS.addAndGet(count);
    CHECKSUM.addAndGet(sum);
  }

  /** As in OSGi, this loader leaves only java.* to its parent. */
  private static void isolate(String hidden) throws Exception {
    URL[] classes = {Driver.class.getProtectionDomain().getCodeSource().getLocation()};
    ClassLoader loader =
        new URLClassLoader(classes, null) {
          @Override
          protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (name.endsWith(hidden)) {
              throw new ClassNotFoundException(name);
            }
            Class<?> loaded = findLoadedClass(name);
            return name.startsWith("java.") ? super.loadClass(name, resolve) : loaded != null ? loaded : findClass(name);
          }
        };
    isolated = (LongUnaryOperator) loader.loadClass("demo.Subject").getMethod("named", String.class).invoke(null, "small");
  }

  private static void execute(String[] words) throws Exception {
    switch (words[0]) {
      case "load" -> measure(0, () -> {
        MODELS.put(words[1], Libraries.load(words[2], words[3]));
        return 0L;
      });
      case "run" -> onThreads(words[5], () -> {
        int batch = Integer.parseInt(words[3]);
        for (int index = Integer.parseInt(words[2]); index > 0; index--) {
          measure(batch, () -> serveRequest(MODELS.get(words[1]), batch, Integer.parseInt(words[4])));
        }
      });
      case "call" -> {
        LongUnaryOperator method =
            switch (words[1]) {
              case "isolated" -> isolated;
              // One made in Subject would get a new class at each trace, and slow down the loop's call.
              case "small" -> Subject::small;
              default -> Subject.named(words[1]);
            };
        onThreads(words[4], () -> callMany(method, Integer.parseInt(words[2]), Long.parseLong(words[3])));
      }
      case "release" -> MODELS.remove(words[1]).close();
      case "export" -> Libraries.TensorFlowModel.export(words[1]);
      case "isolate" -> isolate("-");
      case "sandbox" -> isolate("InfertraceHook");
      case "library" -> System.load(words[1]);
      default -> throw new IllegalArgumentException(words[0]);
    }
  }

  private static void reply() {
    System.out.printf(
        "{\"calls\": %d, \"errors\": %d, \"items\": %d, \"sum_ns\": %d, \"checksum\": %d}%n",
        CALLS.getAndSet(0), ERRORS.getAndSet(0), ITEMS.getAndSet(0), SUM_NS.getAndSet(0), CHECKSUM.getAndSet(0));
  }

  public static void main(String[] arguments) throws Exception {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    reply();
    for (String line; (line = input.readLine()) != null; reply()) {
      execute(line.split(" "));
    }
  }
}
