// Ready-made hooks for steps whose only time-dependent work is their keys' deadlines and expiry.
#include "step/keys.h"

void keys_advance(Step *step, size_t port, int64_t watermark) {
  keys_expire(step->keys, watermark);
  step_advance(step, watermark);
}

void keys_reach_newest(Step *step, size_t port) { keys_expire(step->keys, time_add(step_newest(step), 1)); }
