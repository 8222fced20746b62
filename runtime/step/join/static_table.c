// Static tables, in three steps: one holds a table's rows, one indexes them for each key that is joined on, and one
// looks a stream's rows up. The first two emit nothing, and are complete before any stream starts.
#include "step/join/static_table.h"

#include "step/join/join_key.h"
#include "step/join/pairing.h"

// From 1. 0 is none.
typedef uint32_t RowNumber;

typedef struct StaticTable {
  Step step;
  Word *rows;
  size_t count, capacity;
} StaticTable;

typedef struct TableIndex {
  Step step;
  const StaticTable *table;
  JoinKey key;
  KeyTable keys;    // a payload is the key's first RowNumber
  RowNumber *next;  // by number: the next row with the same key
  bool has_repeats;
} TableIndex;

typedef struct TableJoin {
  Step step;
  JoinKey key;
  Pairing pairing;
} TableJoin;

static Word *row_numbered(const StaticTable *table, size_t number) {
  return table->rows + (number - 1) * table->step.schema->words;
}

static void init_table(Step *step, const StepSetup *setup) {
  StaticTable *table = (StaticTable *)step;
  table->capacity = plan_size(setup->plan, "row_count");
  table->rows = arena_take(setup->arena, table->capacity, (uint64_t)step->schema->words * sizeof(Word));
  step_gauge(step, "rows", &table->count, table->capacity);
}

static void push_table(Step *step, size_t port, const Word *const *rows, size_t count) {
  StaticTable *table = (StaticTable *)step;
  for (size_t i = 0; i < count; i++) {
    if (table->count < table->capacity) {
      words_copy(row_numbered(table, ++table->count), rows[i], step->schema->words);
    } else {
      Fault fault;
      fault_set(&fault, REASON_MAX_ROWS, "the table has grown past the %zu rows that it had when it was measured",
                table->capacity);
      step_reject(step, port, rows[i], &fault);
    }
  }
}

static void init_index(Step *step, const StepSetup *setup) {
  TableIndex *index = (TableIndex *)step;
  index->table = (const StaticTable *)step->inputs[0].from;
  size_t capacity = plan_size(step->inputs[0].from->plan, "row_count");
  join_key_init(&index->key, setup->arena, setup->plan, plan_get(setup->plan, "by"), step->schema, 1);
  key_table_init(&index->keys, setup->arena, index->key.words, sizeof(RowNumber), capacity);
  index->next = ARENA_ARRAY(setup->arena, RowNumber, capacity + 1);
}

// Last row first, so that each chain is in the table's order.
static void build_index(Step *step, size_t port) {
  TableIndex *index = (TableIndex *)step;
  for (RowNumber number = (RowNumber)index->table->count; number; number--) {
    if (!join_key_read(&index->key, row_numbered(index->table, number))) continue;
    RowNumber *first = key_table_payload(&index->keys, join_key_admit(&index->key, &index->keys));
    index->has_repeats |= *first != 0;
    index->next[number] = *first;
    *first = number;
  }
}

static void init_join(Step *step, const StepSetup *setup) {
  TableJoin *join = (TableJoin *)step;
  join_key_init(&join->key, setup->arena, setup->plan, plan_get(setup->plan, "left_on"), step->inputs[LEFT].schema,
                step->batch_limit);
  pairing_init(&join->pairing, step, setup);
}

static RowNumber first_with_key(const TableIndex *index, KeyId id) {
  return *(const RowNumber *)key_table_payload(&index->keys, id);
}

static void pair_with_repeats(const Pairing *pairing, const TableIndex *index, const Word *row, KeyId id) {
  if (!id) pairing_settle(pairing, row, NULL);
  for (RowNumber number = id ? first_with_key(index, id) : 0; number; number = index->next[number]) {
    pairing_settle(pairing, row, row_numbered(index->table, number));
  }
}

const Step *table_join_at_or_above(const Step *step) {
  while (step && step->kind->init != init_join) step = step->inputs[LEFT].from;
  return step;
}

bool table_join_repeats_rows(const Step *step) {
  return ((const TableIndex *)step->inputs[RIGHT].from)->has_repeats && ((const TableJoin *)step)->pairing.emits_pairs;
}

static void join_rows(Step *step, const Word *const *rows, size_t count) {
  TableJoin *join = (TableJoin *)step;
  const TableIndex *index = (const TableIndex *)step->inputs[RIGHT].from;
  KeyId ids[BATCH_ROWS];
  join_key_find_all(&join->key, &index->keys, rows, count, ids);
  if (table_join_repeats_rows(step)) {
    for (size_t i = 0; i < count; i++) pair_with_repeats(&join->pairing, index, rows[i], ids[i]);
    return;
  }
  const Word *matches[BATCH_ROWS];
  for (size_t i = 0; i < count; i++)
    matches[i] = ids[i] ? row_numbered(index->table, first_with_key(index, ids[i])) : NULL;
  pairing_settle_all(&join->pairing, rows, matches, count);
}

static void push_join(Step *step, size_t port, const Word *const *rows, size_t count) {
  for (size_t at = 0; at < count; at += CACHED_ROWS) join_rows(step, rows + at, min_size(count - at, CACHED_ROWS));
}

const StepKind static_table_step = {
    .name = "static_table", .bytes = sizeof(StaticTable), .init = init_table, .push = push_table};

const StepKind table_index_step = {
    .name = "table_index", .bytes = sizeof(TableIndex), .init = init_index, .finish = build_index};

const StepKind table_join_step = {
    .name = "table_join", .bytes = sizeof(TableJoin), .init = init_join, .push = push_join};
