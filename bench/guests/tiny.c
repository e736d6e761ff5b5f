// The least that prints a line.
#include <unistd.h>

int main(void) { return write(1, "hello\n", 6) != 6; }
