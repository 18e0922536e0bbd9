package java.lang;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.zip.ZipEntry;
import java.util.zip.ZipInputStream;

/** Loads the rewriter and its ASM from memory, where the application's own ASM cannot meet them. */
final class InfertraceLoader extends ClassLoader {
  private final Map<String, byte[]> files = new HashMap<>();

  InfertraceLoader(byte[] jar) throws IOException {
    super(null);
    byte[] buffer = new byte[8192];
    try (ZipInputStream zip = new ZipInputStream(new ByteArrayInputStream(jar))) {
      for (ZipEntry entry; (entry = zip.getNextEntry()) != null; ) {
        ByteArrayOutputStream content = new ByteArrayOutputStream();
        for (int count; (count = zip.read(buffer)) > 0; ) {
          content.write(buffer, 0, count);
        }
        files.put(entry.getName(), content.toByteArray());
      }
    }
  }

  @Override
  protected Class<?> findClass(String name) throws ClassNotFoundException {
    byte[] bytes = files.get(name.replace('.', '/') + ".class");
    if (bytes == null) {
      throw new ClassNotFoundException(name);
    }
    return defineClass(name, bytes, 0, bytes.length);
  }
}
