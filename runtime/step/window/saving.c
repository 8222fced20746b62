#include "step/window/saving.h"

#include "aggregate/distinct.h"

// More than a script can declare, and few enough that a damaged count cannot ask for much memory.
enum { MAX_ENTRIES = 1 << 16, MAX_PART_WORDS = 1 << 26 };

// A part or a set of distinct values, as the header has it.
typedef struct SavedEntry {
  const char *kind;
  Word setting;
  Field x, y;             // all zeros for an operand that is not read
  const char *condition;  // the name of its `where` column, or ""
  size_t words;           // of a part's state
  const void *heir;       // the Part or Index that takes it over, or NULL
} SavedEntry;

typedef struct SavedEntries {
  SavedEntry *items;
  size_t count;
  Word *room;  // scratch for the widest entry
} SavedEntries;

typedef struct SavedCondition {
  const char *column, *code;
  const char *heir;  // the name that its column has now, or NULL
} SavedCondition;

typedef struct SavedLayout {
  SavedCondition *conditions;
  size_t condition_count;
  SavedEntries parts, carries, sets;
  Schema stored;  // of the kept rows
  bool has_queues;
  bool has_lost_values;
} SavedLayout;

// Whether an index is saved as state of its own. Other indexes are rebuilt from the kept rows.
static bool is_saved_set(const Window *window, const Index *index) {
  return index->max_values && window->aggregates.keeping == KEEPING_WHAT_IS_NEEDED;
}

// The header ---------------------------------------------------------------------------------------------------------

static void save_name(const char *name, Archive *archive) { archive_bytes(archive, &(Bytes){name, strlen(name) + 1}); }

static const char *load_name(Archive *archive) {
  Bytes bytes = {0};
  archive_bytes(archive, &bytes);
  return archive_require(archive, bytes.size && !bytes.data[bytes.size - 1]) ? bytes.data : "";
}

static void save_entry(const char *kind, Word setting, const Operands *in, size_t words, Archive *archive) {
  Field fields[] = {in->x, in->y};
  fields[0].at = 0;
  save_name(kind, archive);
  archive_words(archive, &setting, 1);
  saved_schema_persist(&(Schema){.fields = fields, .count = (in->x.at != 0) + (in->y.at != 0)}, archive);
  save_name(in->condition.at ? in->condition.name : "", archive);
  archive_count(archive, words, MAX_PART_WORDS);
}

static void save_parts(const Summaries *summaries, Archive *archive) {
  archive_count(archive, summaries->part_count, MAX_ENTRIES);
  for (const Part *part = summaries->parts; part < summaries->parts + summaries->part_count; part++) {
    save_entry(part->kind->name, part->setting, &part->in, part->words, archive);
  }
}

static void save_header(const Window *window, Archive *archive) {
  const Aggregates *aggregates = &window->aggregates;
  const Kept *kept = &aggregates->kept;
  archive_count(archive, aggregates->columns.condition_count, MAX_ENTRIES);
  for (size_t i = 0; i < aggregates->columns.condition_count; i++) {
    save_name(aggregates->columns.conditions[i].column.name, archive);
    save_name(plan_text(aggregates->columns.conditions[i].plan, "code"), archive);
  }
  save_parts(&aggregates->summaries, archive);
  save_parts(&aggregates->carries, archive);
  size_t sets = 0;
  for (size_t i = 0; i < kept->index_count; i++) sets += is_saved_set(window, kept->indexes[i]);
  archive_count(archive, sets, MAX_ENTRIES);
  for (size_t i = 0; i < kept->index_count; i++) {
    const Operands *in = &kept->indexes[i]->in;
    if (is_saved_set(window, kept->indexes[i])) save_entry("distinct", (Word){0}, in, in->x.value_words, archive);
  }
  archive_count(archive, kept->has_queues, 1);
  saved_schema_persist(&kept->stored, archive);
}

static bool is_inherited(const SavedLayout *layout, const char *column) {
  for (size_t i = 0; i < layout->condition_count; i++) {
    if (layout->conditions[i].heir == column) return true;
  }
  return false;
}

