// Usage: compute ROUNDS. Mixes floating point, memory and calls, and writes the seconds it took to stderr.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "clock.h"

enum { kSide = 96, kNumbers = 1 << 19, kKeys = 1 << 14 };

static uint32_t multiply(uint32_t seed) {
  static double left[kSide][kSide];
  static double product[kSide][kSide];
  for (int row = 0; row < kSide; ++row) {
    for (int column = 0; column < kSide; ++column) left[row][column] = (row * column + seed) % 17;
  }
  for (int row = 0; row < kSide; ++row) {
    for (int column = 0; column < kSide; ++column) {
      double sum = 0;
      for (int step = 0; step < kSide; ++step) sum += left[row][step] * left[step][column];
      product[row][column] = sum;
    }
  }
  return (uint32_t)product[seed % kSide][seed / kSide % kSide];
}

static uint32_t sieve(void) {
  static uint8_t composite[kNumbers];
  memset(composite, 0, sizeof composite);
  uint32_t primes = 0;
  for (uint32_t number = 2; number < kNumbers; ++number) {
    if (composite[number]) continue;
    ++primes;
    for (uint32_t multiple = 2 * number; multiple < kNumbers; multiple += number) composite[multiple] = 1;
  }
  return primes;
}

static int compare(const void* left, const void* right) {
  const uint32_t first = *(const uint32_t*)left;
  const uint32_t second = *(const uint32_t*)right;
  return (first > second) - (first < second);
}

static uint32_t sort(uint32_t seed) {
  static uint32_t keys[kKeys];
  for (int index = 0; index < kKeys; ++index) keys[index] = seed = seed * 1664525 + 1013904223;
  qsort(keys, kKeys, sizeof *keys, compare);
  return keys[kKeys / 2];
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const double start = now();
  uint32_t checksum = 1;
  for (long rounds = strtol(argv[1], NULL, 10); rounds > 0; --rounds) {
    checksum += multiply(checksum) + sieve() + sort(checksum);
  }
  printf("%u\n", checksum);
  return fprintf(stderr, "%f\n", now() - start) < 0;
}
