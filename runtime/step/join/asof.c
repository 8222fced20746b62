// :asof joins each left row with its key's last right row. On the merged timeline, where right rows go first at equal
// times, that is simply the latest so far.
#include "step/join/latest.h"
#include "step/join/merge.h"

typedef struct Asof {
  Merge merge;
  Latest latest;
  JoinKey left_key;
  Pairing pairing;
} Asof;

static void drain(Merge *merge) {
  Asof *asof = (Asof *)merge;
  for (size_t port = 0; (port = merge_next(merge)) != NEITHER;) {
    RowRing *ring = &merge->sides[port].ring;
    const Word *row = row_ring_oldest(ring)->row;
    merge_look_ahead(&merge->sides[port], 0, port == LEFT ? &asof->left_key : &asof->latest.key, &asof->latest.table);
    if (port == LEFT) {
      KeyId id = join_key_find(&asof->left_key, &asof->latest.table, row);
      pairing_settle(&asof->pairing, row, latest_row(&asof->latest, id, row_time(row)));
    } else if (!merge_side_is_over(merge, LEFT, row_time(row))) {
      latest_store(&asof->latest, row);
    }
    row_ring_drop_oldest(ring);
  }
}

static void init(Step *step, const StepSetup *setup) {
  Asof *asof = (Asof *)step;
  merge_init(&asof->merge, setup, RIGHT, drain);
  latest_init(&asof->latest, step, RIGHT, plan_get(setup->plan, "right_on"), setup->arena);
  join_key_init(&asof->left_key, setup->arena, setup->plan, plan_get(setup->plan, "left_on"), step->inputs[LEFT].schema,
                1);
  pairing_init(&asof->pairing, step, setup);
}

static void persist(Step *step, Archive *archive) {
  merge_persist(step, archive);
  latest_persist(&((Asof *)step)->latest, archive);
}

const StepKind asof_step = {.name = "asof", .bytes = sizeof(Asof), .init = init, .persist = persist, MERGE_CALLBACKS};