static void match_conditions(SavedLayout *layout, const Columns *columns, bool by_code, bool by_name) {
  for (const Condition *own = columns->conditions; own < columns->conditions + columns->condition_count; own++) {
    for (size_t i = 0; i < layout->condition_count && (by_code || !is_inherited(layout, own->column.name)); i++) {
      SavedCondition *saved = &layout->conditions[i];
      if (saved->heir || (by_code && !plan_text_is(own->plan, "code", saved->code))) continue;
      if (!by_name || strcmp(own->column.name, saved->column) == 0) saved->heir = own->column.name;
    }
  }
}

// A saved `where` matches a present one that has the same code, as when its aggregate is renamed. Failing that, it
// matches one whose aggregate has the same name.
static void load_conditions(SavedLayout *layout, const Columns *columns, Archive *archive) {
  size_t count = archive_count(archive, 0, MAX_ENTRIES);
  layout->conditions = archive_scratch(archive, count, sizeof(SavedCondition));
  for (; layout->condition_count < count && !archive->failed; layout->condition_count++) {
    layout->conditions[layout->condition_count].column = load_name(archive);
    layout->conditions[layout->condition_count].code = load_name(archive);
  }
  match_conditions(layout, columns, true, true);
  match_conditions(layout, columns, true, false);
  match_conditions(layout, columns, false, true);
}

// What a saved column is called now. A `where` that has gone gets a name that matches no column.
static const char *present_name(const SavedLayout *layout, const char *column) {
  for (const SavedCondition *saved = layout->conditions; saved < layout->conditions + layout->condition_count;
       saved++) {
    if (strcmp(saved->column, column) == 0) return saved->heir ? saved->heir : "\377";
  }
  return column;
}

static SavedEntries load_entries(const SavedLayout *layout, Archive *archive) {
  size_t count = archive_count(archive, 0, MAX_ENTRIES), widest = 0;
  SavedEntries entries = {.items = archive_scratch(archive, count, sizeof(SavedEntry))};
  for (; entries.count < count && !archive->failed; entries.count++) {
    SavedEntry *entry = &entries.items[entries.count];
    entry->kind = load_name(archive);
    archive_words(archive, &entry->setting, 1);
    Schema operands = saved_schema_read(archive);
    if (operands.count > 0) entry->x = operands.fields[0];
    if (operands.count > 1) entry->y = operands.fields[1];
    entry->condition = present_name(layout, load_name(archive));
    entry->words = archive_count(archive, 0, MAX_PART_WORDS);
    widest = max_size(widest, entry->words);
  }
  entries.room = archive_scratch(archive, widest, sizeof(Word));
  return entries;
}

static bool is_same_operand(const Field *saved, const Field *own) {
  if (!saved->name || !own->at) return !saved->name && !own->at;
  return strcmp(saved->name, own->name) == 0 && saved->type == own->type;
}

static bool reads_same(const SavedEntry *entry, const Operands *in) {
  return is_same_operand(&entry->x, &in->x) && is_same_operand(&entry->y, &in->y) &&
         strcmp(entry->condition, in->condition.at ? in->condition.name : "") == 0;
}

static const Field *saved_cell_field(const SavedEntry *entry, char letter) {
  return letter == 'x' ? &entry->x : &entry->y;
}

static bool part_can_take(const Part *part, const SavedEntry *entry) {
  if (strcmp(entry->kind, part->kind->name) != 0 || entry->setting.bits != part->setting.bits) return false;
  if (!reads_same(entry, &part->in)) return false;
  size_t saved_words = part->words;
  for (const char *cell = part->kind->cells; cell && *cell; cell++) {
    const Field *saved = saved_cell_field(entry, *cell), *own = part_cell_field(part, *cell);
    if (saved->max_bytes > own->max_bytes) return false;
    saved_words -= own->value_words - saved->value_words;
  }
  return entry->words == saved_words;
}

