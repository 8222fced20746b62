// One input, and the sources that read it: hands each message, or the next part of a file, to their decoders.
#ifndef WEIR_ENGINE_FEED_H
#define WEIR_ENGINE_FEED_H

#include "engine/channel.h"
#include "engine/lanes.h"
#include "engine/source.h"

// How one source finds its topic and payload in a message.
typedef struct Reader {
  Source *source;
  const Plan *topics;  // prefixes; none takes all
  size_t frame;        // from 1; 0 is the last
  Bytes separator;
} Reader;

static inline bool reader_takes_topic(const Reader *reader, Bytes topic) {
  for (size_t i = 0; i < reader->topics->count; i++) {
    if (bytes_start_with(topic, reader->topics->items[i].text)) return true;
  }
  return reader->topics->count == 0;
}

typedef struct Feed {
  Channel *channel;
  Reader *readers;
  size_t reader_count;
  size_t burst;  // the most messages taken in one turn
  bool is_static, is_recorded, is_live;
  uint64_t *messages_left;  // NULL if its messages are not counted off
  Source *plain_source;     // its only one, if that reads each message's last frame and has a short way to decode it
  Lanes lanes;              // unused unless the inlet can have several

  Message message;
  Bytes offered[2];  // its frames, if the host gave it
  Moment received_at;
  size_t next_reader;  // of that message; `reader_count` when it is done with
  bool is_decoding, is_claimed;
  Input input;
  uint64_t received_before;    // by the reader that is decoding it
  struct SavedMessage *saved;  // holds a half-taken message that came with saved state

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

// A message that gives one row to one source is never left half taken, and so needs none of that bookkeeping.
// `topic` is NULL if it has only one frame. After false, it must go the long way.
static inline __attribute__((always_inline)) bool feed_take_lone_record(Feed *feed, const Bytes *topic, Bytes payload,
                                                                        const Moment *now) {
  Source *source = feed->plain_source;
  if (!source || !source_room(source) || !reader_takes_topic(feed->readers, topic ? *topic : payload)) return false;
  feed->input.topic = topic ? *topic : bytes_of("");
  feed->input.arrival = now->arrival;
  return source_decode_one(source, payload, &feed->input, source_clock(source, now));
}

// The long way for a message of the host program's. It is borrowed until `feed_is_midway` turns false.
void feed_offer(Feed *feed, const Bytes *topic, Bytes payload, const Moment *now);

static inline bool feed_is_midway(const Feed *feed) { return feed->next_reader < feed->reader_count; }

// Tells the sources that the input has ended.
void feed_end(Feed *feed);

// Lets the clock act on a live feed's watermarks.
void feed_tick(Feed *feed, Moment now);

// `steps_wait` if any step holds something that a watermark would release.
void feed_watch(Feed *feed, Watch *watch, Moment now, bool steps_wait);

void feed_close(Feed *feed);

// The place in the input, with any message that is only half taken. `keeps_channel` if the channel is open at that
// place already.
void feed_persist(Feed *feed, Archive *archive, bool keeps_channel);

#endif
