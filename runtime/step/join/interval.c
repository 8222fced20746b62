// The join of two streams within an interval of time.
//
// A row's *deadline* is the latest time that a match on the other side can have. Rows are taken in order of time. Each
// first frees the held rows whose deadline has passed, so none of the rest is too old to match it. It then pairs with
// its key's rows on the other side, oldest first, until one is too new, and is then held itself. So the work for a row
// is in proportion to its matches. A row that has had a match is marked. A key is removed with its last row.
#include "step/join/interleave.h"
#include "step/join/join_key.h"

typedef struct IntervalJoin {
  Interleave both;
  JoinKey keys[2];  // by side
  KeyTable table;   // a payload is a RowChain for each side
  Pairing pairing;
  int64_t reach[2];           // by side: from a row's time to its deadline
  int64_t deadlines[2];       // by side: that of its oldest held row, or TIME_MAX
  size_t fetched_to_free[2];  // by side: how many of the next rows to be freed have had their memory fetched
} IntervalJoin;

static RowChain *chains_of(const IntervalJoin *join, KeyId id) { return key_table_payload(&join->table, id); }

static int64_t deadline_of(const IntervalJoin *join, size_t port, const QueuedRow *held) {
  return time_add(row_time(held->row), join->reach[port]);
}

static inline void note_oldest_deadline(IntervalJoin *join, size_t port) {
  const Side *side = &join->both.sides[port];
  join->deadlines[port] = side->held ? deadline_of(join, port, row_queue_oldest(&side->queue)) : TIME_MAX;
}

// Fetching ahead -----------------------------------------------------------------------------------------------------

// With many keys a row waits for memory several times in turn. So what the next rows will touch is fetched for all of
// them together, and their waits overlap.

static void fetch_chains(const IntervalJoin *join, size_t port, const KeyId *ids, size_t count) {
  const Side *sides = join->both.sides;
  for (size_t i = 0; i < count; i++) {
    const RowChain *chains = chains_of(join, ids[i]);
    row_queue_prefetch(&sides[port].queue, chains[port].last);
    row_queue_prefetch(&sides[!port].queue, chains[!port].first);
  }
}

static inline void fetch_to_take(IntervalJoin *join, size_t port) {
  KeyId ids[FETCHED_ROWS];
  size_t count = interleave_fetch_ahead(&join->both.sides[port], &join->keys[port], &join->table, ids);
  if (count) fetch_chains(join, port, ids, count);
}

static inline void fetch_to_free(IntervalJoin *join, size_t port) {
  if (!key_table_outgrows_cache(&join->table)) return;
  if (join->fetched_to_free[port] == 0) {
    const Side *side = &join->both.sides[port];
    size_t count = join->fetched_to_free[port] = min_size(side->held, FETCHED_ROWS);
    KeyId ids[FETCHED_ROWS];
    for (size_t i = 0; i < count; i++) ids[i] = row_queue_at(&side->queue, i)->key;
    key_table_prefetch_removals(&join->table, ids, count);
  }
  join->fetched_to_free[port]--;
}

static void expect(Step *step, size_t port, const Word *const *rows, size_t count) {
  IntervalJoin *join = (IntervalJoin *)step;
  for (size_t at = 0; at < count && key_table_outgrows_cache(&join->table); at += FETCHED_ROWS) {
    size_t length = min_size(count - at, FETCHED_ROWS);
    KeyId ids[FETCHED_ROWS];
    join_key_find_all(&join->keys[port], &join->table, rows + at, length, ids);
    fetch_chains(join, port, ids, length);
  }
}

// Freeing ------------------------------------------------------------------------------------------------------------

static void free_oldest(IntervalJoin *join, size_t port) {
  Side *side = &join->both.sides[port];
  QueuedRow *oldest = row_queue_oldest(&side->queue);
  fetch_to_free(join, port);
  KeyId id = oldest->key;
  if (id) {
    RowChain *chains = chains_of(join, id);
    row_queue_unlink(&chains[port], oldest);
    if (!chains[LEFT].first && !chains[RIGHT].first) key_table_remove(&join->table, id);
  }
  if (!oldest->is_marked) {
    pairing_settle_alone(&join->pairing, port, oldest->row, max_i64(row_time(oldest->row), join->deadlines[port]));
  }
  side_drop_oldest(side);
  side->held--;
  note_oldest_deadline(join, port);
}

// In order of deadline, so that rows without a match go on in time order.
static void free_earliest(IntervalJoin *join) {
  free_oldest(join, join->both.sides[LEFT].held && join->deadlines[LEFT] <= join->deadlines[RIGHT] ? LEFT : RIGHT);
}

// Frees this side's rows early, as the other side is over and no match can come. It stops at an unmatched row that an
// outer or anti join will emit: that one stays until its deadline, so that the output is in order of time.
static void free_unneeded(IntervalJoin *join, size_t port) {
  const Side *side = &join->both.sides[port];
  while (side->held && (row_queue_oldest(&side->queue)->is_marked || !join->pairing.emits_alone[port])) {
    free_oldest(join, port);
  }
}

static inline void free_spent(IntervalJoin *join, int64_t now) {
  while (min_i64(join->deadlines[LEFT], join->deadlines[RIGHT]) < now) free_earliest(join);
  if (interleave_side_is_over(&join->both, RIGHT, now)) free_unneeded(join, LEFT);
  if (interleave_side_is_over(&join->both, LEFT, now)) free_unneeded(join, RIGHT);
}

// Matching -----------------------------------------------------------------------------------------------------------

