// What the two probes of latency share. Each is run as PROBE TO FROM WARM_UP COUNT, and sends ticks to a relay, which
// must give each back in order. After WARM_UP ticks at full speed it sends COUNT at 50,000 a second, and prints their
// median and 99th percentile delay, in microseconds.
#ifndef WEIR_BASELINE_PROBE_H
#define WEIR_BASELINE_PROBE_H

#include <msgpack.h>
#include <time.h>

#include "ticks.h"

enum { INTERVAL_NS = 20000, SECOND_NS = 1000000000 };

static inline int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (int64_t)time.tv_sec * SECOND_NS + time.tv_nsec;
}

static inline void pack_tick(msgpack_sbuffer *buffer, long row) {
  msgpack_packer packer = {buffer, msgpack_sbuffer_write};
  msgpack_pack_map(&packer, 4);
  msgpack_pack_str_with_body(&packer, "ts", 2);
  msgpack_pack_int64(&packer, FIRST_TICK_MS + row);
  msgpack_pack_str_with_body(&packer, "symbol", 6);
  msgpack_pack_str_with_body(&packer, "ACME", 4);
  msgpack_pack_str_with_body(&packer, "bid", 3);
  msgpack_pack_double(&packer, 100 + drand48());
  msgpack_pack_str_with_body(&packer, "qty", 3);
  msgpack_pack_long(&packer, 1 + lrand48() % 1000);
}

static inline int64_t *take_times(long count) {
  int64_t *times = calloc(count, sizeof *times);
  if (!times) errx(1, "out of memory");
  return times;
}

static inline int compare_delays(const void *a, const void *b) {
  int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
  return (left > right) - (left < right);
}

// Frees them too.
static inline void print_delays(int64_t *delays, long count) {
  qsort(delays, count, sizeof *delays, compare_delays);
  int64_t median = delays[count / 2], p99 = delays[count / 100 * 99];
  printf("%.1f %.1f\n", (double)median / 1000, (double)p99 / 1000);
  free(delays);
}

#endif
