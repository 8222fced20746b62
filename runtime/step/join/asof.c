// :asof joins each left row with the last right row of its key. The rows of both sides are taken in one order of time,
// right rows first at equal times. So the match is always the latest right row that the key has had so far.
#include "step/join/interleave.h"
#include "step/join/latest.h"

typedef struct Asof {
  Interleave both;
  Latest latest;
  JoinKey left_key;
  Pairing pairing;
} Asof;

static void drain(Interleave *both) {
  Asof *asof = (Asof *)both;
  for (size_t port = 0; (port = interleave_next(both)) != NEITHER;) {
    RowQueue *queue = &both->sides[port].queue;
    const Word *row = row_queue_oldest(queue)->row;
    KeyId ahead[FETCHED_ROWS];
    interleave_fetch_ahead(&both->sides[port], port == LEFT ? &asof->left_key : &asof->latest.key,
                           &asof->latest.keys.table, ahead);
    if (port == LEFT) {
      KeyId id = join_key_find(&asof->left_key, &asof->latest.keys.table, row);
      pairing_settle(&asof->pairing, row, latest_row(&asof->latest, id, row_time(row)));
    } else if (!interleave_side_is_over(both, LEFT, row_time(row))) {
      latest_store(&asof->latest, row);
    }
    side_drop_oldest(&both->sides[port]);
  }
}

static void init(Step *step, const StepSetup *setup) {
  Asof *asof = (Asof *)step;
  interleave_init(&asof->both, setup, RIGHT, drain);
  latest_init(&asof->latest, step, RIGHT, plan_get(setup->plan, "right_on"), FETCHED_ROWS, setup->arena);
  join_key_init(&asof->left_key, setup->arena, setup->plan, plan_get(setup->plan, "left_on"), step->inputs[LEFT].schema,
                FETCHED_ROWS);
  pairing_init(&asof->pairing, step, setup);
}

static void restart(Step *step, size_t port) {
  interleave_restart(step, port);
  keys_restart_line(&((Asof *)step)->latest.keys);
}

static void persist_row(Step *step, KeyId id, Archive *archive) {
  latest_persist_row(&((Asof *)step)->latest, id, archive);
}

static void persist(Step *step, Archive *archive) {
  interleave_persist(step, archive);
  keys_persist(&((Asof *)step)->latest.keys, archive, persist_row);
}

const StepKind asof_step = {
    .name = "asof", .bytes = sizeof(Asof), .init = init, .persist = persist, .restart = restart, INTERLEAVE_CALLBACKS};
