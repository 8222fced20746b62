// :top keeps each key's first n rows by an order.
//
// A key's rows form a binary heap whose root is the lowest ranked, so most rows are dropped after one comparison, and
// the others cost O(log n). With `early`, a list that has changed has a deadline: the instant before the next multiple.
#include "step/keys.h"
#include "step/row/order.h"

typedef struct Entry {
  uint64_t arrival;  // orders equal rows
  Word row[];
} Entry;

// A key's payload. Its entries follow the heap.
typedef struct List {
  uint32_t count;
  uint32_t heap[];  // the numbers of its entries
} List;

typedef struct Top {
  Step step;
  Keys keys;
  RowOrder order;
  size_t n, entries_at, entry_words;
  uint64_t arrivals;
  int64_t early;     // negative without the option
  int64_t end_time;  // the input's last time, during `finish`; else TIME_MAX
  bool has_time;
  uint32_t *sorted;
  Projection others;          // from a row to the output
  const Field *rank, *final;  // `final` is NULL without `early`
} Top;

static Entry *entry_of(const Top *top, List *list, uint32_t number) {
  return (Entry *)((Word *)list + top->entries_at + number * top->entry_words);
}

static bool precedes(const Top *top, List *list, uint32_t a, uint32_t b) {
  const Entry *first = entry_of(top, list, a), *second = entry_of(top, list, b);
  int sign = row_order_compare(&top->order, first->row, second->row);
  return sign ? sign < 0 : first->arrival < second->arrival;
}

// Replaces the root with entry `number`, and restores the heap.
static void sift_down(const Top *top, List *list, uint32_t *heap, size_t count, uint32_t number) {
  size_t at = 0;
  for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
    child += child + 1 < count && precedes(top, list, heap[child], heap[child + 1]);
    if (!precedes(top, list, number, heap[child])) break;
    heap[at] = heap[child];
  }
  heap[at] = number;
}

// Adds the next entry, which has been filled in, to the heap.
static void sift_up(const Top *top, List *list) {
  uint32_t number = list->count++;
  size_t at = number;
  for (; at && precedes(top, list, list->heap[(at - 1) / 2], number); at = (at - 1) / 2)
    list->heap[at] = list->heap[(at - 1) / 2];
  list->heap[at] = number;
}

// Adds the row to the list if it ranks among the first n, and returns whether it did.
static bool offer(Top *top, List *list, const Word *row) {
  bool is_full = list->count == top->n;
  Entry *entry = entry_of(top, list, is_full ? list->heap[0] : list->count);
  if (is_full && row_order_compare(&top->order, row, entry->row) >= 0) return false;
  entry->arrival = ++top->arrivals;
  words_copy(entry->row, row, top->step.inputs[0].schema->words);
  if (is_full) {
    sift_down(top, list, list->heap, list->count, list->heap[0]);
  } else {
    sift_up(top, list);
  }
  return true;
}

static void emit(Top *top, List *list, int64_t time, bool is_final) {
  uint32_t *sorted = memcpy(top->sorted, list->heap, list->count * sizeof *sorted);
  for (size_t count = list->count; count > 1; count--) {
    uint32_t last = sorted[0];
    sift_down(top, list, sorted, count - 1, sorted[count - 1]);
    sorted[count - 1] = last;
  }
  for (size_t i = 0; i < list->count; i++) {
    Word *output = step_row(&top->step);
    projection_apply(&top->others, entry_of(top, list, sorted[i])->row, output);
    output[0].integer = top->has_time ? time : 0;
    output[top->rank->at].integer = (int64_t)i + 1;
    if (top->final) output[top->final->at].integer = is_final;
    step_emit(&top->step);
  }
}

static int64_t expiry_of(const Top *top, KeyId id) {
  return top->keys.expire == TIME_MAX ? TIME_MAX : time_add(top->keys.last_seen[id], top->keys.expire);
}

