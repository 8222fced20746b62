// Orders rows of a pool by time, then by arrival. No row may be older than one that was already taken.
//
// Most rows belong at or near the end. They are inserted into `recent`, a sorted array, from whose front the rows move
// on to `queue` whenever it fills. A row that belongs more than REORDER_REACH places from the end is a straggler.
// Stragglers go into a radix heap, which has 16 buckets, one for each value, for each hexadecimal digit in which a time
// can first differ from `base`. Taking from a bucket spreads it over finer ones, so a row is moved a few times at most,
// and rows of equal time stay together and in order. Every operation is thus O(1), amortised.
#ifndef WEIR_TIME_REORDER_H
#define WEIR_TIME_REORDER_H

#include "time/row_pool.h"

enum { REORDER_REACH = 64, REORDER_RECENT = 1024, REORDER_BUCKETS = 16 * 16 };

// A time and a slot. As a vector it is always stored and loaded whole, so a load never waits for two stores.
typedef int64_t RecentRow __attribute__((vector_size(16), aligned(8)));
enum { RECENT_TIME, RECENT_SLOT };

typedef struct Bucket {
  RowList rows;
  int64_t oldest;  // meaningless while it is empty
} Bucket;

typedef struct Reorder {
  RowPool *pool;
  RowList queue;  // sorted, and all before the recent rows
  // The rows are those from `first` to `end`. The entries before `first` are stale, and serve as sentinels for the
  // insertion in `reorder_put`.
  size_t first, end;
  size_t straggler_count;
  int64_t base;                           // no straggler is older
  uint64_t filled[REORDER_BUCKETS / 64];  // a bit for each bucket that is not empty
  RecentRow recent[REORDER_RECENT];
  Bucket buckets[REORDER_BUCKETS];
} Reorder;

// Also resets an empty Reorder, so that it accepts rows older than those already taken.
void reorder_init(Reorder *reorder, RowPool *pool);

// For `reorder_put`.
void reorder_put_straggler(Reorder *reorder, Slot slot);
void reorder_queue_recent(Reorder *reorder);

static inline void reorder_put(Reorder *reorder, Slot slot, int64_t time) {
  RecentRow *place = reorder->recent + reorder->end;
  if (time < place[-REORDER_REACH][RECENT_TIME]) {
    reorder_put_straggler(reorder, slot);
    return;
  }
  for (; place[-1][RECENT_TIME] > time; place--) place[0] = place[-1];
  *place = (RecentRow){time, slot};
  if (++reorder->end == REORDER_RECENT) reorder_queue_recent(reorder);
}

// Every straggler is older than some recent row, so there are no stragglers once `recent` is empty.
static inline bool reorder_is_empty(const Reorder *reorder) { return reorder->first == reorder->end; }

// TIME_MAX if it is empty.
int64_t reorder_oldest(const Reorder *reorder);

// Takes from the pool at most `room` rows that are not later than `until`. Returns how many it put in `rows`.
size_t reorder_take(Reorder *reorder, int64_t until, const Word **rows, size_t room);

// Saves its rows, without their count, in an order in which putting them again gives the same result.
void reorder_save(Reorder *reorder, Word *scratch, Archive *archive);

#endif
