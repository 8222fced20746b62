// A format 1 step only loads into a script that declares the same aggregates, so its layout can be derived from the
// present layout.
#include "step/window/format_1.h"

#include <stdlib.h>

#include "aggregate/arithmetic.h"
#include "step/window/hop.h"
#include "step/window/over.h"
#include "step/window/saving.h"

// The items of a block in a format 1 queue, and the words of a sample: its time, its value as a float, and a flag.
enum { BLOCK_ITEMS = 1024, SAMPLE_WORDS = 3 };

#define NOWHERE SIZE_MAX

// Summaries ----------------------------------------------------------------------------------------------------------
//
// In format 1 each part had its present state, except that sums and integer extremes lacked their final count. An
// optional field's values were counted in a separate part; for a required field the row count served.

typedef struct OldPart {
  size_t at, words;
  size_t count_at;  // of its field's values, or NOWHERE
} OldPart;

typedef struct OldLayout {
  OldPart *parts;  // indexed like the present parts
  size_t words;
  Word *room;  // for one summary
} OldLayout;

static bool is_one_of(const char *name, const char *const *names) {
  while (*names && strcmp(*names, name) != 0) names++;
  return *names != NULL;
}

static bool is_only_a_count(const Part *part) {
  return is_one_of(part->kind->name, (const char *[]){"count", "missing", NULL});
}

static bool has_gained_a_count(const Part *part) {
  return is_one_of(part->kind->name,
                   (const char *[]){"real_total", "integer_total", "min_integer", "max_integer", NULL});
}

static void place_count(OldLayout *old, const Summaries *summaries, const Aggregate *aggregate) {
  const char *const counting[] = {"count", "missing", "avg", "min", "max", NULL};
  if (!aggregate->in.x.optional || !is_one_of(aggregate->kind->name, counting)) return;
  if (old->parts[aggregate->part - summaries->parts].count_at != NOWHERE) return;
  for (size_t i = 0; i < summaries->part_count; i++) {
    if (summaries->parts[i].in.x.at == aggregate->in.x.at) old->parts[i].count_at = old->words;
  }
  old->words++;
}

static OldLayout old_layout(const Aggregates *aggregates, Archive *archive) {
  const Summaries *summaries = &aggregates->summaries;
  OldLayout old = {.parts = archive_scratch(archive, summaries->part_count, sizeof(OldPart))};
  if (archive->failed) return old;
  for (size_t i = 0; i < summaries->part_count; i++) old.parts[i] = (OldPart){NOWHERE, 0, NOWHERE};
  for (const Aggregate *aggregate = aggregates->items; aggregate < aggregates->items + aggregates->count; aggregate++) {
    if (!aggregate->part) continue;
    OldPart *part = &old.parts[aggregate->part - summaries->parts];
    if (part->at == NOWHERE) {
      part->at = old.words;
      part->words = is_only_a_count(aggregate->part) ? 0 : aggregate->part->words - has_gained_a_count(aggregate->part);
      old.words += part->words;
    }
    place_count(&old, summaries, aggregate);
  }
  old.room = archive_scratch(archive, old.words, sizeof(Word));
  return old;
}

// What is known while one step is loaded.
typedef struct Migration {
  OldLayout old;
  Word *items;  // room for a hop's queue
} Migration;

// Format 1 did not count the values of an optional field that was only summed. Such a count gets COUNT_UNKNOWN added.
// A million of those would wrap around to 0 when merged, so they are left out where the summary `has_newer`: where it
// is only ever read together with a newer summary from format 1.
static uint64_t count_values(const Part *part, const OldPart *old, const Word *summary, uint64_t rows, bool has_newer) {
  if (old->count_at != NOWHERE) return summary[old->count_at].bits;
  return part->in.x.optional && rows && !has_newer ? COUNT_UNKNOWN + rows : rows;
}

