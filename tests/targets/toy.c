// The library of docs/catalog.md, and a program that uses it.
#include <stdlib.h>

struct toy {
  int calls;
};

void toy_op_add(const char* node) {
  (void)node;
}

void toy_op_mul(const char* node) {
  (void)node;
}

struct toy* toy_open(const char* path) {
  (void)path;
  return calloc(1, sizeof(struct toy));
}

int toy_run(struct toy* model, const float* in, int rows) {
  (void)in;
  if (rows == 0) {
    return -1;
  }
  model->calls++;
  toy_op_mul("first");
  toy_op_mul("second");
  toy_op_add("bias");
  return 0;
}

void toy_close(struct toy* model) {
  free(model);
}

int main(void) {
  struct toy* model = toy_open("/models/toy.bin");
  for (int rows = 0; rows < 4; rows++) {
    toy_run(model, NULL, rows);
  }
  toy_close(model);
}
