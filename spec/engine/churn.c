// Writes COUNT msgpack rows {t, k, x} to stdout, a millisecond apart. Each key lives for a moment and never returns.
// Every 1000th row is late, and every 1000th lacks its key.
#include <endian.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct __attribute__((packed)) Entry {
  unsigned char name_type, name, value_type;
  uint64_t value;
} Entry;

typedef struct __attribute__((packed)) Record {
  unsigned char map_type;
  Entry entries[3];
} Record;

static Entry entry(char name, uint64_t value) { return (Entry){0xa1, (unsigned char)name, 0xcf, htobe64(value)}; }

int main(int argc, char **argv) {
  uint64_t count = argc > 1 ? strtoull(argv[1], NULL, 10) : 0;
  for (uint64_t n = 1; n <= count; n++) {
    uint64_t time = 1000000 + n - (n % 1000 == 0 ? 5000 : n % 7), key = n / 10 + n * 7 % 50;
    Record record = {0x83, {entry('t', time), entry(n % 1000 == 500 ? '?' : 'k', key), entry('x', n % 100)}};
    if (fwrite_unlocked(&record, sizeof record, 1, stdout) != 1) return 1;
  }
  return 0;
}
