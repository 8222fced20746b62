// :sort holds rows until their window or the input ends, and emits them in order.
//
// It is a merge sort of small entries that point to the rows. A merge moves each entry exactly once whatever its
// comparisons return, so an inconsistent function cannot make it lose or repeat a row. With a `limit` of N there is
// room for 2N rows: when that is full the first N are kept, and most later rows are then dropped after one comparison
// with the Nth.
#include <assert.h>

#include "step/row/order.h"
#include "step/saved.h"
#include "step/step.h"

enum { SAVED_BYTES_AT_ONCE = 64 * 1024 };

typedef struct SortEntry {
  uint64_t prefix;  // the start of the sort key: unequal prefixes give the order without reading the rows
  uint32_t slot;
  bool is_rejected;  // the row is no longer compared, and is dropped when the sort ends
} SortEntry;

typedef struct Sort {
  Step step;
  RowOrder order;
  Function *compare;  // NULL if it sorts by fields
  Word *rows;         // by slot
  // Entries before `sorted` are in order, and the rest up to `count` are in order of arrival. The entries from `count`
  // to `slots_used` hold the free slots.
  SortEntry *entries, *spare;
  size_t sorted, count, slots_used, capacity;
  size_t limit;  // 0 keeps all
  bool is_per_window;
  bool is_by_one_number;  // so equal prefixes are equal keys, except for the prefix that a missing value shares
  // A checkpoint under way has saved the entries before `saved`, and must still save the rest up to `owed_end`.
  Pieces pieces;
  size_t saved, owed_end;
} Sort;

static void init(Step *step, const StepSetup *setup) {
  Sort *sort = (Sort *)step;
  sort->order = row_order_of(plan_get(setup->plan, "by"), step->schema, setup->arena);
  sort->compare = functions_get(setup->functions, setup->plan, "fn");
  sort->is_by_one_number = sort->order.count == 1 && sort->order.terms->field->type != TYPE_STRING;
  sort->is_per_window = plan_flag(setup->plan, "is_per_window");
  sort->limit = plan_optional_size(setup->plan, "limit");
  sort->capacity = sort->limit ? 2 * sort->limit : plan_size(setup->plan, "max_rows");
  sort->rows = arena_take(setup->arena, sort->capacity, (uint64_t)step->schema->words * sizeof(Word));
  sort->entries = ARENA_ARRAY(setup->arena, SortEntry, sort->capacity);
  sort->spare = ARENA_ARRAY(setup->arena, SortEntry, sort->capacity / 2 + 1);
  step_gauge(step, "rows", &sort->count, sort->capacity);
}

static Word *row_of(const Sort *sort, const SortEntry *entry) {
  return sort->rows + entry->slot * sort->step.schema->words;
}

// Ordering -----------------------------------------------------------------------------------------------------------

static uint64_t ascending_prefix(const Field *field, const Word *cell) {
  const uint64_t sign = UINT64_C(1) << 63;
  if (field->type == TYPE_STRING) return __builtin_bswap64(field->value_words > 1 ? cell->bits : (uint32_t)cell->bits);
  Word number = field->type == TYPE_FLOAT ? (Word){.real = cell->real + 0.0} : *cell;  // no -0.0
  return number_order_key(field->type, number).bits ^ sign;
}

static uint64_t prefix_of(const Sort *sort, const Word *row) {
  if (sort->compare) return 0;
  const OrderTerm *key = sort->order.terms;
  if (field_is_missing(key->field, row)) return UINT64_MAX;
  uint64_t prefix = ascending_prefix(key->field, row + key->field->at);
  return key->is_descending ? ~prefix : prefix;
}

static bool ask(Sort *sort, const Word *a, const Word *b, bool *precedes, Fault *fault) {
  Argument arguments[] = {{ARGUMENT_ROW, .row = a}, {ARGUMENT_ROW, .row = b}};
  Value result;
  if (!sort->compare->call(sort->compare, arguments, COUNT_OF(arguments), &result, fault)) return false;
  *precedes = result.kind != VALUE_MISSING && (result.kind != VALUE_BOOL || result.integer);
  return true;
}

