#include "aggregate/summary_queue.h"

void summary_queues_init(SummaryQueues *queues, Summaries *summaries, Arena *arena, uint64_t count, size_t capacity) {
  *queues = (SummaryQueues){.summaries = summaries,
                            .items = summaries_take(summaries, arena, count * capacity),
                            .backs = summaries_take(summaries, arena, capacity ? count : 0),
                            .capacity = (uint32_t)capacity};
}

void summary_queue_flip(const SummaryQueues *queues, size_t number, SummaryQueue *queue) {
  const Word *newer = queues->summaries->empty;
  for (uint32_t age = queue->count - 1; age > 0; age--) {
    Word *item = summary_queue_item(queues, number, queue, age);
    summaries_merge(queues->summaries, item, item, newer);
    newer = item;
  }
  queue->front_count = queue->count;
}

void summary_queue_total(const SummaryQueues *queues, size_t number, const SummaryQueue *queue, uint32_t skipped,
                         Word *total) {
  Summaries *summaries = queues->summaries;
  if (skipped <= queue->front_count) {
    bool has_front = skipped < queue->front_count;
    const Word *front = has_front ? summary_queue_item(queues, number, queue, skipped) : summaries->empty;
    summaries_merge(summaries, total, front, summary_queue_back(queues, number, queue));
    return;
  }
  summaries_copy(summaries, total, summaries->empty);
  for (uint32_t age = skipped; age < queue->count; age++) {
    summaries_merge(summaries, total, total, summary_queue_item(queues, number, queue, age));
  }
}
