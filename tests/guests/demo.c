// What `make demo` runs: it reports what it can see from inside its jail.
#include <dirent.h>
#include <stdio.h>

int main(int argc, char** argv) {
  printf("Hello from %s, a WebAssembly guest.\nMy root folder holds:", argv[0]);
  DIR* root = opendir("/");
  if (!root) return 1;
  for (struct dirent* entry; (entry = readdir(root));)
    if (entry->d_name[0] != '.') printf(" %s", entry->d_name);
  printf("\nThe process that runs me is %s.\n", fopen("/proc/self/mem", "r") ? "within reach" : "out of reach");
}
