#include "time/reorder.h"

enum { DIGIT_BITS = 4, DIGIT_VALUES = 1 << DIGIT_BITS };

void reorder_init(Reorder *reorder, Arena *arena, const Schema *schema, const Field *time_field, size_t capacity) {
  *reorder = (Reorder){.schema = schema, .capacity = capacity, .oldest = TIME_MAX, .base = TIME_MIN};
  if (capacity == 0) return;
  reorder->time_at = time_field->at;
  reorder->slots = arena_take(arena, (uint64_t)capacity + BATCH_ROWS + 2, schema->words * sizeof(Word));
}

static Word *row_in(const Reorder *reorder, uint32_t slot) { return reorder->slots + slot * reorder->schema->words; }
static int64_t time_in(const Reorder *reorder, uint32_t slot) {
  return row_in(reorder, slot)[reorder->time_at].integer;
}
static uint32_t next_of(const Reorder *reorder, uint32_t slot) { return (uint32_t)row_in(reorder, slot)->bits; }

// An empty list's tail is slot 0, which no row owns, so linking to it does no harm.
static void append(Reorder *reorder, ReorderList *list, uint32_t slot) {
  row_in(reorder, slot)->bits = 0;
  row_in(reorder, list->tail)->bits = slot;
  list->head = list->head ? list->head : slot;
  list->tail = slot;
}

static uint32_t take_head(const Reorder *reorder, ReorderList *list) {
  uint32_t slot = list->head;
  list->head = next_of(reorder, slot);
  list->tail = list->head ? list->tail : 0;
  return slot;
}

static void put_in_bucket(Reorder *reorder, uint32_t slot) {
  int64_t time = time_in(reorder, slot);
  unsigned digit = (63 - (unsigned)__builtin_clzll(((uint64_t)time ^ (uint64_t)reorder->base) | 1)) / DIGIT_BITS;
  uint64_t unsigned_order = (uint64_t)time ^ (uint64_t)TIME_MIN;
  unsigned index = digit * DIGIT_VALUES + (unsigned)(unsigned_order >> (digit * DIGIT_BITS)) % DIGIT_VALUES;
  ReorderList *bucket = &reorder->buckets[index];
  bucket->oldest = min_i64(time, bucket->head ? bucket->oldest : TIME_MAX);
  append(reorder, bucket, slot);
  reorder->filled[index / 64] |= UINT64_C(1) << index % 64;
}

// There must be a straggler.
static unsigned first_bucket(const Reorder *reorder) {
  unsigned word = 0;
  while (!reorder->filled[word]) word++;
  return word * 64 + (unsigned)__builtin_ctzll(reorder->filled[word]);
}

static void mark_empty(Reorder *reorder, unsigned index) {
  reorder->filled[index / 64] &= ~(UINT64_C(1) << index % 64);
}

static void spread(Reorder *reorder, unsigned index) {
  ReorderList rows = reorder->buckets[index];
  reorder->buckets[index] = (ReorderList){0};
  mark_empty(reorder, index);
  reorder->base = rows.oldest;
  while (rows.head) put_in_bucket(reorder, take_head(reorder, &rows));
}

// The rows in a bucket of the last digit all have one time.
static uint32_t take_straggler(Reorder *reorder) {
  unsigned index = first_bucket(reorder);
  if (index >= DIGIT_VALUES && reorder->buckets[index].head != reorder->buckets[index].tail) {
    spread(reorder, index);
    index = first_bucket(reorder);
  }
  uint32_t slot = take_head(reorder, &reorder->buckets[index]);
  if (!reorder->buckets[index].head) mark_empty(reorder, index);
  reorder->straggler_count--;
  return slot;
}

// A straggler is older than the queue's tail, so it leaves before the queue is empty, and no row of its time can
// join the queue after it. At equal times the queue's row therefore came first.
void reorder_put(Reorder *reorder, const Word *row) {
  uint32_t slot = reorder->first_free ? reorder->first_free : ++reorder->highest_used;
  if (reorder->first_free) reorder->first_free = next_of(reorder, slot);
  words_copy(row_in(reorder, slot), row, reorder->schema->words);
  int64_t time = row[reorder->time_at].integer;
  reorder->count++;
  reorder->oldest = min_i64(reorder->oldest, time);
  if (!reorder->queue.head || time >= time_in(reorder, reorder->queue.tail)) {
    append(reorder, &reorder->queue, slot);
  } else {
    reorder->straggler_count++;
    put_in_bucket(reorder, slot);
  }
}

const Word *reorder_take(Reorder *reorder) {
  int64_t time = reorder->oldest;
  bool is_queued = time_in(reorder, reorder->queue.head) == time;
  uint32_t slot = is_queued ? take_head(reorder, &reorder->queue) : take_straggler(reorder);
  reorder->taken[reorder->taken_count++] = slot;
  reorder->oldest = --reorder->count ? time_in(reorder, reorder->queue.head) : TIME_MAX;
  if (reorder->straggler_count)
    reorder->oldest = min_i64(reorder->oldest, reorder->buckets[first_bucket(reorder)].oldest);
  row_in(reorder, slot)->integer = time;
  return row_in(reorder, slot);
}

void reorder_recycle(Reorder *reorder) {
  while (reorder->taken_count) {
    uint32_t slot = reorder->taken[--reorder->taken_count];
    row_in(reorder, slot)->bits = reorder->first_free;
    reorder->first_free = slot;
  }
}

static void save_list(const Reorder *reorder, const ReorderList *list, Word *scratch, Archive *archive) {
  for (uint32_t slot = list->head; slot; slot = next_of(reorder, slot)) {
    words_copy(scratch, row_in(reorder, slot), reorder->schema->words);
    scratch->integer = time_in(reorder, slot);
    row_persist(reorder->schema, scratch, archive);
  }
}

// Rows are saved in an order of arrival that gives the same result: the queue, then the stragglers.
void reorder_persist(Reorder *reorder, Word *scratch, Archive *archive) {
  size_t count = archive_count(archive, reorder->count, reorder->capacity ? reorder->capacity + 1 : 0);
  if (!archive->loading) {
    save_list(reorder, &reorder->queue, scratch, archive);
    for (size_t i = 0; i < REORDER_BUCKETS; i++) save_list(reorder, &reorder->buckets[i], scratch, archive);
  }
  for (size_t i = 0; archive->loading && i < count && !archive->failed; i++) {
    row_persist(reorder->schema, scratch, archive);
    reorder_put(reorder, scratch);
  }
}
