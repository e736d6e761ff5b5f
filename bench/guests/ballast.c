// Bulk for large guests: about 32 KB of code and 32 KB of data. Everything is static and kept, so a guest grows by
// linking this object many times.
#include <stdint.h>

#define TIMES_4(item, n) item(n##0) item(n##1) item(n##2) item(n##3)
#define TIMES_16(item, n) TIMES_4(item, n##0) TIMES_4(item, n##1) TIMES_4(item, n##2) TIMES_4(item, n##3)
#define TIMES_64(item, n) TIMES_16(item, n##0) TIMES_16(item, n##1) TIMES_16(item, n##2) TIMES_16(item, n##3)
#define TIMES_256(item, n) TIMES_64(item, n##0) TIMES_64(item, n##1) TIMES_64(item, n##2) TIMES_64(item, n##3)
#define TIMES_1024(item, n) TIMES_256(item, n##0) TIMES_256(item, n##1) TIMES_256(item, n##2) TIMES_256(item, n##3)

#define WORD(n) (n##ULL * 0x9e3779b97f4a7c15ULL),
static const uint64_t table[] = {TIMES_1024(WORD, 1) TIMES_1024(WORD, 2) TIMES_1024(WORD, 3) TIMES_1024(WORD, 4)};

#define FUNCTION(n)                                                                 \
  __attribute__((used)) static uint64_t scan_##n(uint8_t* text, uint64_t* counts) { \
    uint64_t state = n;                                                             \
    for (; *text != 0; ++text) {                                                    \
      if (*text == (n) % 127) {                                                     \
        counts[state % 61] += table[state % 4096];                                  \
      } else if (*text > (n) % 89) {                                                \
        state = (state ^ *text) * (n) + table[(state >> 7) % 4096];                 \
      } else {                                                                      \
        *text = (uint8_t)(counts[*text % 61] >> ((n) % 13));                        \
      }                                                                             \
    }                                                                               \
    return state;                                                                   \
  }
TIMES_64(FUNCTION, 1)
TIMES_64(FUNCTION, 2)
TIMES_16(FUNCTION, 3)
TIMES_16(FUNCTION, 4)
