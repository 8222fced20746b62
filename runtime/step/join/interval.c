// The join of two streams within an interval of time.
//
// A row's *deadline* is the latest time that a match on the other side can have. Each row on the merged timeline first
// frees the rows whose deadline has passed; those that are left are all new enough to match it. It then pairs with its
// key's rows on the other side, oldest first, until one is too new, and is held in its turn. So a row costs its own
// matches and no more. A row that has had a match is marked. A key leaves with its last row.
#include "step/join/join_key.h"
#include "step/join/merge.h"

typedef struct IntervalJoin {
  Merge merge;
  JoinKey keys[2];  // by side
  KeyTable table;   // a payload is a RingChain for each side
  Pairing pairing;
  int64_t reach[2];      // by side: from a row's time to its deadline
  int64_t deadlines[2];  // by side: that of its oldest held row, or TIME_MAX
} IntervalJoin;

static RingChain *chains_of(const IntervalJoin *join, KeyId id) { return key_table_payload(&join->table, id); }

static int64_t deadline_of(const IntervalJoin *join, size_t port, const RingRow *held) {
  return time_add(row_time(held->row), join->reach[port]);
}

static inline void note_oldest_deadline(IntervalJoin *join, size_t port) {
  const MergeSide *side = &join->merge.sides[port];
  join->deadlines[port] = side->held ? deadline_of(join, port, row_ring_oldest(&side->ring)) : TIME_MAX;
}

// Freeing ------------------------------------------------------------------------------------------------------------

static void free_oldest(IntervalJoin *join, size_t port) {
  MergeSide *side = &join->merge.sides[port];
  RingRow *oldest = row_ring_oldest(&side->ring);
  merge_look_ahead(side, 0, &join->keys[port], &join->table);
  KeyId id = oldest->key;
  if (id) {
    RingChain *chains = chains_of(join, id);
    row_ring_unlink(&chains[port], oldest);
    if (!chains[LEFT].first && !chains[RIGHT].first) key_table_remove(&join->table, id);
  }
  if (!oldest->is_marked) {
    pairing_settle_alone(&join->pairing, port, oldest->row, max_i64(row_time(oldest->row), join->deadlines[port]));
  }
  row_ring_drop_oldest(&side->ring);
  side->held--;
  note_oldest_deadline(join, port);
}

// In order of deadline, so that rows without a match go on in time order.
static void free_earliest(IntervalJoin *join) {
  free_oldest(join, join->merge.sides[LEFT].held && join->deadlines[LEFT] <= join->deadlines[RIGHT] ? LEFT : RIGHT);
}

// Rows need not wait for a side that is over, but one that will go on alone stays until that is its time.
static void free_unneeded(IntervalJoin *join, size_t port) {
  const MergeSide *side = &join->merge.sides[port];
  while (side->held && (row_ring_oldest(&side->ring)->is_marked || !join->pairing.emits_alone[port])) {
    free_oldest(join, port);
  }
}

static inline void free_spent(IntervalJoin *join, int64_t now) {
  while (min_i64(join->deadlines[LEFT], join->deadlines[RIGHT]) < now) free_earliest(join);
  if (merge_side_is_over(&join->merge, RIGHT, now)) free_unneeded(join, LEFT);
  if (merge_side_is_over(&join->merge, LEFT, now)) free_unneeded(join, RIGHT);
}

// Matching -----------------------------------------------------------------------------------------------------------

static void pair_up(IntervalJoin *join, size_t port, RingRow *taken, const RingChain *others) {
  const RowRing *ring = &join->merge.sides[!port].ring;
  int64_t deadline = deadline_of(join, port, taken);
  for (RingId id = others->first; id;) {
    RingRow *other = row_ring_get(ring, id);
    if (row_time(other->row) > deadline) return;
    taken->is_marked = other->is_marked = true;
    const RingRow *left = port == LEFT ? taken : other, *right = port == LEFT ? other : taken;
    pairing_emit_pair(&join->pairing, left->row, right->row, row_time(taken->row));
    id = other->next;
  }
}

// An anti join needs one match for each left row, which then leaves its chain. No right row counts as unmatched.
static void rule_out(IntervalJoin *join, size_t port, RingRow *taken, RingChain *others) {
  const RowRing *ring = &join->merge.sides[!port].ring;
  int64_t deadline = deadline_of(join, port, taken);
  while (others->first) {
    RingRow *other = row_ring_get(ring, others->first);
    if (row_time(other->row) > deadline) return;
    taken->is_marked = other->is_marked = true;
    if (port == LEFT) return;
    row_ring_unlink(others, other);
  }
}