// Converts a format 1 summary of `rows` rows to the present layout.
static void convert_summary(Window *window, const Word *from, uint64_t rows, bool has_newer, Word *to,
                            Archive *archive) {
  const Summaries *summaries = window_summaries(window);
  for (size_t i = 0; i < summaries->part_count; i++) {
    const Part *part = &summaries->parts[i];
    const OldPart *old = &window->migration->old.parts[i];
    Word *state = to + part->at;
    uint64_t values = count_values(part, old, from, rows, has_newer);
    words_copy(state, from + old->at, old->words);
    if (old->words < part->words)
      state[old->words].bits = strcmp(part->kind->name, "missing") == 0 ? rows - values : values;
    for (const char *cell = part->kind->cells; cell && *cell; cell++, state += part_cell_words(&part->in.x)) {
      if (!archive_require(archive, cell_is_valid(&part->in.x, state)))
        memset(state, 0, part->in.x.value_words * sizeof(Word));
    }
  }
}

static const Word *read_summary(Window *window, Archive *archive) {
  const OldLayout *old = &window->migration->old;
  archive_words(archive, old->room, old->words);
  return old->room;
}

// A queue of more than a block had a queue of its blocks' totals, and their total. Both are skipped, as they can be
// recomputed.
// NOLINTNEXTLINE(misc-no-recursion): each level is a thousand times shorter
static void skip_queue_totals(Window *window, size_t count, size_t front_count, size_t back_count, Archive *archive) {
  if (back_count) read_summary(window, archive);
  if (count == front_count + back_count || archive->failed) return;
  size_t blocks = archive_count(archive, 0, count / BLOCK_ITEMS), front_blocks = archive_count(archive, 0, blocks);
  size_t back_blocks = archive_count(archive, 0, blocks - front_blocks);
  for (size_t i = 0; i < blocks; i++) read_summary(window, archive);
  skip_queue_totals(window, blocks, front_blocks, back_blocks, archive);
  read_summary(window, archive);
}

// Kept rows ----------------------------------------------------------------------------------------------------------

// With a custom aggregate, format 1 kept whole rows. Otherwise it kept the cells of the fields that have an index.
static void read_kept_row(Window *window, Word *values, Archive *archive) {
  const Aggregates *aggregates = &window->aggregates;
  if (aggregates->columns.position_at) {
    archive_words(archive, values + aggregates->columns.position_at, 1);
    saved_row_persist(window->step.inputs[0].schema, values, archive);
    return;
  }
  for (size_t i = 0; i < aggregates->kept.index_count; i++) {
    const Field *field = &aggregates->kept.indexes[i]->in.x;
    size_t first = 0;
    while (aggregates->kept.indexes[first]->in.x.at != field->at) first++;
    if (first < i) continue;
    archive_words(archive, values + field->at, field_words(field));
    archive_require(archive, cell_is_valid(field, values + field->at));
  }
}

static void load_kept_rows(Window *window, KeyId id, uint64_t rows, Archive *archive) {
  Kept *kept = &window->aggregates.kept;
  Word *values = window->aggregates.columns.batch;
  if (!window->keeps_rows || !archive_require(archive, rows <= kept->capacity - kept->count)) return;
  for (; rows; rows--) {
    read_kept_row(window, values, archive);
    if (archive->failed) return;
    window_keep_row(window, id, values);
  }
}

// Steps --------------------------------------------------------------------------------------------------------------

// Loads the position and the keys, which the state of every window had.
static void load_keys(Window *window, Archive *archive, void (*load_key)(Step *step, KeyId id, Archive *archive)) {
  Migration *migration = archive_scratch(archive, 1, sizeof *migration);
  if (!migration) return;
  migration->old = old_layout(&window->aggregates, archive);
  window->migration = migration;
  archive_u64(archive, &window_line(window)->position);
  if (!archive->failed) keys_persist(&window->keys, archive, load_key);
}

void format_1_load_keys(Window *window, Archive *archive, void (*load_key)(Step *step, KeyId id, Archive *archive)) {
  archive_i64(archive, &window_line(window)->now);
  load_keys(window, archive, load_key);
}