static void close_list(Step *step, KeyId id) {
  Top *top = (Top *)step;
  emit(top, keys_payload(&top->keys, id), min_i64(expiry_of(top, id), top->end_time), true);
}

// A list that expires at this same time gets no early result: it is emitted only as final.
static void on_due(Step *step, KeyId id, int64_t time) {
  Top *top = (Top *)step;
  if (expiry_of(top, id) > time) emit(top, keys_payload(&top->keys, id), time, false);
}

static void push(Step *step, size_t port, const Word *const *rows, size_t count) {
  Top *top = (Top *)step;
  Keys *keys = &top->keys;
  keys_prepare(keys, rows, count);
  for (size_t i = 0; i < count; i++) {
    KeyId id = keys_admit(keys, i, rows[i]);
    if (!id || !offer(top, keys_payload(keys, id), rows[i]) || top->early < 0) continue;
    int64_t time = row_time(rows[i]);
    if (top->early == 0) {
      emit(top, keys_payload(keys, id), time, false);
    } else if (!keys_has_deadline(keys, id)) {
      keys_set_deadline(keys, id, time_add(time_floor(time, top->early, 0), top->early - 1));
    }
  }
}

static void advance(Step *step, size_t port, int64_t watermark) {
  if (((Top *)step)->has_time) keys_advance(step, port, watermark);
}

static void finish(Step *step, size_t port) {
  Top *top = (Top *)step;
  top->end_time = step_newest(step);
  if (top->has_time) keys_expire(&top->keys, top->end_time);
  keys_drop_all(&top->keys);
  top->end_time = TIME_MAX;
}

static void persist_list(Step *step, KeyId id, Archive *archive) {
  Top *top = (Top *)step;
  List *list = keys_payload(&top->keys, id);
  size_t count = archive_count(archive, list->count, top->n);
  for (uint32_t number = 0; number < count && !archive->failed; number++) {
    Entry *entry = entry_of(top, list, number);
    archive_u64(archive, &entry->arrival);
    saved_row_persist(step->inputs[0].schema, entry->row, archive);
    if (archive->loading) sift_up(top, list);
  }
}

static void persist(Step *step, Archive *archive) {
  archive_u64(archive, &((Top *)step)->arrivals);
  keys_persist(&((Top *)step)->keys, archive, persist_list);
}

static void init(Step *step, const StepSetup *setup) {
  Top *top = (Top *)step;
  const Schema *input = step->inputs[0].schema;
  top->order = row_order_of(plan_get(setup->plan, "order"), input, setup->arena);
  top->n = plan_size(setup->plan, "n");
  top->early = plan_int(setup->plan, "early", -1);
  top->has_time = plan_flag(setup->plan, "has_time");
  top->end_time = TIME_MAX;
  top->sorted = ARENA_ARRAY(setup->arena, uint32_t, top->n);
  top->entries_at = top->n / 2 + 1;
  top->entry_words = words_for(sizeof(Entry)) + input->words;
  top->rank = schema_find(step->schema, "rank");
  top->final = top->early >= 0 ? schema_find(step->schema, "final") : NULL;
  projection_init(&top->others, setup->arena, input->count);
  for (size_t i = 0; i < input->count; i++) {
    const Field *to = &step->schema->fields[i];
    if (to != top->rank && to != top->final) projection_add(&top->others, &input->fields[i], to);
  }
  uint64_t list_bytes = (top->entries_at + (uint64_t)top->n * top->entry_words) * sizeof(Word);
  keys_init(&top->keys, step, setup->arena, list_bytes < SIZE_MAX / 2 ? (size_t)list_bytes : SIZE_MAX / 2);
  if (top->early > 0) keys_use_deadlines(&top->keys, setup->arena, on_due);
  top->keys.drop = close_list;
  step_makes_rows(step, setup->arena);
}

const StepKind top_step = {.name = "top",
                           .bytes = sizeof(Top),
                           .init = init,
                           .push = push,
                           .advance = advance,
                           .finish = finish,
                           .persist = persist};