// The id of a row's key, which is added if it is new; 0 if it can match nothing. There is room for a key for every row.
static KeyId key_of(IntervalJoin *join, size_t port, const RingRow *held) {
  const JoinKey *key = &join->keys[port];
  // A deadline before the earliest time that there is would be taken for that time.
  if (join->reach[port] < 0 && row_time(held->row) < TIME_MIN - join->reach[port]) return 0;
  return join_key_read(key, held->row) ? join_key_admit(key, &join->table) : 0;
}

static bool is_ruled_out(const IntervalJoin *join, size_t port, const RingRow *held) {
  return !join->pairing.emits_pairs && port == LEFT && held->is_marked;
}

static void take(IntervalJoin *join, size_t port) {
  MergeSide *side = &join->merge.sides[port];
  free_spent(join, row_time(merge_first_waiting(side)->row));
  RingId id = row_ring_id(&side->ring, side->held++);
  RingRow *taken = row_ring_get(&side->ring, id);
  if (side->held == 1) note_oldest_deadline(join, port);
  merge_look_ahead(side, side->held, &join->keys[port], &join->table);
  KeyId key = key_of(join, port, taken);
  if (!join->pairing.emits_pairs && port == RIGHT) taken->is_marked = true;
  if (!key) return;
  RingChain *chains = chains_of(join, key);
  if (join->pairing.emits_pairs) {
    pair_up(join, port, taken, &chains[!port]);
  } else {
    rule_out(join, port, taken, &chains[!port]);
  }
  if (!is_ruled_out(join, port, taken)) row_ring_link(&side->ring, &chains[port], key, id);
}

// The step -----------------------------------------------------------------------------------------------------------

static void drain(Merge *merge) {
  IntervalJoin *join = (IntervalJoin *)merge;
  for (size_t port = 0; (port = merge_next(merge)) != NEITHER;) take(join, port);
  free_spent(join, merge_now(merge));
  while (merge_has_ended(merge) && (merge->sides[LEFT].held || merge->sides[RIGHT].held)) free_earliest(join);
}

static void init(Step *step, const StepSetup *setup) {
  IntervalJoin *join = (IntervalJoin *)step;
  const Plan *plan = setup->plan;
  join->reach[LEFT] = plan_int(plan, "high", 0);
  join->reach[RIGHT] = time_subtract(0, plan_int(plan, "low", 0));
  join->deadlines[LEFT] = join->deadlines[RIGHT] = TIME_MAX;
  merge_init(&join->merge, setup, LEFT, drain);
  join_key_init(&join->keys[LEFT], setup->arena, plan, plan_get(plan, "left_on"), step->inputs[LEFT].schema, 1);
  join_key_init(&join->keys[RIGHT], setup->arena, plan, plan_get(plan, "right_on"), step->inputs[RIGHT].schema, 1);
  size_t key_words = join->keys[LEFT].words, max_keys = key_words ? 2 * plan_size(plan, "max_rows") : 1;
  key_table_init(&join->table, setup->arena, key_words, 2 * sizeof(RingChain), max_keys);
  pairing_init(&join->pairing, step, setup);
}

static void persist(Step *step, Archive *archive) {
  IntervalJoin *join = (IntervalJoin *)step;
  merge_persist(step, archive);
  for (size_t port = LEFT; port <= RIGHT; port++) {
    MergeSide *side = &join->merge.sides[port];
    side->held = archive_count(archive, side->held, side->ring.count);
    note_oldest_deadline(join, port);
    for (size_t i = 0; archive->loading && !archive->failed && i < side->held; i++) {
      const RingRow *held = row_ring_at(&side->ring, i);
      KeyId key = is_ruled_out(join, port, held) ? 0 : key_of(join, port, held);
      if (key) row_ring_link(&side->ring, &chains_of(join, key)[port], key, row_ring_id(&side->ring, i));
    }
  }
}

const StepKind interval_join_step = {
    .name = "interval_join", .bytes = sizeof(IntervalJoin), .init = init, .persist = persist, MERGE_CALLBACKS};
