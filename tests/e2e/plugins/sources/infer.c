// Runs each preloaded model that its arguments name on the tensor [1, 2, 3], through wasi_nn.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct tensor {
  const unsigned* dimensions;
  unsigned rank;
  unsigned char type;
  const void* data;
  unsigned size;
};

#define NN(name) __attribute__((import_module("wasi_ephemeral_nn"), import_name(#name))) name
int NN(load_by_name)(const char* name, unsigned size, unsigned* graph);
int NN(init_execution_context)(unsigned graph, unsigned* context);
int NN(set_input)(unsigned context, unsigned index, const struct tensor* tensor);
int NN(compute)(unsigned context);
int NN(get_output)(unsigned context, unsigned index, void* buffer, unsigned capacity, unsigned* size);

static void check(int error, const char* step) {
  if (error == 0) return;
  fprintf(stderr, "%s: error %d\n", step, error);
  exit(2);
}

int main(int argc, char** argv) {
  const unsigned dimensions[] = {1, 3};
  const float input[] = {1, 2, 3};
  const struct tensor tensor = {dimensions, 2, 1, input, sizeof input};
  for (int i = 1; i < argc; i++) {
    unsigned graph, context, size;
    float output[16];
    check(load_by_name(argv[i], strlen(argv[i]), &graph), "load_by_name");
    check(init_execution_context(graph, &context), "init_execution_context");
    check(set_input(context, 0, &tensor), "set_input");
    check(compute(context), "compute");
    check(get_output(context, 0, output, sizeof output, &size), "get_output");
    printf("%s", argv[i]);
    for (unsigned at = 0; at < size / sizeof(float); at++) printf(" %.6f", output[at]);
    puts("");
  }
}
