// Holds rows, and gives them back ordered by time, then by arrival. No row may be older than one already taken.
//
// Most rows come in order, and join a queue. Stragglers go into a radix heap: a bucket for each hexadecimal digit in
// which a time can first differ from `base`. Taking from a bucket spreads it over finer ones, so a row is moved a few
// times at most, and rows of equal time stay together and in order.
//
// A held row's time word links it to the next in its list, so it needs no other memory. A row that was taken stays
// readable until `reorder_recycle`, and at most BATCH_ROWS may be taken between two calls of that.
#ifndef WEIR_TIME_REORDER_H
#define WEIR_TIME_REORDER_H

#include "base/clock.h"
#include "row/function.h"

enum { REORDER_DIGITS = 16, REORDER_BUCKETS = REORDER_DIGITS * 16 };

typedef struct ReorderList {
  uint32_t head, tail;  // slots, from 1; 0 is none
  int64_t oldest;       // of a bucket that is not empty
} ReorderList;

typedef struct Reorder {
  const Schema *schema;
  size_t time_at;   // the word of the time field
  size_t capacity;  // one more row than this fits, so that a full buffer can choose which to let go
  size_t count;
  int64_t oldest;  // TIME_MAX when it is empty
  Word *slots;
  uint32_t highest_used, first_free;
  uint32_t taken[BATCH_ROWS];
  size_t taken_count;
  ReorderList queue, buckets[REORDER_BUCKETS];
  uint64_t filled[REORDER_BUCKETS / 64];  // a bit for each bucket that is not empty
  size_t straggler_count;
  int64_t base;  // no straggler is older
} Reorder;

// Without a time field the capacity is 0.
void reorder_init(Reorder *reorder, Arena *arena, const Schema *schema, const Field *time_field, size_t capacity);

void reorder_put(Reorder *reorder, const Word *row);
const Word *reorder_take(Reorder *reorder);
void reorder_recycle(Reorder *reorder);

// `scratch` has room for one row.
void reorder_persist(Reorder *reorder, Word *scratch, Archive *archive);

#endif