static SavedEntries load_parts(const SavedLayout *layout, const Summaries *summaries, Archive *archive) {
  SavedEntries entries = load_entries(layout, archive);
  for (const Part *part = summaries->parts; part < summaries->parts + summaries->part_count; part++) {
    SavedEntry *entry = entries.items;
    while (entry < entries.items + entries.count && !part_can_take(part, entry)) entry++;
    if (entry < entries.items + entries.count) entry->heir = part;
  }
  return entries;
}

static SavedEntries load_sets(const SavedLayout *layout, const Window *window, Archive *archive) {
  const Kept *kept = &window->aggregates.kept;
  SavedEntries entries = load_entries(layout, archive);
  for (size_t i = 0; i < kept->index_count; i++) {
    const Index *index = kept->indexes[i];
    for (SavedEntry *entry = entries.items; is_saved_set(window, index) && entry < entries.items + entries.count;
         entry++) {
      bool fits = entry->x.max_bytes <= index->in.x.max_bytes && entry->words == entry->x.value_words;
      if (entry->heir || !fits || !reads_same(entry, &index->in)) continue;
      entry->heir = index;
      break;
    }
  }
  return entries;
}

static const char NARROWED[] = "its field has become narrower, or can no longer be missing";

static bool has_narrowed(const Field *saved, const Field *own) {
  return saved->name && own && own->name && strcmp(saved->name, own->name) == 0 && saved->type == own->type &&
         !saved_field_serves(saved, own);
}

// Tells of the aggregates that start at the edit although their names, which the script's own check goes by, all match.
static void mention_hidden_restarts(const Window *window, const SavedLayout *layout) {
  const Aggregates *aggregates = &window->aggregates;
  for (const Aggregate *own = aggregates->items; own < aggregates->items + aggregates->count; own++) {
    const char *cause = NULL, *condition = own->in.condition.at ? own->in.condition.name : NULL;
    for (size_t i = 0; condition && i < layout->condition_count && !is_inherited(layout, condition); i++) {
      if (strcmp(layout->conditions[i].column, condition) == 0) cause = "the `where` that it shared now differs";
    }
    bool reads_rows = aggregates->keeping != KEEPING_WHAT_IS_NEEDED || !own->part;
    for (size_t i = 0; reads_rows && i < layout->stored.count; i++) {
      const Field *saved = &layout->stored.fields[i];
      if (has_narrowed(saved, &own->in.x) || has_narrowed(saved, &own->in.y)) cause = NARROWED;
    }
    for (const SavedEntry *entry = layout->parts.items; own->part && entry < layout->parts.items + layout->parts.count;
         entry++) {
      if (!entry->heir && strcmp(entry->kind, own->part->kind->name) == 0 && has_narrowed(&entry->x, &own->in.x))
        cause = NARROWED;
    }
    if (cause)
      console_say(window->step.host->console, "%s: `%s` starts at the edit, as %s", window->step.name, own->output.name,
                  cause);
  }
}

static void load_header(Window *window, SavedLayout *layout, Archive *archive) {
  Aggregates *aggregates = &window->aggregates;
  load_conditions(layout, &aggregates->columns, archive);
  layout->parts = load_parts(layout, &aggregates->summaries, archive);
  layout->carries = load_parts(layout, &aggregates->carries, archive);
  layout->sets = load_sets(layout, window, archive);
  archive_bool(archive, &layout->has_queues);
  layout->stored = saved_schema_read(archive);
  for (size_t i = 0; i < layout->stored.count; i++) {
    Field *column = (Field *)&layout->stored.fields[i];
    column->name = present_name(layout, column->name);
  }
  saved_schema_bind(&aggregates->kept.stored, &layout->stored, archive);
  if (!archive->failed) mention_hidden_restarts(window, layout);
}

