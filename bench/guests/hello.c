// Prints a line. Given an argument, it then sleeps, as an idle service would.
#include <stdio.h>
#include <unistd.h>

int main(int argc, char** argv) {
  (void)argv;
  puts("hello");
  (void)fflush(stdout);
  if (argc > 1) sleep(3600);
  return 0;
}
