// What a program in a pod does first. The other files here do the same in their languages.
#include <stdio.h>
#include <stdlib.h>

static FILE* must_open(const char* path, const char* mode) {
  FILE* file = fopen(path, mode);
  if (!file) {
    perror(path);
    exit(1);
  }
  return file;
}

static const char* contents(const char* path) {
  static char text[4096];
  text[fread(text, 1, sizeof text - 1, must_open(path, "r"))] = 0;
  return text;
}

int main(void) {
  printf("secret: %s\n", contents("/etc/secret/password"));
  printf("token: %.3s\n", contents("/var/run/secrets/kubernetes.io/serviceaccount/token"));
  FILE* result = must_open("result.txt", "w");
  fputs("done", result);
  fclose(result);
  printf("result: %s\n", contents("/data/result.txt"));
}
