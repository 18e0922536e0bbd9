// The source of corpus/elf/library-ARCH, a library with something for each locator:
//   clang-19 --target=ARCH-linux-gnu -O2 -fPIC -fstack-protector -fasynchronous-unwind-tables -shared
//     -nostdlib -s -fuse-ld=lld -Wl,-z,max-page-size=16,-z,norelro,--hash-style=gnu seed_library.c
int outside(const char* text);

int run(int count) {
  char buffer[16] = {(char)count};
  return count > 0 ? outside(buffer) + outside("op_cold") : 0;
}

__attribute__((noinline)) static int step(int count) {
  while (count > 0 && outside("op_step") != 0) {
    --count;
  }
  return count;
}

int wrap(int count) {
  return step(count + 1);
}

int jump(int (*callee)(int), int count) {
  return count == 1 ? run(count) : callee(count);
}

const void* get_api(void) {
  static int (*const table[])(int) = {run, step};
  return (const void*)table;
}

const unsigned Py_Version = 0x030b0000;

struct {
  const char* name;
  long offset;
  int (*function)(int);
} slots = {"__call__", 128, wrap};

void* PyObject_Call(void) {
  return &slots;
}

void* PyMethod_New(void) {
  return (void*)step;
}
