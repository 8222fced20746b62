#include "input/lanes.h"

void lanes_init(Lanes *lanes, Arena *arena, size_t max_lanes, int64_t patience) {
  *lanes = (Lanes){.items = ARENA_ARRAY(arena, Lane, max_lanes), .patience = patience};
}

void lanes_begin_round(Lanes *lanes, const Inlet *inlet, Moment now) {
  for (; lanes->count < inlet->lane_count; lanes->count++) {
    lanes->items[lanes->count] = (Lane){.reached = TIME_MIN, .heard_at = now.steady};
  }
  for (size_t i = 0; i < lanes->count; i++) lanes->items[i].is_tried = false;
}

static bool is_behind(const Lane *a, const Lane *b) {
  return a->reached != b->reached ? a->reached < b->reached : a->heard_at < b->heard_at;
}

bool lanes_choose(Lanes *lanes, size_t *lane) {
  const Lane *chosen = NULL;
  for (const Lane *item = lanes->items; item < lanes->items + lanes->count; item++) {
    if (!item->is_tried && (!chosen || is_behind(item, chosen))) chosen = item;
  }
  if (chosen) *lane = (size_t)(chosen - lanes->items);
  return chosen;
}

void lanes_heard(Lanes *lanes, size_t lane, int64_t newest, Moment now) {
  lanes->items[lane].reached = max_i64(lanes->items[lane].reached, newest);
  lanes->items[lane].heard_at = now.steady;
}

void lanes_gave_nothing(Lanes *lanes, Inlet *inlet, size_t lane, Moment now) {
  lanes->items[lane].is_tried = true;
  if (inlet->is_caught_up(inlet, lane)) return;
  for (size_t i = 0; i < lanes->count; i++) {
    if (lanes->items[i].reached > lanes->items[lane].reached) lanes->items[i].is_tried = true;
  }
}

int64_t lanes_ceiling(const Lanes *lanes, Inlet *inlet, Moment now) {
  int64_t ceiling = lanes->count ? TIME_MAX : TIME_MIN;
  for (size_t i = 0; i < lanes->count; i++) {
    bool is_quiet = now.steady - lanes->items[i].heard_at >= lanes->patience && inlet->is_caught_up(inlet, i);
    if (!is_quiet) ceiling = min_i64(ceiling, lanes->items[i].reached);
  }
  return ceiling;
}
