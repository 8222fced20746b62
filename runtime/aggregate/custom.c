// custom: a script's function over the window's rows.
#include "aggregate/aggregate.h"

// The entry that was read last, from which its neighbours are one link away.
typedef struct Cursor {
  const Holding *holding;
  const KeptQueue *queue;
  size_t index;
  PoolId id;
} Cursor;

// Walks from the nearest of the cursor and the two ends.
static const Word *row_at(void *context, size_t index) {
  Cursor *cursor = context;
  const Kept *kept = cursor->holding->kept;
  const KeptQueue *queue = cursor->queue;
  if (index >= queue->count) return cursor->holding->edge;
  if (index < cursor->index / 2) {
    *cursor = (Cursor){cursor->holding, queue, 0, queue->oldest};
  } else if (index > cursor->index + (queue->count - cursor->index) / 2) {
    *cursor = (Cursor){cursor->holding, queue, queue->count - 1, queue->newest};
  }
  for (; cursor->index < index; cursor->index++) cursor->id = kept_entry(kept, cursor->id)->newer;
  for (; cursor->index > index; cursor->index--) cursor->id = kept_entry(kept, cursor->id)->older;
  return kept_row(kept, cursor->id);
}

static bool custom(const Aggregate *aggregate, const Holding *holding, Outcome *outcome, Fault *fault) {
  const KeptQueue *queue = &holding->kept->queues[holding->partition];
  Cursor cursor = {holding, queue, 0, queue->oldest};
  WindowView view = {.count = queue->count + (aggregate->is_inclusive && holding->edge),
                     .row = row_at,
                     .context = &cursor,
                     .start = holding->start,
                     .stop = holding->stop};
  if (view.count) {
    uint64_t position = queue->count ? kept_position(holding->kept, queue->oldest)->bits : holding->edge_position;
    view.first_index = (Value){VALUE_INTEGER, .integer = (int64_t)position};
  }
  Function *function = aggregate->function;
  Value result;
  return function->call(function, &(Argument){ARGUMENT_WINDOW, .window = &view}, 1, &result, fault) &&
         field_store(&aggregate->output, outcome->row, &result, fault);
}

const AggregateKind custom_aggregates[] = {{"custom", .evaluate = custom}, {0}};