void window_persist(Window *window, Archive *archive, void (*persist_key)(Step *step, KeyId id, Archive *archive)) {
  SavedLayout *layout = archive->loading ? archive_scratch(archive, 1, sizeof *layout) : NULL;
  if (layout) load_header(window, layout, archive);
  if (!archive->loading) save_header(window, archive);
  if (archive->failed) return;
  window->saved = layout;
  keys_persist(&window->keys, archive, persist_key);
  window->saved = NULL;
  if (layout && layout->has_lost_values) {
    console_say(window->step.host->console,
                "%s: `max_values` has no room for all saved values, so counts are too low "
                "until the present windows have passed",
                window->step.name);
  }
}

// Summaries ----------------------------------------------------------------------------------------------------------

// Copies a value into a cell that may be wider.
static void load_value(Field saved, const Word *from, Field own, Word *to, Archive *archive) {
  saved.optional = own.optional = false;
  archive_require(archive, cell_is_valid(&saved, from) && saved_cell_convert(&saved, from, &own, to));
}

static void load_state(const SavedEntry *entry, const Word *from, Word *summary, Archive *archive) {
  const Part *part = entry->heir;
  Word *state = summary + part->at, *to = state;
  for (const char *cell = part->kind->cells; cell && *cell; cell++) {
    const Field *saved = saved_cell_field(entry, *cell), *own = part_cell_field(part, *cell);
    load_value(*saved, from, *own, to, archive);
    to[own->value_words].bits = from[saved->value_words].bits != 0;
    from += part_cell_words(saved);
    to += part_cell_words(own);
  }
  words_copy(to, from, part->words - (size_t)(to - state));
  archive_require(archive, !part->kind->is_valid || part->kind->is_valid(part, state));
}

void window_persist_summary(Window *window, const Summaries *summaries, Word *summary, Archive *archive) {
  if (!archive->loading) {
    archive_words(archive, summary, summaries->words);
    return;
  }
  const SavedEntries *entries = summaries == window_summaries(window) ? &window->saved->parts : &window->saved->carries;
  words_copy(summary, summaries->empty, summaries->words);
  for (const SavedEntry *entry = entries->items; entry < entries->items + entries->count; entry++) {
    archive_words(archive, entries->room, entry->words);
    if (entry->heir && !archive->failed) load_state(entry, entries->room, summary, archive);
  }
  if (archive->failed) words_copy(summary, summaries->empty, summaries->words);
}

// Kept rows ----------------------------------------------------------------------------------------------------------

static void save_queue(const Kept *kept, KeptRows rows, Archive *archive) {
  const BlockPool *pool = &kept->pool;
  archive_count(archive, rows.queue->count, UINT32_MAX);
  for (size_t i = 0; i < kept->stored.count; i++) {
    archive_count(archive, kept->lacking[rows.partition * kept->stored.count + i], UINT32_MAX);
  }
  RowCursor cursor = block_queue_cursor(rows.queue);
  for (uint32_t age = 0, run = 0; age < rows.queue->count; age += run) {
    Word *first = block_queue_seek(pool, rows.queue, &cursor, age) + pool->first_word;
    run = (uint32_t)min_size(pool->block_rows - cursor.place, rows.queue->count - age);
    archive_words(archive, first, run * pool->row_words);
  }
}

// Loads how many of a partition's oldest rows lack each column. `queued` rows were saved, of which the oldest `skipped`
// are left out.
static void load_lacking(Window *window, size_t partition, size_t queued, size_t skipped, Archive *archive) {
  Kept *kept = &window->aggregates.kept;
  const Schema *saved = &window->saved->stored;
  uint32_t *lacking = kept->has_queues ? &kept->lacking[partition * kept->stored.count] : NULL;
  for (size_t i = 0; lacking && i < kept->stored.count; i++) lacking[i] = (uint32_t)(queued - skipped);
  for (const Field *column = saved->fields; column < saved->fields + saved->count; column++) {
    size_t count = archive_count(archive, 0, queued);
    const Field *own = schema_find(&kept->stored, column->name);
    if (!lacking || !own || !saved_field_serves(column, own)) continue;
    lacking[own - kept->stored.fields] = (uint32_t)(count - min_size(count, skipped));
  }
  for (size_t i = 0; lacking && i < kept->stored.count; i++) kept->has_lacking |= lacking[i] > 0;
}

