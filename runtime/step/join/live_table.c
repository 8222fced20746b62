// Live tables, in two steps: one keeps the latest row of each key and emits nothing, and one looks a stream's rows up
// in it as they come.
#include "step/join/latest.h"
#include "step/join/pairing.h"

typedef struct LiveTable {
  Step step;
  Latest latest;
  Function *deletes;  // may be NULL
} LiveTable;

typedef struct LiveJoin {
  Step step;
  JoinKey key;
  Pairing pairing;
} LiveJoin;

static void init_table(Step *step, const StepSetup *setup) {
  LiveTable *table = (LiveTable *)step;
  table->deletes = functions_get(setup->functions, setup->plan, "delete_fn");
  latest_init(&table->latest, step, 0, plan_get(setup->plan, "by"), 1, setup->arena);
}

static void push_table(Step *step, size_t port, const Word *const *rows, size_t count) {
  LiveTable *table = (LiveTable *)step;
  for (size_t i = 0; i < count; i++) {
    bool is_deleted = false;
    Fault fault;
    if (table->deletes && !table->deletes->test(table->deletes, rows + i, 1, &is_deleted, &fault)) {
      step_reject(step, port, rows[i], &fault);
    } else if (is_deleted) {
      latest_delete(&table->latest, rows[i]);
    } else {
      latest_store(&table->latest, rows[i]);
    }
  }
}

static void restart_table(Step *step, size_t port) { keys_restart_line(&((LiveTable *)step)->latest.keys); }

static void persist_row(Step *step, KeyId id, Archive *archive) {
  latest_persist_row(&((LiveTable *)step)->latest, id, archive);
}

static void persist_table(Step *step, Archive *archive) {
  keys_persist(&((LiveTable *)step)->latest.keys, archive, persist_row);
}

static void init_join(Step *step, const StepSetup *setup) {
  LiveJoin *join = (LiveJoin *)step;
  join_key_init(&join->key, setup->arena, setup->plan, plan_get(setup->plan, "left_on"), step->inputs[LEFT].schema,
                step->batch_limit);
  pairing_init(&join->pairing, step, setup);
}

static void push_join(Step *step, size_t port, const Word *const *rows, size_t count) {
  LiveJoin *join = (LiveJoin *)step;
  const Latest *latest = &((const LiveTable *)step->inputs[RIGHT].from)->latest;
  KeyId ids[BATCH_ROWS];
  join_key_find_all(&join->key, &latest->keys.table, rows, count, ids);
  const Word *matches[BATCH_ROWS];
  for (size_t i = 0; i < count; i++) matches[i] = latest_row(latest, ids[i], row_time(rows[i]));
  pairing_settle_all(&join->pairing, rows, matches, count);
}

const StepKind live_table_step = {.name = "live_table",
                                  .bytes = sizeof(LiveTable),
                                  .init = init_table,
                                  .push = push_table,
                                  .persist = persist_table,
                                  .restart = restart_table};

const StepKind live_join_step = {.name = "live_join", .bytes = sizeof(LiveJoin), .init = init_join, .push = push_join};
