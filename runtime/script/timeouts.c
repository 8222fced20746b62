#include "script/timeouts.h"

void timeouts_init(Timeouts *timeouts, Arena *arena, size_t function_count) {
  timeouts->call_counts = ARENA_ARRAY(arena, uint64_t, function_count);
  timeouts->function_count = function_count;
}

void timeouts_begin_turn(Timeouts *timeouts, const TimedOutCall *recorded, size_t recorded_count) {
  for (size_t i = 0; i < timeouts->function_count; i++) timeouts->call_counts[i] = 0;
  timeouts->recorded = recorded;
  timeouts->recorded_count = recorded_count;
}

bool timeouts_replay(const Timeouts *timeouts, uint32_t function, uint64_t number, Fault *fault) {
  for (size_t i = 0; i < timeouts->recorded_count; i++) {
    const TimedOutCall *call = &timeouts->recorded[i];
    if (call->function != function || call->number != number) continue;
    fault_set(fault, REASON_ERROR, "%.*s", (int)call->detail.size, call->detail.data);
    return true;
  }
  return false;
}

void timeouts_report(const Timeouts *timeouts, uint32_t function, uint64_t number, const Fault *fault) {
  if (timeouts->hook)
    timeouts->hook(timeouts->hook_context, &(TimedOutCall){function, number, bytes_of(fault->detail)});
}