void format_1_load_run(Window *window, KeyId id, Word *total, uint64_t rows, Archive *archive) {
  convert_summary(window, read_summary(window, archive), rows, false, total, archive);
  load_kept_rows(window, id, rows, archive);
}

// :tumble and :hop ---------------------------------------------------------------------------------------------------

// Format 1 has a sample for each integral that carried a value or was linear.
static void read_samples(const Hop *hop, Word *carried, Archive *archive) {
  const Aggregates *aggregates = &hop->window.aggregates;
  for (const Aggregate *aggregate = aggregates->items; aggregate < aggregates->items + aggregates->count; aggregate++) {
    if (aggregate->function || !(aggregate->carry || aggregate->is_inclusive)) continue;
    Word old[SAMPLE_WORDS];
    archive_words(archive, old, SAMPLE_WORDS);
    Sample sample = {old[2].bits != 0, old[0].integer, old[1]};
    if (aggregate->in.x.type != TYPE_FLOAT) {
      sample.value.integer = fabs(old[1].real) < 0x1p63 ? (int64_t)old[1].real
                             : old[1].real > 0          ? INT64_MAX
                                                        : INT64_MIN;
    }
    if (aggregate->carry) memcpy(carried + aggregate->carry->at, &sample, sizeof sample);
  }
}

static void read_slice(const Hop *hop, Slice *slice, Word *last_values, Archive *archive) {
  archive_i64(archive, &slice->start);
  archive_u64(archive, &slice->rows);
  read_samples(hop, last_values, archive);
}

// Format 1 has the last values of each slice, which are stored here as the values before the next slice. On entry,
// `before_open` holds the values before the oldest slice.
static void load_hop_queue(Hop *hop, KeyId id, Archive *archive) {
  Window *window = &hop->window;
  Migration *migration = window->migration;
  SummaryQueue *queue = &hop_key(hop, id)->queue;
  size_t words = migration->old.words;
  if (!migration->items) migration->items = archive_scratch(archive, hop->queues.capacity, words * sizeof(Word));
  const Word *before_all = hop_before(hop, id, 0);
  queue->count = (uint32_t)archive_count(archive, 0, hop->queues.capacity);
  queue->front_count = (uint32_t)archive_count(archive, 0, queue->count);
  size_t back_count = archive_count(archive, 0, queue->count - queue->front_count);
  if (archive->failed) return;
  archive_words(archive, migration->items, queue->count * words);
  skip_queue_totals(window, queue->count, queue->front_count, back_count, archive);
  memmove(hop_before(hop, id, 0), before_all, window->aggregates.carries.words * sizeof(Word));
  for (uint32_t age = 0; age < queue->count; age++) {
    read_slice(hop, hop_slice(hop, id, age), hop_before(hop, id, age + 1), archive);
  }
  uint64_t rows = 0;
  for (uint32_t age = queue->count; age--;) {
    rows = hop_slice(hop, id, age)->rows + (age + 1 < queue->front_count ? rows : 0);
    convert_summary(window, migration->items + age * words, rows, false,
                    summary_queue_item(&hop->queues, partition_of(id), queue, age), archive);
  }
}

static void load_hop_key(Step *step, KeyId id, Archive *archive) {
  Hop *hop = (Hop *)step;
  HopKey *key = hop_key(hop, id);
  archive_bool(archive, &key->is_ahead);
  read_samples(hop, hop_before(hop, id, 0), archive);
  read_slice(hop, &key->open, hop_latest(hop, id), archive);
  if (key->open.rows) {
    convert_summary(&hop->window, read_summary(&hop->window, archive), key->open.rows, false, hop_open_total(hop, id),
                    archive);
    if (hop->queues.capacity) load_hop_queue(hop, id, archive);
  }
  if (!archive->failed) hop_resume_key(hop, id, archive);
  load_kept_rows(&hop->window, id, key->rows, archive);
}

