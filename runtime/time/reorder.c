#include "time/reorder.h"

enum { DIGIT_BITS = 4, DIGIT_VALUES = 1 << DIGIT_BITS };

void reorder_init(Reorder *reorder, RowPool *pool) {
  reorder->pool = pool;
  reorder->first = reorder->end = REORDER_REACH;
  reorder->base = TIME_MIN;
  for (size_t i = 0; i < REORDER_REACH; i++) reorder->recent[i] = (RecentRow){TIME_MIN, 0};
}

// Stragglers ---------------------------------------------------------------------------------------------------------

static void put_in_bucket(Reorder *reorder, Slot slot) {
  int64_t time = row_pool_time(reorder->pool, slot);
  unsigned digit = (63 - (unsigned)__builtin_clzll(((uint64_t)time ^ (uint64_t)reorder->base) | 1)) / DIGIT_BITS;
  uint64_t unsigned_order = (uint64_t)time ^ (uint64_t)TIME_MIN;
  unsigned index = digit * DIGIT_VALUES + (unsigned)(unsigned_order >> (digit * DIGIT_BITS)) % DIGIT_VALUES;
  Bucket *bucket = &reorder->buckets[index];
  bucket->oldest = min_i64(time, bucket->rows.head ? bucket->oldest : TIME_MAX);
  row_list_append(&bucket->rows, reorder->pool, slot);
  reorder->filled[index / 64] |= UINT64_C(1) << index % 64;
}

void reorder_put_straggler(Reorder *reorder, Slot slot) {
  reorder->straggler_count++;
  put_in_bucket(reorder, slot);
}

// There must be a straggler.
static unsigned first_bucket(const Reorder *reorder) {
  unsigned word = 0;
  while (!reorder->filled[word]) word++;
  return word * 64 + (unsigned)__builtin_ctzll(reorder->filled[word]);
}

static int64_t oldest_straggler(const Reorder *reorder) {
  return reorder->straggler_count ? reorder->buckets[first_bucket(reorder)].oldest : TIME_MAX;
}

static void mark_empty(Reorder *reorder, unsigned index) {
  reorder->filled[index / 64] &= ~(UINT64_C(1) << index % 64);
}

static void spread(Reorder *reorder, unsigned index) {
  Bucket bucket = reorder->buckets[index];
  reorder->buckets[index] = (Bucket){0};
  mark_empty(reorder, index);
  reorder->base = bucket.oldest;
  while (bucket.rows.head) put_in_bucket(reorder, row_list_pop(&bucket.rows, reorder->pool));
}

// The rows in a bucket of the last digit all have one time, so such a bucket needs no spreading.
static Slot pop_straggler(Reorder *reorder) {
  unsigned index = first_bucket(reorder);
  if (index >= DIGIT_VALUES && reorder->buckets[index].rows.head != reorder->buckets[index].rows.tail) {
    spread(reorder, index);
    index = first_bucket(reorder);
  }
  Slot slot = row_list_pop(&reorder->buckets[index].rows, reorder->pool);
  if (!reorder->buckets[index].rows.head) mark_empty(reorder, index);
  reorder->straggler_count--;
  return slot;
}

// The sorted rows ----------------------------------------------------------------------------------------------------

void reorder_queue_recent(Reorder *reorder) {
  size_t kept = max_size(min_size(reorder->end - reorder->first, REORDER_RECENT / 2), REORDER_REACH);
  size_t kept_from = reorder->end - kept;
  for (; reorder->first < kept_from; reorder->first++) {
    row_list_append(&reorder->queue, reorder->pool, (Slot)reorder->recent[reorder->first][RECENT_SLOT]);
  }
  memcpy(reorder->recent, reorder->recent + kept_from, kept * sizeof(RecentRow));
  reorder->first -= kept_from;
  reorder->end -= kept_from;
}

int64_t reorder_oldest(const Reorder *reorder) {
  if (reorder_is_empty(reorder)) return TIME_MAX;
  Slot head = reorder->queue.head;
  return min_i64(head ? row_pool_time(reorder->pool, head) : reorder->recent[reorder->first][RECENT_TIME],
                 oldest_straggler(reorder));
}

static inline size_t take_sorted(Reorder *reorder, int64_t until, const Word **rows, size_t room) {
  RowPool *pool = reorder->pool;
  size_t count = 0;
  for (; reorder->queue.head; count++) {
    if (count == room || row_pool_time(pool, reorder->queue.head) > until) return count;
    rows[count] = row_pool_take(pool, row_list_pop(&reorder->queue, pool));
  }
  const RecentRow *next = reorder->recent + reorder->first;
  const RecentRow *end = next + min_size(reorder->end - reorder->first, room - count);
  for (; next < end && (*next)[RECENT_TIME] <= until; next++)
    rows[count++] = row_pool_take(pool, (Slot)(*next)[RECENT_SLOT]);
  reorder->first = (size_t)(next - reorder->recent);
  return count;
}

// Once a row has become a straggler, so does every later row of the same time. At equal times the sorted rows
// therefore came first.
size_t reorder_take(Reorder *reorder, int64_t until, const Word **rows, size_t room) {
  for (size_t count = 0;;) {
    int64_t straggler = oldest_straggler(reorder);
    count += take_sorted(reorder, min_i64(until, straggler), rows + count, room - count);
    if (count == room || !reorder->straggler_count || straggler > until) return count;
    rows[count++] = row_pool_take(reorder->pool, pop_straggler(reorder));
  }
}

void reorder_save(Reorder *reorder, Word *scratch, Archive *archive) {
  RowPool *pool = reorder->pool;
  row_list_save(&reorder->queue, pool, scratch, archive);
  for (size_t i = reorder->first; i < reorder->end; i++)
    row_pool_save(pool, (Slot)reorder->recent[i][RECENT_SLOT], scratch, archive);
  for (size_t i = 0; i < REORDER_BUCKETS; i++) row_list_save(&reorder->buckets[i].rows, pool, scratch, archive);
}
