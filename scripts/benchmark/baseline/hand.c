// hand msgpack-c|limit rows|range|tumble FILE: a job written by hand for this one input. Prints its count of results.
// `msgpack-c` decodes as its manual shows. `limit` knows where each byte lies, so no general program can match it.
#include <endian.h>
#include <math.h>
#include <msgpack.h>

#include "ticks.h"

enum { SYMBOLS = 1000, SLOT_BITS = 12, SLOTS = 1 << SLOT_BITS, WINDOW_ROWS = 1000, RING = 1024, HELD = 16384 };
enum { TUMBLE_MS = 30000, RANGE_MS = 10000 };

typedef struct Tick {
  int64_t ts, qty;
  double bid;
  uint64_t symbol;
} Tick;

typedef enum Job { JOB_ROWS, JOB_ROWS_ON_STACKS, JOB_RANGE, JOB_TUMBLE } Job;

static int64_t results;

static inline unsigned symbol_number(uint64_t symbol) {
  static uint64_t symbols[SLOTS];
  static uint16_t numbers[SLOTS], count;
  unsigned slot = (symbol * 0x9E3779B97F4A7C15u) >> (64 - SLOT_BITS);
  while (symbols[slot] != symbol && symbols[slot]) slot = (slot + 1) % SLOTS;
  if (!symbols[slot]) {
    symbols[slot] = symbol;
    numbers[slot] = count++;
  }
  return numbers[slot];
}

// The window's candidates for its least value, rising from head to tail.
typedef struct Deque {
  uint32_t head, tail;
  struct Candidate {
    uint32_t at;
    double value;
  } items[RING];
} Deque;

static inline double slide_least(Deque *deque, uint32_t at, double value) {
  while (deque->tail != deque->head && deque->items[(deque->tail - 1) % RING].value >= value) deque->tail--;
  deque->items[deque->tail++ % RING] = (struct Candidate){at, value};
  if (at - deque->items[deque->head % RING].at >= WINDOW_ROWS) deque->head++;
  return deque->items[deque->head % RING].value;
}

static inline void job_rows(Tick tick) {
  static struct Window {
    uint32_t seen;
    double sum, values[RING];
    Deque low, high;
  } windows[SYMBOLS];
  struct Window *window = &windows[symbol_number(tick.symbol)];
  uint32_t at = window->seen++;
  if (at >= WINDOW_ROWS) window->sum -= window->values[(at - WINDOW_ROWS) % RING];
  window->sum += window->values[at % RING] = tick.bid;
  double low = slide_least(&window->low, at, tick.bid), high = -slide_least(&window->high, at, -tick.bid);
  if (tick.bid > window->sum / (at < WINDOW_ROWS ? at + 1 : WINDOW_ROWS) * 1.02 && high - low > 0.505) results++;
}

typedef struct Summary {
  double low, high, sum;
} Summary;

static inline Summary merge(Summary a, Summary b) {
  return (Summary){a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high, a.sum + b.sum};
}

// The same job on two stacks, in which no branch depends on the data.
static inline void job_rows_on_stacks(Tick tick) {
  static struct Head {
    Summary newer;
    uint32_t at, is_full;
  } heads[SYMBOLS];
  static Summary stacks[SYMBOLS][WINDOW_ROWS + 1];
  unsigned symbol = symbol_number(tick.symbol);
  struct Head *head = &heads[symbol];
  unsigned at = head->at;
  Summary *stack = stacks[symbol], one = {tick.bid, tick.bid, tick.bid};
  Summary all = head->newer = at ? merge(head->newer, one) : one;
  stack[at++] = one;
  __builtin_prefetch(stack + at + 3);
  if (head->is_full) all = merge(all, stack[at]);
  results += (tick.bid > all.sum / (head->is_full ? WINDOW_ROWS : at) * 1.02) & (all.high - all.low > 0.505);
  if (at == WINDOW_ROWS) {
    head->is_full = true;
    stack[at] = (Summary){INFINITY, -INFINITY, 0};
    for (; at > 0; at--) stack[at - 1] = merge(stack[at - 1], stack[at]);
  }
  head->at = at;
}