void format_1_load_hop(Hop *hop, Archive *archive) {
  int64_t end = 0;
  archive_i64(archive, &end);
  hop_resume_line(hop, hop_line(hop), end, archive);
  load_keys(&hop->window, archive, load_hop_key);
}

// The rows of :over that stay summaries ------------------------------------------------------------------------------

// These rows are the front of their key's window. For each row, newest first, this holds the total from that row to the
// end of the front.
typedef struct Fronts {
  size_t count;
  Word *totals[];  // by partition; NULL if it has none
} Fronts;

void format_1_free_fronts(Over *over) {
  Fronts *fronts = over->caches.given;
  for (size_t i = 0; fronts && i < over->window.keys.table.capacity; i++) free(fronts->totals[i]);
  free(fronts);
  over->caches.given = NULL;
  over->caches.given_front = NULL;
}

static const Word *give_front(Sliding sliding, size_t partition, const SlidingRows *rows) {
  Fronts *fronts = sliding.caches->given;
  Word *totals = fronts->totals[partition];
  if (rows->front_totals == FRONT_GIVEN) return summaries_at(sliding.summaries, totals, rows->front_count - 1);
  if (!totals) return NULL;
  summaries_settle(sliding.summaries);  // queued merges may still read the totals
  free(totals);
  fronts->totals[partition] = NULL;
  if (--fronts->count == 0) format_1_free_fronts((Over *)((char *)sliding.caches - offsetof(Over, caches)));
  return NULL;
}

// Room for the totals of the key's front, or NULL.
static Word *make_front(Over *over, KeyId id, Archive *archive) {
  SlidingRows *rows = &over_key(over, id)->rows;
  if (!over->caches.given)
    over->caches.given = calloc(1, sizeof(Fronts) + over->window.keys.table.capacity * sizeof(Word *));
  Fronts *fronts = over->caches.given;
  Word *totals =
      fronts ? calloc(rows->front_count, max_size(window_summaries(&over->window)->words, 1) * sizeof(Word)) : NULL;
  if (!totals) {
    archive_require(archive, false);
    return NULL;
  }
  over->caches.given_front = give_front;
  fronts->count++;
  rows->front_totals = FRONT_GIVEN;
  return fronts->totals[partition_of(id)] = totals;
}

void format_1_persist_front(Over *over, KeyId id, uint32_t front_count, uint32_t skipped, Archive *archive) {
  Window *window = &over->window;
  const Summaries *summaries = window_summaries(window);
  bool is_given = over_key(over, id)->rows.front_totals == FRONT_GIVEN && front_count;
  archive_bool(archive, &is_given);
  if (!is_given) return;
  uint32_t staying = front_count - (uint32_t)min_size(skipped, front_count);
  Word *totals = !archive->loading ? ((Fronts *)over->caches.given)->totals[partition_of(id)]
                 : staying         ? make_front(over, id, archive)
                                   : NULL;
  for (uint32_t i = 0; i < front_count && !archive->failed; i++) {
    Word *total = totals && i < staying ? summaries_at(summaries, totals, i) : window->outcomes->summary;
    window_persist_summary(window, summaries, total, archive);
  }
}

// :over --------------------------------------------------------------------------------------------------------------
//
// In format 1 a key's rows were two stacks. A row in the front had the total from itself to the end of that front; any
// other row had its own summary.

// Adds a row that has a time, and no values yet.
static void add_blank_row(Over *over, KeyId id, int64_t time, Archive *archive) {
  Kept *kept = &over->window.aggregates.kept;
  Word *values = over->window.aggregates.columns.batch;
  if (!archive_require(archive, kept->count < kept->capacity)) return;
  memset(values, 0, over->window.aggregates.columns.schema.words * sizeof(Word));
  values->integer = over_key(over, id)->last_time = time;
  block_queue_push(&kept->pool, &over_key(over, id)->rows.queue, values);
  kept->count++;
}