// Loads a partition's queue of kept rows, leaving out all but the newest `most`.
static void load_queue(Window *window, KeptRows rows, uint64_t count, uint64_t most, Archive *archive) {
  Kept *kept = &window->aggregates.kept;
  size_t queued = archive_count(archive, 0, count < INT32_MAX ? (size_t)count : INT32_MAX);
  size_t taken = !kept->has_queues ? 0 : queued < most ? queued : (size_t)most;
  archive_require(archive, taken <= kept->capacity - kept->count);
  load_lacking(window, rows.partition, queued, queued - taken, archive);
  Word *values = window->aggregates.columns.batch;
  for (size_t i = 0; i < queued && !archive->failed; i++) {
    saved_row_persist(&kept->stored, values + kept->pool.first_word, archive);
    if (i < queued - taken) continue;
    block_queue_push(&kept->pool, rows.queue, values);
    kept->count++;
  }
}

void window_index_loaded(Window *window, KeptRows rows, uint64_t count) {
  Kept *kept = &window->aggregates.kept;
  if (!kept->is_numbered) return;
  kept->numbers[rows.partition] = (RowNumbers){0, count};
  for (size_t i = 0; i < kept->index_count; i++) {
    if (is_saved_set(window, kept->indexes[i]) || kept_index_queue(kept, kept->indexes[i], rows)) continue;
    window->saved->has_lost_values = true;
  }
}

// Sets of distinct values --------------------------------------------------------------------------------------------

typedef struct SetSaving {
  Archive *archive;
  size_t value_words;
  uint64_t first_number;
} SetSaving;

static void save_sighting(void *context, const Word *value, uint64_t last_number) {
  const SetSaving *saving = context;
  archive_u64(saving->archive, &(uint64_t){last_number - saving->first_number});
  archive_words(saving->archive, (Word *)value, saving->value_words);
}

static void save_sets(const Window *window, size_t partition, Archive *archive) {
  const Kept *kept = &window->aggregates.kept;
  for (size_t i = 0; i < kept->index_count; i++) {
    const Index *index = kept->indexes[i];
    if (!is_saved_set(window, index)) continue;
    archive_count(archive, distinct_count(index, partition), SIZE_MAX);
    distinct_visit(index, partition, save_sighting,
                   &(SetSaving){archive, index->in.x.value_words, kept->numbers[partition].first});
  }
}

static void load_set(Window *window, const SavedEntry *entry, size_t partition, uint64_t rows, Archive *archive) {
  Index *index = (Index *)entry->heir;
  Word *saved = window->saved->sets.room, *value = window->aggregates.columns.batch;
  for (size_t count = archive_count(archive, 0, SIZE_MAX); count && !archive->failed; count--) {
    uint64_t number = 0;
    archive_u64(archive, &number);
    archive_words(archive, saved, entry->words);
    if (index) load_value(entry->x, saved, index->in.x, value, archive);
    if (!archive_require(archive, number < rows) || !index) continue;
    if (index->kind->has_room(index, partition, value, 0)) {
      index->kind->add(index, partition, value, number);
    } else {
      window->saved->has_lost_values = true;
    }
  }
}

void window_persist_rows(Window *window, KeptRows rows, uint64_t count, uint64_t skipped, Archive *archive) {
  const Kept *kept = &window->aggregates.kept;
  if (!archive->loading) {
    if (kept->has_queues) save_queue(kept, rows, archive);
    save_sets(window, rows.partition, archive);
    return;
  }
  const SavedLayout *layout = window->saved;
  if (layout->has_queues) load_queue(window, rows, count, count - skipped, archive);
  if (archive->failed) return;
  window_index_loaded(window, rows, count - skipped);
  for (size_t i = 0; i < layout->sets.count; i++)
    load_set(window, &layout->sets.items[i], rows.partition, count, archive);
}