// If the function fails, one of the two rows is rejected: the earlier if the function also fails on that row compared
// with itself, else the later. The result then puts the rejected row first, so the other row is compared again.
static bool function_precedes(Sort *sort, SortEntry *later, SortEntry *earlier) {
  if (later->is_rejected || earlier->is_rejected) return later->is_rejected;
  bool precedes = false;
  Fault fault, own_fault;
  if (ask(sort, row_of(sort, later), row_of(sort, earlier), &precedes, &fault)) return precedes;
  SortEntry *culprit = ask(sort, row_of(sort, earlier), row_of(sort, earlier), &precedes, &own_fault) ? later : earlier;
  culprit->is_rejected = true;
  step_reject(&sort->step, 0, row_of(sort, culprit), &fault);
  return later->is_rejected;
}

// Whether `later` sorts strictly before `earlier`, which arrived first.
static inline bool overtakes(Sort *sort, SortEntry *later, SortEntry *earlier) {
  if (later->prefix != earlier->prefix) return later->prefix < earlier->prefix;
  if (sort->is_by_one_number && later->prefix != UINT64_MAX) return false;
  if (sort->compare) return function_precedes(sort, later, earlier);
  return row_order_compare(&sort->order, row_of(sort, later), row_of(sort, earlier)) < 0;
}

// Merges the sorted runs before and after `middle`. The first is at most half of the capacity.
static void merge(Sort *sort, SortEntry *entries, size_t middle, size_t count) {
  assert(middle <= sort->capacity / 2 + 1);
  SortEntry *earlier = sort->spare, *earlier_end = earlier + middle, *later = entries + middle, *to = entries;
  memcpy(earlier, entries, middle * sizeof *entries);
  while (earlier < earlier_end && later < entries + count) {
    bool takes_later = overtakes(sort, later, earlier);
    *to++ = *(takes_later ? later : earlier);
    later += takes_later;
    earlier += !takes_later;
  }
  while (earlier < earlier_end) *to++ = *earlier++;
}

// NOLINTNEXTLINE(misc-no-recursion): it goes 31 deep at most
static void merge_sort(Sort *sort, SortEntry *entries, size_t count) {
  if (count < 2) return;
  merge_sort(sort, entries, count / 2);
  merge_sort(sort, entries + count / 2, count - count / 2);
  merge(sort, entries, count / 2, count);
}

static bool save_next_rows(Pieces *pieces) {
  Sort *sort = (Sort *)((char *)pieces - offsetof(Sort, pieces));
  const Schema *schema = sort->step.schema;
  for (size_t bytes = 0; sort->saved < sort->owed_end && bytes < SAVED_BYTES_AT_ONCE;
       bytes += schema->words * sizeof(Word)) {
    saved_row_persist(schema, row_of(sort, &sort->entries[sort->saved++]), pieces_archive(pieces));
  }
  return sort->saved < sort->owed_end;
}

// Sorts all rows, and frees those that are rejected or past the limit.
static void settle(Sort *sort) {
  while (sort->pieces.archive && save_next_rows(&sort->pieces)) continue;
  merge_sort(sort, sort->entries + sort->sorted, sort->count - sort->sorted);
  merge(sort, sort->entries, sort->sorted, sort->count);
  size_t kept = 0;
  for (size_t i = 0; i < sort->count; i++) {
    SortEntry entry = sort->entries[i];
    if (entry.is_rejected) continue;
    sort->entries[i] = sort->entries[kept];
    sort->entries[kept++] = entry;
  }
  sort->sorted = sort->count = sort->limit ? min_size(kept, sort->limit) : kept;
}

// The step -----------------------------------------------------------------------------------------------------------