// Puts the old summary of the key's row at `age` among its totals.
static void take_summary(Over *over, KeyId id, const Word *old, uint32_t age, uint32_t old_front, Archive *archive) {
  Word *totals = ((Fronts *)over->caches.given)->totals[partition_of(id)];
  uint32_t newer = over_key(over, id)->rows.front_count - 1 - age;
  Word *total = summaries_at(window_summaries(&over->window), totals, newer);
  bool is_in_front = age < old_front;
  convert_summary(&over->window, old, is_in_front ? old_front - age : 1, !is_in_front && newer > 0, total, archive);
}

// Extends each of the key's totals to cover all rows up to the key's newest.
static void sum_front(Over *over, KeyId id, uint32_t old_front) {
  Summaries *summaries = window_summaries(&over->window);
  Word *totals = ((Fronts *)over->caches.given)->totals[partition_of(id)];
  uint32_t count = over_key(over, id)->rows.front_count, old_back = count - old_front;
  for (uint32_t i = 1; old_back && i < count; i++) {
    Word *total = summaries_at(summaries, totals, i);
    summaries_merge(summaries, total, total, summaries_at(summaries, totals, min_size(i, old_back) - 1));
  }
  summaries_settle(summaries);
}

// Fills in the values that were kept, and notes that the other columns are lacking.
static void load_over_values(Over *over, KeyId id, Archive *archive) {
  Window *window = &over->window;
  Kept *kept = &window->aggregates.kept;
  KeptRows rows = {&over_key(over, id)->rows.queue, partition_of(id)};
  bool has_whole_rows = window->aggregates.columns.position_at;
  RowCursor cursor = block_queue_cursor(rows.queue);
  for (uint32_t age = 0; (has_whole_rows || kept->index_count) && age < rows.queue->count && !archive->failed; age++) {
    read_kept_row(window, block_queue_seek(&kept->pool, rows.queue, &cursor, age), archive);
  }
  if (archive->failed) return;
  for (size_t i = 0; !has_whole_rows && i < kept->stored.count; i++) {
    kept->lacking[rows.partition * kept->stored.count + i] = rows.queue->count;
    kept->has_lacking = true;
  }
  if (!over->rows) *kept_lacking_at(kept, rows.partition, 0) = 0;
  for (size_t i = 0; i < kept->index_count; i++) *kept_lacking_at(kept, rows.partition, kept->indexes[i]->in.x.at) = 0;
  window_index_loaded(window, rows, rows.queue->count);
}

static void load_rows_key(Step *step, KeyId id, Archive *archive) {
  Over *over = (Over *)step;
  int64_t last_time = 0;
  archive_i64(archive, &last_time);
  uint32_t count = (uint32_t)archive_count(archive, 0, over->rows);
  uint32_t old_front = (uint32_t)archive_count(archive, 0, count);
  size_t back_count = archive_count(archive, 0, count - old_front);
  over_key(over, id)->rows.front_count = count;
  if (!archive_require(archive, count) || !make_front(over, id, archive)) return;
  for (uint32_t age = 0; age < count && !archive->failed; age++) {
    add_blank_row(over, id, last_time, archive);
    take_summary(over, id, read_summary(&over->window, archive), age, old_front, archive);
  }
  skip_queue_totals(&over->window, count, old_front, back_count, archive);
  sum_front(over, id, old_front);
  load_over_values(over, id, archive);
  for (size_t waiting = archive_count(archive, 0, min_size((size_t)over->following, count)); waiting; waiting--) {
    saved_row_persist(step->inputs[0].schema, over_add_waiting(over, id, 0), archive);
  }
}

// A range window that only counted and summed integers had no stacks.
static bool was_tally(const Over *over) { return plan_flag(plan_get(over->window.step.plan, "format_1"), "was_tally"); }