static inline void job_range(Tick tick) {
  static struct Held {
    int64_t ts, qty;
    unsigned symbol;
  } held[HELD];
  static int64_t sums[SYMBOLS];
  static unsigned head, tail;
  for (; head != tail && held[head % HELD].ts < tick.ts - RANGE_MS; head++) {
    sums[held[head % HELD].symbol] -= held[head % HELD].qty;
  }
  unsigned symbol = symbol_number(tick.symbol);
  held[tail++ % HELD] = (struct Held){tick.ts, tick.qty, symbol};
  results += (sums[symbol] += tick.qty) > 9000;
}

volatile double last_mean;  // keeps the means from being optimised away

static inline void job_tumble(Tick tick) {
  static struct Pane {
    double sum;
    int64_t count;
  } panes[SYMBOLS];
  static int64_t end;
  if (tick.ts >= end) {
    for (int i = 0; i < SYMBOLS; i++) {
      if (panes[i].count) last_mean = panes[i].sum / (double)panes[i].count;
    }
    memset(panes, 0, sizeof panes);
    end = tick.ts - tick.ts % TUMBLE_MS + TUMBLE_MS;
  }
  struct Pane *pane = &panes[symbol_number(tick.symbol)];
  pane->sum += tick.bid;
  results += !pane->count++;
}

static inline __attribute__((always_inline)) void run(Job job, Tick tick) {
  if (job == JOB_ROWS) job_rows(tick);
  if (job == JOB_ROWS_ON_STACKS) job_rows_on_stacks(tick);
  if (job == JOB_RANGE) job_range(tick);
  if (job == JOB_TUMBLE) job_tumble(tick);
}

static inline bool is_key(msgpack_object_str key, const char *name) {
  return key.size == strlen(name) && memcmp(key.ptr, name, strlen(name)) == 0;
}

static inline Tick read_tick(msgpack_object_map map) {
  Tick tick = {0};
  for (uint32_t i = 0; i < map.size; i++) {
    msgpack_object_str key = map.ptr[i].key.via.str;
    msgpack_object_union value = map.ptr[i].val.via;
    if (is_key(key, "ts")) {
      tick.ts = value.i64;
    } else if (is_key(key, "bid")) {
      tick.bid = value.f64;
    } else if (is_key(key, "qty")) {
      tick.qty = value.i64;
    } else if (is_key(key, "symbol")) {
      memcpy(&tick.symbol, value.str.ptr, value.str.size);
    }
  }
  return tick;
}

static void run_on_msgpack_c(Job job, Ticks ticks) {
  msgpack_unpacked message;
  msgpack_unpacked_init(&message);
  size_t at = 0, size = ticks.end - ticks.start;
  while (msgpack_unpack_next(&message, (const char *)ticks.start, size, &at) == MSGPACK_UNPACK_SUCCESS) {
    run(job, read_tick(message.data.via.map));
  }
}

static inline uint64_t read_big_endian(const uint8_t *bytes) {
  uint64_t value;
  memcpy(&value, bytes, sizeof value);
  return be64toh(value);
}

static void run_at_limit(Job job, Ticks ticks) {
  for (const uint8_t *bytes = ticks.start; bytes < ticks.end; bytes += tick_size(bytes)) {
    const uint8_t *qty = bytes + TICK_QTY_AT;
    uint64_t bid = read_big_endian(bytes + TICK_BID_AT);
    Tick tick = {.ts = (int64_t)read_big_endian(bytes + TICK_TS_AT)};
    tick.qty = qty[0] < 0x80 ? qty[0] : qty[0] == MSGPACK_UINT8 ? qty[1] : qty[1] << 8 | qty[2];
    memcpy(&tick.bid, &bid, sizeof bid);
    memcpy(&tick.symbol, bytes + TICK_SYMBOL_AT, 4);
    run(job, tick);
  }
}

int main(int argc, char **argv) {
  if (argc != 4) errx(2, "usage: hand DECODER JOB FILE");
  Job job = is(argv[2], "rows") ? JOB_ROWS : is(argv[2], "range") ? JOB_RANGE : JOB_TUMBLE;
  if (is(argv[1], "limit")) {
    run_at_limit(job == JOB_ROWS ? JOB_ROWS_ON_STACKS : job, ticks_map(argv[3]));
  } else {
    run_on_msgpack_c(job, ticks_map(argv[3]));
  }
  printf("%lld\n", (long long)results);
}