static void emit_all(Sort *sort) {
  settle(sort);
  const Word *batch[BATCH_ROWS];
  for (size_t at = 0; at < sort->count; at += BATCH_ROWS) {
    size_t count = min_size(sort->count - at, BATCH_ROWS);
    for (size_t i = 0; i < count; i++) {
      Word *row = row_of(sort, &sort->entries[at + i]);
      if (!sort->is_per_window) row[0].integer = 0;
      batch[i] = row;
    }
    step_forward(&sort->step, batch, count);
  }
  sort->sorted = sort->count = sort->slots_used = 0;
}

// All rows of a window have one time, so any later time ends it.
static void close_window_before(Sort *sort, int64_t time) {
  if (sort->count && time > row_time(row_of(sort, sort->entries))) emit_all(sort);
}

// The entry after the last, with a free slot.
static SortEntry *next_entry(Sort *sort) {
  SortEntry *entry = &sort->entries[sort->count];
  if (sort->count == sort->slots_used) entry->slot = (uint32_t)sort->slots_used++;
  entry->is_rejected = false;
  return entry;
}

static void take(Sort *sort, const Word *row) {
  if (sort->count == sort->capacity) {
    Fault fault;
    fault_set(&fault, REASON_MAX_ROWS, "no room to sort this row: raise `max_rows` (now %zu)", sort->capacity);
    step_reject(&sort->step, 0, row, &fault);
    return;
  }
  SortEntry *entry = next_entry(sort);
  entry->prefix = prefix_of(sort, row);
  words_copy(row_of(sort, entry), row, sort->step.schema->words);
  SortEntry *last = sort->limit && sort->sorted == sort->limit ? &sort->entries[sort->limit - 1] : NULL;
  bool is_contender = !last || overtakes(sort, entry, last) || last->is_rejected;
  if (!is_contender || entry->is_rejected) return;
  sort->count++;
  if ((sort->limit && sort->count == sort->capacity) || (last && last->is_rejected)) settle(sort);
}

static void push(Step *step, size_t port, const Word *const *rows, size_t count) {
  Sort *sort = (Sort *)step;
  for (size_t i = 0; i < count; i++) {
    if (sort->is_per_window) close_window_before(sort, row_time(rows[i]));
    take(sort, rows[i]);
  }
}

static void advance(Step *step, size_t port, int64_t watermark) {
  Sort *sort = (Sort *)step;
  if (!sort->is_per_window) return;
  close_window_before(sort, watermark);
  step_advance(step, watermark);
}

static void finish(Step *step, size_t port) { emit_all((Sort *)step); }

static void restart(Step *step, size_t port) {
  if (((Sort *)step)->is_per_window) emit_all((Sort *)step);
}

static void load_rows(Sort *sort, size_t count, Archive *archive) {
  for (size_t i = 0; i < count && !archive->failed; i++) {
    SortEntry *entry = next_entry(sort);
    saved_row_persist(sort->step.schema, row_of(sort, entry), archive);
    entry->prefix = prefix_of(sort, row_of(sort, entry));
    sort->count++;
  }
}

static void persist(Step *step, Archive *archive) {
  Sort *sort = (Sort *)step;
  size_t count = archive_count(archive, sort->count, sort->capacity - (sort->limit > 0));
  sort->sorted = archive_count(archive, sort->sorted, min_size(count, sort->limit));
  if (!archive->loading) {
    sort->saved = 0;
    sort->owed_end = count;
    sort->pieces.save_next = save_next_rows;
    archive_defer(archive, "rows", &sort->pieces);
  } else if (archive->is_format_1) {
    load_rows(sort, count, archive);
  } else if (archive_require(archive, archive_enter(archive, "rows"))) {
    load_rows(sort, count, archive);
    archive_leave(archive);
  }
}

const StepKind sort_step = {.name = "sort",
                            .bytes = sizeof(Sort),
                            .init = init,
                            .push = push,
                            .advance = advance,
                            .finish = finish,
                            .restart = restart,
                            .persist = persist};
