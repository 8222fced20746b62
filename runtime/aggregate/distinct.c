#include "aggregate/distinct.h"

#include "aggregate/aggregate.h"
#include "aggregate/value_table.h"

// A partition's values form a linked list. In a sliding window, the list is ordered by each value's last row.
typedef struct Sighting {
  PoolId older, newer;
  uint64_t last_number;
} Sighting;

typedef struct Chain {
  PoolId oldest, newest;
  uint32_t count;
} Chain;

typedef struct Distinct {
  Index index;
  ValueTable values;
  Chain *chains;   // by partition
  PoolId cleared;  // the head of a list of cleared partitions' values that are still in the table
  bool slides;
} Distinct;

static inline Sighting *sighting_of(const Distinct *distinct, PoolId id) {
  return value_table_payload(&distinct->values, id);
}

static void reserve(Index *index, Arena *arena, RowRoom room, bool slides) {
  Distinct *distinct = (Distinct *)index;
  uint64_t capacity = index->max_values ? index->max_values : room.rows;
  value_table_init(&distinct->values, arena, &index->in.x, sizeof(Sighting), capacity);
  distinct->chains = ARENA_ARRAY(arena, Chain, room.partitions);
  distinct->slides = slides;
}

static inline void unchain(const Distinct *distinct, Chain *chain, PoolId id) {
  const Sighting *sighting = sighting_of(distinct, id);
  *(sighting->older ? &sighting_of(distinct, sighting->older)->newer : &chain->oldest) = sighting->newer;
  *(sighting->newer ? &sighting_of(distinct, sighting->newer)->older : &chain->newest) = sighting->older;
  chain->count--;
}

// Removes the values of cleared partitions. Removing one value costs two cache misses, so this is deferred: most
// windows end for all keys at once, and the whole table can then be wiped instead.
__attribute__((noinline)) static void remove_cleared(Distinct *distinct) {
  if (distinct->index.value_count == 0 && value_table_is_quick_to_wipe(&distinct->values)) {
    value_table_wipe(&distinct->values);
    distinct->cleared = 0;
  }
  while (distinct->cleared) {
    PoolId id = distinct->cleared;
    distinct->cleared = sighting_of(distinct, id)->newer;
    value_table_remove(&distinct->values, id);
  }
}

static inline PoolId *find(Distinct *distinct, size_t partition, const Word *value) {
  if (__builtin_expect(distinct->cleared, 0)) remove_cleared(distinct);
  return value_table_find(&distinct->values, partition, value);
}

static __attribute__((flatten)) void add(Index *index, size_t partition, const Word *value, uint64_t number) {
  Distinct *distinct = (Distinct *)index;
  Chain *chain = &distinct->chains[partition];
  PoolId *link = find(distinct, partition, value), id = *link;
  if (id && !distinct->slides) return;
  if (id) {
    unchain(distinct, chain, id);
  } else {
    id = value_table_add(&distinct->values, link, partition, value);
    index->value_count++;
  }
  *sighting_of(distinct, id) = (Sighting){chain->newest, 0, number};
  *(chain->count++ ? &sighting_of(distinct, chain->newest)->newer : &chain->oldest) = id;
  chain->newest = id;
}

static inline bool is_before(const Distinct *distinct, PoolId id, uint64_t number) {
  return id && sighting_of(distinct, id)->last_number < number;
}

static void forget_before(Index *index, size_t partition, uint64_t number) {
  Distinct *distinct = (Distinct *)index;
  Chain *chain = &distinct->chains[partition];
  for (PoolId id = 0; is_before(distinct, id = chain->oldest, number);) {
    unchain(distinct, chain, id);
    value_table_remove(&distinct->values, id);
    index->value_count--;
  }
}

static void clear(Index *index, size_t partition) {
  Distinct *distinct = (Distinct *)index;
  Chain *chain = &distinct->chains[partition];
  if (!chain->count) return;
  sighting_of(distinct, chain->newest)->newer = distinct->cleared;
  distinct->cleared = chain->oldest;
  index->value_count -= chain->count;
  *chain = (Chain){0};
}

static bool has_room(Index *index, size_t partition, const Word *value, uint64_t number) {
  Distinct *distinct = (Distinct *)index;
  if (index->value_count < distinct->values.entries.capacity) return true;
  return partition != SIZE_MAX &&
         (*find(distinct, partition, value) || is_before(distinct, distinct->chains[partition].oldest, number));
}

static void prefetch(const Index *index, size_t partition, const Word *coming, const Word *leaving, int round) {
  const Distinct *distinct = (const Distinct *)index;
  const Chain *chain = &distinct->chains[partition];
  value_table_prefetch(&distinct->values, partition, coming, round);
  __builtin_prefetch(sighting_of(distinct, chain->newest));
  if (!leaving) return;
  value_table_prefetch(&distinct->values, partition, leaving, round);
  __builtin_prefetch(sighting_of(distinct, round ? sighting_of(distinct, chain->oldest)->newer : chain->oldest));
}

static const IndexKind distinct_index = {
    sizeof(Distinct),    reserve, add, .forget_before = forget_before, .clear = clear, .has_room = has_room,
    .prefetch = prefetch};

size_t distinct_count(const Index *index, size_t partition) {
  assert(index->kind == &distinct_index);
  return ((const Distinct *)index)->chains[partition].count;
}

void distinct_visit(const Index *index, size_t partition,
                    void (*visit)(void *context, const Word *value, uint64_t last_number), void *context) {
  const Distinct *distinct = (const Distinct *)index;
  for (PoolId id = distinct->chains[partition].oldest; id; id = sighting_of(distinct, id)->newer) {
    visit(context, value_table_entry(&distinct->values, id)->value, sighting_of(distinct, id)->last_number);
  }
}

static bool count_distinct(const Aggregate *aggregate, const Holding *holding, Outcome *outcome, Fault *fault) {
  const Distinct *distinct = (const Distinct *)aggregate->index;
  const Chain *chain = &distinct->chains[holding->rows.partition];
  uint64_t count = chain->count;
  if (holding->hidden) {
    uint64_t first = holding->kept->numbers[holding->rows.partition].first + holding->hidden;
    for (PoolId id = chain->oldest; is_before(distinct, id, first); id = sighting_of(distinct, id)->newer) count--;
  }
  aggregate_put_word(aggregate, outcome, (Word){.bits = count});
  return true;
}

const AggregateKind distinct_aggregates[] = {{"count_distinct", .index = &distinct_index, .evaluate = count_distinct},
                                             {0}};
