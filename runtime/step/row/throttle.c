// :throttle passes a key's row, then none until `every` has gone by. It copies no rows.
#include "step/keys.h"

typedef struct Throttle {
  Step step;
  Keys keys;  // a payload is the time of the row that passed
  uint64_t every;
  uint64_t *throttled;
} Throttle;

static void init(Step *step, const StepSetup *setup) {
  Throttle *throttle = (Throttle *)step;
  throttle->every = (uint64_t)plan_integer(setup->plan, "every");
  throttle->throttled = step_counter(step, "throttled");
  keys_init(&throttle->keys, step, setup->arena, sizeof(int64_t));
}

static int64_t *passed_at(const Throttle *throttle, KeyId id) { return keys_payload(&throttle->keys, id); }

static bool passes(Throttle *throttle, size_t index, const Word *row) {
  Keys *keys = &throttle->keys;
  int64_t now = row_time(row);
  keys_enter(keys, index);
  keys_expire(keys, now);
  KeyId id = keys_find(keys, index);
  if (id && (uint64_t)now - (uint64_t)*passed_at(throttle, id) < throttle->every) {
    // With `evict`, a throttled row counts as a use, since eviction picks the key that has been quiet longest. Without
    // it, a throttled row must not keep its key from expiring.
    if (keys->evicted) keys_touch(keys, id, now);
    ++*throttle->throttled;
    return false;
  }
  if (!id) id = keys_add(keys, index, row);
  if (!id) return false;
  keys_touch(keys, id, now);
  *passed_at(throttle, id) = now;
  return true;
}

static void push(Step *step, size_t port, const Word *const *rows, size_t count) {
  Throttle *throttle = (Throttle *)step;
  const Word *kept[BATCH_ROWS];
  size_t kept_count = 0;
  keys_prepare(&throttle->keys, rows, count);
  for (size_t i = 0; i < count; i++) {
    if (passes(throttle, i, rows[i])) kept[kept_count++] = rows[i];
  }
  if (kept_count) step_forward(step, kept, kept_count);
}

static void persist_time(Step *step, KeyId id, Archive *archive) {
  archive_i64(archive, passed_at((Throttle *)step, id));
}

static void persist(Step *step, Archive *archive) { keys_persist(&((Throttle *)step)->keys, archive, persist_time); }

const StepKind throttle_step = {.name = "throttle",
                                .bytes = sizeof(Throttle),
                                .init = init,
                                .push = push,
                                .advance = keys_advance,
                                .persist = persist};
