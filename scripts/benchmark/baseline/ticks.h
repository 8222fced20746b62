// What the baselines share. They are written for the generator's plain ticks alone, and check nothing in them.
#ifndef WEIR_BASELINE_TICKS_H
#define WEIR_BASELINE_TICKS_H

#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define FIRST_TICK_MS INT64_C(1700000000000)

// Where the values of a plain tick lie in its msgpack: { ts, symbol, bid, qty }.
enum { TICK_TS_AT = 5, TICK_SYMBOL_AT = 21, TICK_BID_AT = 30, TICK_QTY_AT = 42 };
enum { MSGPACK_UINT8 = 0xcc };

static inline size_t tick_size(const uint8_t *tick) {
  uint8_t tag = tick[TICK_QTY_AT];
  return TICK_QTY_AT + 1 + (tag < 0x80 ? 0 : tag - MSGPACK_UINT8 + 1);
}

typedef struct Ticks {
  const uint8_t *start, *end;
} Ticks;

static inline Ticks ticks_map(const char *path) {
  struct stat status;
  int file = open(path, O_RDONLY);
  if (file < 0 || fstat(file, &status) != 0) err(1, "%s", path);
  const uint8_t *start = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file, 0);
  if (start == MAP_FAILED) err(1, "%s", path);
  return (Ticks){start, start + status.st_size};
}

static inline bool is(const char *argument, const char *word) { return strcmp(argument, word) == 0; }

static inline long number(const char *argument) { return strtol(argument, NULL, 10); }

#endif
