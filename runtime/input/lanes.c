#include "input/lanes.h"

void lanes_init(Lanes *lanes, Arena *arena, size_t capacity, int64_t patience) {
  *lanes = (Lanes){
      .items = ARENA_ARRAY(arena, Lane, capacity), .capacity = capacity, .patience = patience, .ceiling = TIME_MIN};
}

void lanes_begin_round(Lanes *lanes, const Inlet *inlet, const Moment *now) {
  for (; lanes->count < inlet->lane_count; lanes->count++) {
    lanes->items[lanes->count] = (Lane){.reached = TIME_MIN, .heard_at = now->listened};
  }
  for (size_t i = 0; i < lanes->count; i++) lanes->items[i].is_tried = i >= inlet->lane_count;
}

void lanes_update_ceiling(Lanes *lanes, Inlet *inlet, const Moment *now) {
  lanes->ceiling = lanes->count ? TIME_MAX : TIME_MIN;
  for (size_t i = 0; i < lanes->count; i++) {
    const Lane *lane = &lanes->items[i];
    bool is_silent = time_subtract(now->listened, lane->heard_at) >= lanes->patience;
    if (is_silent && i < inlet->lane_count && inlet->is_caught_up(inlet, i)) continue;
    lanes->ceiling = min_i64(lanes->ceiling, lane->reached);
  }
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

void lanes_heard(Lanes *lanes, size_t lane, int64_t newest, const Moment *now) {
  lanes->items[lane].reached = max_i64(lanes->items[lane].reached, newest);
  lanes->items[lane].heard_at = now->listened;
}

void lanes_gave_nothing(Lanes *lanes, Inlet *inlet, size_t lane) {
  lanes->items[lane].is_tried = true;
  if (inlet->is_caught_up(inlet, lane)) return;
  for (size_t i = 0; i < lanes->count; i++) {
    if (lanes->items[i].reached > lanes->items[lane].reached) lanes->items[i].is_tried = true;
  }
}

// Lanes that no longer fit are left out: the inlet then refuses the topic anyway.
void lanes_persist(Lanes *lanes, Archive *archive) {
  if (!archive_enter(archive, "lanes")) return;
  archive_i64(archive, &lanes->ceiling);
  lanes->count = min_size(archive_count(archive, lanes->count, UINT32_MAX), lanes->capacity);
  for (Lane *lane = lanes->items; lane < lanes->items + lanes->count; lane++) {
    archive_i64(archive, &lane->reached);
    archive_i64(archive, &lane->heard_at);
  }
  archive_leave(archive);
}
