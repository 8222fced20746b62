#include "input/listeners.h"

#include "input/retime.h"

// NULL for any other kind of step.
static Sorter *sorter_of(const Step *step) {
  if (step->kind == &source_step) return &((Source *)step)->sorter;
  return step->kind == &retime_step ? &((Retime *)step)->sorter : NULL;
}

static Listener listener_for(Step *step, Arena *arena, Step *const *steps, Feed *feeds) {
  const Plan *origins = plan_get(step->plan, "origins");
  Listener listener = {.sorter = sorter_of(step),
                       .feeds = ARENA_ARRAY(arena, Feed *, origins->count),
                       .partners = plan_get(step->plan, "partners")};
  for (size_t i = 0; i < origins->count; i++) {
    const Step *origin = steps[origins->items[i].integer - 1];
    if (origin->kind != &source_step) continue;
    listener.feeds[listener.feed_count++] = &feeds[((const Source *)origin)->channel_index];
  }
  return listener;
}

void listeners_init(Listeners *listeners, Arena *arena, Step *const *steps, size_t step_count, Feed *feeds) {
  *listeners = (Listeners){.steps = steps, .items = ARENA_ARRAY(arena, Listener, step_count)};
  for (size_t i = 0; i < step_count; i++) {
    if (!sorter_of(steps[i]) || plan_flag(steps[i]->plan, "is_static")) continue;
    listeners->items[listeners->count++] = listener_for(steps[i], arena, steps, feeds);
  }
}

static Step *step_of(const Listener *listener) { return listener->sorter->intake.step; }

// A listener is cut off if any of its feeds is.
static Link link_of(const Listener *listener) {
  Link link = {0};
  for (size_t i = 0; i < listener->feed_count; i++) {
    Contact contact = feed_contact(listener->feeds[i]);
    link.is_cut_off |= contact.is_cut_off;
    link.reconnections += contact.connections ? contact.connections - 1 : 0;
  }
  return link;
}

void listeners_attend(const Listeners *listeners, const Moment *now) {
  for (const Listener *listener = listeners->items; listener < listeners->items + listeners->count; listener++) {
    if (!step_of(listener)->ended) sorter_attend(listener->sorter, now, link_of(listener));
  }
}

// Under the host program's manual clock, only arrival time moves without rows.
static bool is_silent(const Listener *listener) {
  const Step *step = step_of(listener);
  bool is_open = listener->feed_count == 0;
  for (size_t i = 0; i < listener->feed_count; i++) {
    if (!feed_is_silent(listener->feeds[i]) && !listener->feeds[i]->has_ended) return false;
    is_open |= !listener->feeds[i]->has_ended;
  }
  bool has_clock = !context_of(step)->around->clock.is_manual || listener->sorter->timing == TIMING_ARRIVAL;
  return is_open && has_clock && !step->ended;
}

// A listener that has never had a row takes the start of its idle time from the first partner that has a time.
static void borrow_start(const Listeners *listeners, const Listener *listener) {
  for (size_t i = 0; i < listener->partners->count && sorter_lacks_start(listener->sorter); i++) {
    sorter_borrow_start(listener->sorter, sorter_of(listeners->steps[listener->partners->items[i].integer - 1]));
  }
}

void listeners_tick(const Listeners *listeners) {
  for (const Listener *listener = listeners->items; listener < listeners->items + listeners->count; listener++) {
    if (!is_silent(listener)) continue;
    borrow_start(listeners, listener);
    sorter_hear_nothing(listener->sorter);
    if (step_of(listener)->kind == &retime_step) sorter_emit_all(listener->sorter, SUPPLY_OPEN);
  }
}

int64_t listeners_patience(const Listeners *listeners, bool steps_wait) {
  int64_t patience = TIME_MAX;
  for (const Listener *listener = listeners->items; listener < listeners->items + listeners->count; listener++) {
    if (is_silent(listener)) patience = min_i64(patience, sorter_patience(listener->sorter, steps_wait));
  }
  return patience;
}

static int64_t newest_at(const Step *step) {
  const Sorter *sorter = sorter_of(step);
  if (!sorter) return step->input_count ? newest_above(step) : step->watermark;
  if (sorter->timing == TIMING_NONE && plan_flag(step->plan, "is_static")) return TIME_MIN;
  return max_i64(step->watermark, sorter->clock.watermark.newest);
}

int64_t newest_above(const Step *step) {
  int64_t newest = TIME_MIN;
  for (size_t port = 0; port < step->input_count; port++) newest = max_i64(newest, newest_at(step->inputs[port].from));
  return newest;
}