static void pair_up(IntervalJoin *join, size_t port, QueueId taken_id, const RowChain *others) {
  const QueuedRow *taken = row_queue_get(&join->both.sides[port].queue, taken_id);
  const RowQueue *queue = &join->both.sides[!port].queue;
  int64_t deadline = deadline_of(join, port, taken);
  for (QueueId id = others->first; id;) {
    QueuedRow *other = row_queue_get(queue, id);
    if (row_time(other->row) > deadline) return;
    side_mark(&join->both.sides[port], taken_id);
    side_mark(&join->both.sides[!port], id);
    const QueuedRow *left = port == LEFT ? taken : other, *right = port == LEFT ? other : taken;
    pairing_emit_pair(&join->pairing, left->row, right->row, row_time(taken->row));
    id = other->next;
  }
}

// An anti join needs one match for each left row, which then leaves its chain. No right row counts as unmatched.
static void rule_out(IntervalJoin *join, size_t port, QueueId taken_id, RowChain *others) {
  const QueuedRow *taken = row_queue_get(&join->both.sides[port].queue, taken_id);
  const RowQueue *queue = &join->both.sides[!port].queue;
  int64_t deadline = deadline_of(join, port, taken);
  while (others->first) {
    QueuedRow *other = row_queue_get(queue, others->first);
    if (row_time(other->row) > deadline) return;
    side_mark(&join->both.sides[port], taken_id);
    side_mark(&join->both.sides[!port], others->first);
    if (port == LEFT) return;
    row_queue_unlink(others, other);
  }
}

// The id of a row's key, which is added if it is new; 0 if it can match nothing. There is room for a key for every row.
static KeyId key_of(IntervalJoin *join, size_t port, const QueuedRow *held) {
  const JoinKey *key = &join->keys[port];
  // This row's deadline lies before TIME_MIN. It would be clamped to TIME_MIN, and wrongly match rows of that time.
  if (join->reach[port] < 0 && row_time(held->row) < TIME_MIN - join->reach[port]) return 0;
  return join_key_read(key, held->row) ? join_key_admit(key, &join->table) : 0;
}

static bool is_ruled_out(const IntervalJoin *join, size_t port, const QueuedRow *held) {
  return !join->pairing.emits_pairs && port == LEFT && held->is_marked;
}

static void take(IntervalJoin *join, size_t port) {
  Side *side = &join->both.sides[port];
  free_spent(join, row_time(interleave_first_waiting(side)->row));
  fetch_to_take(join, port);
  QueueId id = row_queue_id(&side->queue, side->held++);
  QueuedRow *taken = row_queue_get(&side->queue, id);
  if (side->held == 1) note_oldest_deadline(join, port);
  KeyId key = key_of(join, port, taken);
  if (!join->pairing.emits_pairs && port == RIGHT) side_mark(side, id);
  if (!key) return;
  RowChain *chains = chains_of(join, key);
  if (join->pairing.emits_pairs) {
    pair_up(join, port, id, &chains[!port]);
  } else {
    rule_out(join, port, id, &chains[!port]);
  }
  if (!is_ruled_out(join, port, taken)) row_queue_link(&side->queue, &chains[port], key, id);
}

// The step -----------------------------------------------------------------------------------------------------------

static void drain(Interleave *both) {
  IntervalJoin *join = (IntervalJoin *)both;
  for (size_t port = 0; (port = interleave_next(both)) != NEITHER;) take(join, port);
  free_spent(join, interleave_now(both));
  while (interleave_has_ended(both) && (both->sides[LEFT].held || both->sides[RIGHT].held)) free_earliest(join);
}

static void init(Step *step, const StepSetup *setup) {
  IntervalJoin *join = (IntervalJoin *)step;
  const Plan *plan = setup->plan;
  join->reach[LEFT] = plan_integer(plan, "high");
  join->reach[RIGHT] = time_subtract(0, plan_integer(plan, "low"));
  join->deadlines[LEFT] = join->deadlines[RIGHT] = TIME_MAX;
  interleave_init(&join->both, setup, LEFT, drain);
  join_key_init(&join->keys[LEFT], setup->arena, plan, plan_get(plan, "left_on"), step->inputs[LEFT].schema,
                FETCHED_ROWS);
  join_key_init(&join->keys[RIGHT], setup->arena, plan, plan_get(plan, "right_on"), step->inputs[RIGHT].schema,
                FETCHED_ROWS);
  size_t key_words = join->keys[LEFT].words, max_keys = key_words ? 2 * plan_size(plan, "max_rows") : 1;
  key_table_init(&join->table, setup->arena, key_words, 2 * sizeof(RowChain), max_keys);
  pairing_init(&join->pairing, step, setup);
}

static void persist(Step *step, Archive *archive) {
  IntervalJoin *join = (IntervalJoin *)step;
  interleave_persist(step, archive);
  for (size_t port = LEFT; port <= RIGHT; port++) {
    Side *side = &join->both.sides[port];
    side->held = archive_count(archive, side->held, side->queue.count);
    note_oldest_deadline(join, port);
    for (size_t i = 0; archive->loading && !archive->failed && i < side->held; i++) {
      const QueuedRow *held = row_queue_at(&side->queue, i);
      KeyId key = is_ruled_out(join, port, held) ? 0 : key_of(join, port, held);
      if (key) row_queue_link(&side->queue, &chains_of(join, key)[port], key, row_queue_id(&side->queue, i));
    }
  }
}

const StepKind interval_join_step = {.name = "interval_join",
                                     .bytes = sizeof(IntervalJoin),
                                     .init = init,
                                     .expect = expect,
                                     .persist = persist,
                                     .restart = interleave_restart,
                                     INTERLEAVE_CALLBACKS};
