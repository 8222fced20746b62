// mode: the most frequent value. Each partition's values are counted in a hash table, and lie in a pairing heap whose
// root is the most frequent and, among those, the smallest. Counting up is O(1); counting down is O(log N), amortised.
#include "aggregate/aggregate.h"
#include "aggregate/value_table.h"

// A node of a heap. A node's children form a chain.
typedef struct Tally {
  uint32_t count;
  PoolId first_child, next;
  PoolId before;  // its parent if it is a first child, else the child before it
} Tally;

typedef struct Tallies {
  Index index;
  ValueTable values;
  PoolId *roots;  // by partition
} Tallies;

static inline Tally *tally_of(const Tallies *tallies, PoolId id) { return value_table_payload(&tallies->values, id); }

static inline bool outranks(const Tallies *tallies, PoolId a, PoolId b) {
  uint32_t a_count = tally_of(tallies, a)->count, b_count = tally_of(tallies, b)->count;
  if (a_count != b_count) return a_count > b_count;
  const Word *a_value = value_table_entry(&tallies->values, a)->value,
             *b_value = value_table_entry(&tallies->values, b)->value;
  return cell_compare(&tallies->index.in.x, a_value, b_value) < 0;
}

// Joins two heaps, either of which may be empty. A root's `next` and `before` are undefined.
static inline PoolId meld(const Tallies *tallies, PoolId a, PoolId b) {
  if (!a || !b) return a | b;
  PoolId root = outranks(tallies, a, b) ? a : b, child = a ^ b ^ root;
  Tally *parent = tally_of(tallies, root), *below = tally_of(tallies, child);
  below->next = parent->first_child;
  below->before = root;
  tally_of(tallies, parent->first_child)->before = child;
  parent->first_child = child;
  return root;
}

// Detaches a non-root node, with its subtree, from its heap.
static void cut(const Tallies *tallies, PoolId id) {
  const Tally *tally = tally_of(tallies, id);
  Tally *before = tally_of(tallies, tally->before);
  *(before->first_child == id ? &before->first_child : &before->next) = tally->next;
  tally_of(tallies, tally->next)->before = tally->before;
}

// Makes one heap of a node's children: first in pairs from left to right, and then the pairs from right to left.
static PoolId meld_children(const Tallies *tallies, Tally *parent) {
  PoolId pairs = 0, root = 0;
  for (PoolId first = parent->first_child, rest = 0; first; first = rest) {
    PoolId second = tally_of(tallies, first)->next;
    rest = second ? tally_of(tallies, second)->next : 0;
    PoolId pair = meld(tallies, first, second);
    tally_of(tallies, pair)->next = pairs;
    pairs = pair;
  }
  for (PoolId rest = 0; pairs; pairs = rest) {
    rest = tally_of(tallies, pairs)->next;
    root = meld(tallies, root, pairs);
  }
  parent->first_child = 0;
  return root;
}

static void reserve(Index *index, Arena *arena, RowRoom room, bool slides) {
  Tallies *tallies = (Tallies *)index;
  value_table_init(&tallies->values, arena, &index->in.x, sizeof(Tally), room.rows);
  tallies->roots = ARENA_ARRAY(arena, PoolId, room.partitions);
}

static __attribute__((flatten)) void add(Index *index, size_t partition, const Word *value, uint64_t number) {
  Tallies *tallies = (Tallies *)index;
  PoolId *root = &tallies->roots[partition], *link = value_table_find(&tallies->values, partition, value), id = *link;
  if (id && id != *root) cut(tallies, id);
  if (!id) *tally_of(tallies, id = value_table_add(&tallies->values, link, partition, value)) = (Tally){0};
  tally_of(tallies, id)->count++;
  if (id != *root) *root = meld(tallies, *root, id);
}

static __attribute__((flatten)) void remove_value(Index *index, size_t partition, const Word *value) {
  Tallies *tallies = (Tallies *)index;
  PoolId *root = &tallies->roots[partition], *link = value_table_find(&tallies->values, partition, value), id = *link;
  assert(id);
  Tally *tally = tally_of(tallies, id);
  if (id != *root) cut(tallies, id);
  *root = meld(tallies, id == *root ? 0 : *root, meld_children(tallies, tally));
  if (--tally->count) {
    *root = meld(tallies, *root, id);
  } else {
    value_table_unlink(&tallies->values, link);
  }
}

// The nodes that are still to be removed are chained through `next`.
static void clear(Index *index, size_t partition) {
  Tallies *tallies = (Tallies *)index;
  PoolId waiting = tallies->roots[partition];
  tally_of(tallies, waiting)->next = tallies->roots[partition] = 0;
  while (waiting) {
    PoolId id = waiting;
    waiting = tally_of(tallies, id)->next;
    for (PoolId child = tally_of(tallies, id)->first_child, next = 0; child; child = next) {
      next = tally_of(tallies, child)->next;
      tally_of(tallies, child)->next = waiting;
      waiting = child;
    }
    value_table_remove(&tallies->values, id);
  }
}

static void prefetch(const Index *index, size_t partition, const Word *coming, const Word *leaving, int round) {
  const Tallies *tallies = (const Tallies *)index;
  __builtin_prefetch(
      tally_of(tallies, round ? tally_of(tallies, tallies->roots[partition])->first_child : tallies->roots[partition]));
  value_table_prefetch(&tallies->values, partition, coming, round);
  if (leaving) value_table_prefetch(&tallies->values, partition, leaving, round);
}

static const IndexKind tallies_index = {sizeof(Tallies),        reserve,        add,
                                        .remove = remove_value, .clear = clear, .prefetch = prefetch};

static bool mode(const Aggregate *aggregate, const Holding *holding, Outcome *outcome, Fault *fault) {
  const Tallies *tallies = (const Tallies *)aggregate->index;
  PoolId root = tallies->roots[holding->rows.partition];
  if (root) {
    aggregate_put_cell(aggregate, outcome, value_table_entry(&tallies->values, root)->value);
  } else {
    aggregate_put_missing(aggregate, outcome);
  }
  return true;
}

const AggregateKind mode_aggregates[] = {{"mode", .index = &tallies_index, .evaluate = mode}, {0}};
