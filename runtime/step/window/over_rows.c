// :over with `rows`: each key has a ring of its last rows.
//
// With `following`, the ring is that much longer, and a row's output waits until it lies that far back in it.
#include "aggregate/ring.h"
#include "step/window/window.h"

typedef struct Partition {
  Ring ring;
  uint32_t waiting_count, oldest_waiting;  // a ring of `following` rows
  int64_t last_time;
} Partition;

typedef struct OverRows {
  Window window;
  Rings rings;
  uint32_t following;
  Word *waiting_rows;
} OverRows;

// The row that has `age` older ones waiting.
static Word *waiting_row(const OverRows *over, KeyId id, const Partition *partition, uint32_t age) {
  size_t place = partition_of(id) * over->following + (partition->oldest_waiting + age) % over->following;
  return over->waiting_rows + place * over->window.step.inputs[0].schema->words;
}

// The summary of the next outcome has been seen to.
static inline void emit(OverRows *over, KeyId id, const Partition *partition, const Word *row) {
  Outcome *outcome = window_open_row(&over->window, row);
  outcome->rows = partition->ring.count;
  outcome->is_full = partition->ring.count == over->rings.capacity;
  outcome->stop = partition->last_time;
  if (over->following) outcome->row[0].integer = 0;  // the output has no time order, and so no time
  window_emit(&over->window, id, NULL);
}

static inline void drop_oldest_row(OverRows *over, KeyId id, Partition *partition) {
  ring_pop(&over->rings, partition_of(id), &partition->ring);
  window_drop_rows(&over->window, id, 1);
}

static void emit_oldest_waiting(OverRows *over, KeyId id, Partition *partition) {
  emit(over, id, partition, waiting_row(over, id, partition, 0));
  partition->oldest_waiting = (partition->oldest_waiting + 1) % over->following;
  partition->waiting_count--;
}

static void wait_for_following(OverRows *over, KeyId id, Partition *partition, const Word *row) {
  if (partition->waiting_count == over->following) emit_oldest_waiting(over, id, partition);
  words_copy(waiting_row(over, id, partition, partition->waiting_count++), row,
             over->window.step.inputs[0].schema->words);
}

// No more rows will follow those that wait, so they go on with what there is.
static void drop_key(Step *step, KeyId id) {
  OverRows *over = (OverRows *)step;
  Partition *partition = keys_payload(&over->window.keys, id);
  while (partition->waiting_count) {
    uint32_t rows = over->rings.capacity - over->following + partition->waiting_count - 1;
    while (partition->ring.count > rows) drop_oldest_row(over, id, partition);
    summaries_settle_slides(window_summaries(&over->window));
    ring_total(&over->rings, partition_of(id), &partition->ring, over->window.next_outcome->summary);
    emit_oldest_waiting(over, id, partition);
  }
  window_drop_rows(&over->window, id, partition->ring.count);
}

static inline void take(Window *window, Arrival arrival) {
  OverRows *over = (OverRows *)window;
  KeyId id = keys_admit(&window->keys, arrival.index, arrival.row);
  if (!id) return;
  Partition *partition = keys_payload(&window->keys, id);
  if (partition->ring.count == over->rings.capacity) drop_oldest_row(over, id, partition);
  // A row that waits uses up no outcome, so its slide gets room of its own for a total that nobody reads.
  Word *total = partition->waiting_count < over->following ? arrival.summary : window->next_outcome->summary;
  ring_slide(&over->rings, partition_of(id), &partition->ring, arrival.row, total);
  window_keep_row(window, id, arrival.row);
  partition->last_time = row_time(arrival.row);
  if (over->following) {
    wait_for_following(over, id, partition, arrival.row);
  } else {
    emit(over, id, partition, arrival.row);
  }
}

static void init(Step *step, const StepSetup *setup) {
  OverRows *over = (OverRows *)step;
  Window *window = &over->window;
  window_init(window, setup);
  keys_init(&window->keys, step, setup->arena, sizeof(Partition));
  window->keys.drop = drop_key;
  over->following = (uint32_t)plan_size(setup->plan, "following");
  uint64_t keys = window->keys.table.capacity;
  size_t rows = plan_size(setup->plan, "rows") + over->following;
  rings_init(&over->rings, window_summaries(window), setup->arena, keys, rows);
  window_keep_each(window, setup->arena, rows);
  over->waiting_rows = arena_take(setup->arena, keys * over->following, step->inputs[0].schema->words * sizeof(Word));
}

static void push(Step *step, size_t port, const Word *const *rows, size_t count) {
  window_push((Window *)step, rows, count, false, take);
}

static void advance(Step *step, size_t port, int64_t watermark) {
  OverRows *over = (OverRows *)step;
  keys_expire(&over->window.keys, watermark);
  window_flush(&over->window);
  if (!over->following) step_advance(step, watermark);
}

static void finish(Step *step, size_t port) {
  OverRows *over = (OverRows *)step;
  if (over->following) keys_drop_all(&over->window.keys);
  window_flush(&over->window);
}

static void persist_key(Step *step, KeyId id, Archive *archive) {
  OverRows *over = (OverRows *)step;
  Partition *partition = keys_payload(&over->window.keys, id);
  archive_i64(archive, &partition->last_time);
  ring_persist(&over->rings, partition_of(id), &partition->ring, archive);
  kept_persist(&over->window.aggregates.kept, partition_of(id), partition->ring.count, archive);
  partition->waiting_count = (uint32_t)archive_count(archive, partition->waiting_count, over->following);
  for (uint32_t age = 0; age < partition->waiting_count; age++) {
    row_persist(step->inputs[0].schema, waiting_row(over, id, partition, age), archive);
  }
}

static void persist(Step *step, Archive *archive) { window_persist((Window *)step, archive, persist_key); }

const StepKind over_rows_step = {"over_rows", sizeof(OverRows), init, push, advance, finish, .persist = persist};
