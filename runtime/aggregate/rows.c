// The aggregates that read the window's rows themselves: lag and lead, and custom, which hands them to a function.
#include "aggregate/aggregate.h"

// A walk through the rows that one aggregate sees.
typedef struct Walk {
  const Aggregate *aggregate;
  const Holding *holding;
  RowCursor cursor;
  uint32_t first_age, end_age;  // of the queue's rows that are in the window and have the aggregate's columns
  // For `custom`:
  const Word *edge;
  size_t seen;   // rows in the queue that the aggregate sees
  size_t index;  // the index, among the rows seen, of the row at `age`
  uint32_t age;
} Walk;

static Walk walk_start(const Aggregate *aggregate, const Holding *holding) {
  const Kept *kept = holding->kept;
  size_t hidden = holding->hidden ? kept_queued(kept, holding->rows, holding->hidden) : 0;
  return (Walk){.aggregate = aggregate,
                .holding = holding,
                .cursor = block_queue_cursor(holding->rows.queue),
                .first_age = (uint32_t)max_size(hidden, kept_lacking(kept, holding->rows.partition, &aggregate->in)),
                .end_age = holding->rows.queue->count};
}

static const Word *row_aged(Walk *walk, int64_t age) {
  return block_queue_seek(&walk->holding->kept->pool, walk->holding->rows.queue, &walk->cursor, (uint32_t)age);
}

static bool is_within(const Walk *walk, int64_t age) { return age >= walk->first_age && age < walk->end_age; }

// The age of the row `distance` rows after the row at `age` (before it, if negative), counting only rows that the
// aggregate sees. The result may be outside the walk.
static int64_t age_at_distance(Walk *walk, int64_t age, int64_t distance) {
  const Operands *in = &walk->aggregate->in;
  if (!in->may_skip) return age + distance;
  for (int64_t direction = distance < 0 ? -1 : 1; distance;) {
    age += direction;
    if (!is_within(walk, age)) break;
    if (!operands_skip(in, row_aged(walk, age))) distance -= direction;
  }
  return age;
}

static bool neighbour(const Aggregate *aggregate, const Holding *holding, Outcome *outcome, Fault *fault) {
  Walk walk = walk_start(aggregate, holding);
  int64_t age = age_at_distance(&walk, holding->own_age, aggregate->distance);
  const Word *values = is_within(&walk, age) ? row_aged(&walk, age) : NULL;
  if (values && !field_is_missing(&aggregate->in.x, values) && !operands_skip(&aggregate->in, values)) {
    aggregate_put_cell(aggregate, outcome, values + aggregate->in.x.at);
  } else {
    aggregate_put_missing(aggregate, outcome);
  }
  return true;
}

// Counts the rows that the aggregate sees, and moves the walk to the first of them.
static void count_seen(Walk *walk) {
  const Operands *in = &walk->aggregate->in;
  walk->age = walk->first_age;
  walk->seen = in->may_skip ? 0 : walk->end_age - walk->first_age;
  for (uint32_t age = walk->first_age; in->may_skip && age < walk->end_age; age++) {
    if (!operands_skip(in, row_aged(walk, age)) && walk->seen++ == 0) walk->age = age;
  }
}

static const Word *row_at(void *context, size_t index) {
  Walk *walk = context;
  if (index >= walk->seen) return walk->edge;
  walk->age = (uint32_t)age_at_distance(walk, walk->age, (int64_t)index - (int64_t)walk->index);
  walk->index = index;
  return row_aged(walk, walk->age);
}

// Operand y is the column of row positions. Rows that have that column are exactly those that were kept whole.
static bool custom(const Aggregate *aggregate, const Holding *holding, Outcome *outcome, Fault *fault) {
  Walk walk = walk_start(aggregate, holding);
  walk.edge = aggregate_sees_edge(aggregate, outcome) ? outcome->edge : NULL;
  count_seen(&walk);
  WindowView view = {.count = walk.seen + (walk.edge != NULL),
                     .row = row_at,
                     .context = &walk,
                     .start = holding->start,
                     .stop = holding->stop};
  if (view.count) view.first_index = (Value){VALUE_INTEGER, .integer = row_at(&walk, 0)[aggregate->in.y.at].integer};
  Function *function = aggregate->function;
  Value result;
  return function->call(function, &(Argument){ARGUMENT_WINDOW, .window = &view}, 1, &result, fault) &&
         field_store(&aggregate->output, outcome->row, &result, fault);
}

const AggregateKind row_aggregates[] = {
    {"neighbour", .reads_rows = true, .evaluate = neighbour},
    {"custom", .reads_rows = true, .evaluate = custom},
    {0},
};
