// One input: takes each message, or the next part of a file, from its channel for the sources that read it.
#ifndef WEIR_INPUT_FEED_H
#define WEIR_INPUT_FEED_H

#include "channel/channel.h"
#include "input/lanes.h"
#include "input/router.h"

// What follows the bytes of a stream that have been read.
typedef enum Sequel {
  SEQUEL_MORE,
  SEQUEL_BREAK,      // a new file
  SEQUEL_MAYBE_END,  // the end of a file that may yet grow, so a last line with no line end may be half written
  SEQUEL_END,
} Sequel;

typedef struct Feed {
  Channel *channel;
  Router router;
  size_t burst;  // the most messages taken in one turn
  bool is_static, is_live;
  uint64_t *messages_left;  // the run's remaining limit on messages; NULL if none applies to this feed
  Lanes lanes;              // unused unless the inlet can have several
  uint64_t lost_seen;       // of the messages that the inlet knows to be lost, those that have been counted

  bool needs_bytes;  // a stream's decoder needs more bytes before it can go on
  Sequel sequel;

  bool is_empty;     // the last poll found the input empty
  bool is_deferred;  // the last poll found more for a later turn
  bool is_halted;    // take no new input, but finish what was taken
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

// Whether the input is a pipe, or a file that is longer than what has been read of it.
bool feed_may_have_more(const Feed *feed);

// Undoes `feed_end` if the input is a pipe and its sources have not closed yet. Returns whether it did.
bool feed_reopen_pipe(Feed *feed);

// Decodes the rest of a file as its last record. Until this is called, a checkpoint leaves those bytes unread.
void feed_accept_end(Feed *feed);

Contact feed_contact(const Feed *feed);

// Whether all that has come has been decoded, so that the time which passes is silence.
static inline bool feed_is_silent(const Feed *feed) {
  return feed->is_empty && !feed->has_ended && !feed_is_midway(feed);
}

// What to sleep on until more input comes.
void feed_watch(Feed *feed, Watch *watch);

// The place in the input, with any message that is only half taken. `keeps_channel` if the channel is open at that
// place already.
void feed_persist(Feed *feed, Archive *archive, bool keeps_channel);

// Loads what `feed_persist` saved of a file that had another name. If the input is that very file, it goes on in it.
// Otherwise it first decodes that file's last line, if the checkpoint was from before it. Returns false on damage.
bool feed_follow_on(Feed *feed, Archive saved);

#endif