static void load_range_key(Step *step, KeyId id, Archive *archive) {
  archive_i64(archive, &over_key((Over *)step, id)->first_time);
  if (!was_tally((Over *)step)) read_summary((Window *)step, archive);  // the total of its back
}

// A row of a range window, as it was read.
typedef struct OldRow {
  KeyId id;
  uint32_t age;
  Word summary[];
} OldRow;

// Keys loaded into an empty table get ids in load order, so a saved key number is also the key's id.
static void read_range_row(Over *over, OldRow *row, uint64_t waiting_position, Archive *archive) {
  Window *window = &over->window;
  int64_t time = 0;
  row->id = (KeyId)archive_count(archive, 0, window->keys.table.count);
  archive_i64(archive, &time);
  archive_words(archive, row->summary, window->migration->old.words);
  if (!archive_require(archive, row->id && time >= window_line(window)->now)) return;
  row->age = over_key(over, row->id)->rows.queue.count;
  add_blank_row(over, row->id, window_line(window)->now = time, archive);
  keys_touch(&window->keys, row->id, time);
  if (waiting_position && archive_require(archive, over->waiting) && !archive->failed) {
    saved_row_persist(window->step.inputs[0].schema, over_add_waiting(over, row->id, waiting_position), archive);
  }
}

// After the keys, format 1 has the rows of all keys in time order: rows in fronts first, and waiting rows last.
static void load_range_rows(Over *over, Archive *archive, ResumeKey *resume_key) {
  Window *window = &over->window;
  size_t keys = window->keys.table.count, count = archive_count(archive, 0, window->max_rows);
  size_t waiting = was_tally(over) ? 0 : archive_count(archive, 0, over->waiting ? count : 0);
  size_t in_fronts = was_tally(over) ? 0 : count - archive_count(archive, 0, count);
  size_t row_bytes = sizeof(OldRow) + window->migration->old.words * sizeof(Word);
  char *rows = archive_scratch(archive, count, row_bytes);
  uint32_t *old_fronts = archive_scratch(archive, keys + 1, sizeof *old_fronts);
  for (size_t i = 0; i < count && !archive->failed; i++) {
    OldRow *row = (OldRow *)(rows + i * row_bytes);
    read_range_row(over, row, count - i <= waiting ? waiting - (count - i) + 1 : 0, archive);
    old_fronts[row->id] += i < in_fronts;
  }
  for (KeyId id = 1; id <= keys && !archive->failed; id++) {
    SlidingRows *held = &over_key(over, id)->rows;
    held->front_count = held->queue.count;
    if (archive_require(archive, held->front_count)) make_front(over, id, archive);
  }
  for (size_t i = 0; i < count && !archive->failed; i++) {
    const OldRow *row = (const OldRow *)(rows + i * row_bytes);
    take_summary(over, row->id, row->summary, row->age, old_fronts[row->id], archive);
  }
  for (KeyId id = 1; id <= keys && !archive->failed; id++) {
    sum_front(over, id, old_fronts[id]);
    load_over_values(over, id, archive);
    if (!archive->failed) resume_key(over, id);
  }
}

// Every key of a range window has a `last_seen` time. Format 1 saved that time only for `expire` and `evict`, so
// without those the keys are loaded as if they had none.
static void load_range(Over *over, Archive *archive, ResumeKey *resume_key) {
  Window *window = &over->window;
  int64_t *last_seen = window->keys.last_seen;
  if (!plan_flag(plan_get(window->step.plan, "format_1"), "had_times")) window->keys.last_seen = NULL;
  load_keys(window, archive, load_range_key);
  window->keys.last_seen = last_seen;
  if (!archive->failed) load_range_rows(over, archive, resume_key);
  window_line(window)->now = max_i64(window_line(window)->now, window->step.inputs[0].watermark);
}

void format_1_load_over(Over *over, Archive *archive, ResumeKey *resume_key) {
  if (over->rows) {
    load_keys(&over->window, archive, load_rows_key);
  } else {
    load_range(over, archive, resume_key);
  }
}
