// One input: takes each message, or the next part of a file, from its channel for the sources that read it.
#ifndef WEIR_INPUT_FEED_H
#define WEIR_INPUT_FEED_H

#include "channel/channel.h"
#include "input/lanes.h"
#include "input/router.h"

typedef struct Feed {
  Channel *channel;
  Router router;
  size_t burst;  // the most messages taken in one turn
  bool is_static, is_live;
  uint64_t *messages_left;  // NULL if its messages are not counted off
  Lanes lanes;              // unused unless the inlet can have several

  bool needs_bytes, is_at_end;  // of a file
  int64_t starved_since;        // on the steady clock; 0 while bytes come

  bool is_empty;   // the last poll gave nothing
  bool is_halted;  // take no new input, but finish what was taken
  bool has_ended;
} Feed;

// The channel's plan lists its sources.
void feed_init(Feed *feed, Arena *arena, Channel *channel, Step *const *steps);

// Fills the sources' staging areas with what has already arrived. Returns whether there was any.
bool feed_pump(Feed *feed, Moment now);

// The messages that it may still take.
static inline uint64_t feed_allowance(const Feed *feed) {
  return feed->messages_left ? *feed->messages_left : UINT64_MAX;
}

static inline void feed_spend(Feed *feed, uint64_t messages) {
  uint64_t *left = feed->messages_left;
  if (left) *left -= messages < *left ? messages : *left;
}

static inline bool feed_is_midway(const Feed *feed) { return router_is_midway(&feed->router); }

// Tells the sources that the input has ended.
void feed_end(Feed *feed);

// Lets the clock act on a live feed's watermarks.
void feed_tick(Feed *feed, Moment now);

// `steps_wait` if any step holds something that a watermark would release.
void feed_watch(Feed *feed, Watch *watch, Moment now, bool steps_wait);

// The place in the input, with any message that is only half taken. `keeps_channel` if the channel is open at that
// place already.
void feed_persist(Feed *feed, Archive *archive, bool keeps_channel);

#endif
