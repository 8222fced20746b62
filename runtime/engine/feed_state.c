// What a feed saves: its place in the input, and any message that is only half taken.
#include <stdlib.h>

#include "engine/feed.h"

typedef struct SavedMessage {
  Bytes frames[MESSAGE_MAX_FRAMES];
  char bytes[];
} SavedMessage;

static void load_frames(Feed *feed, size_t count, Archive *archive) {
  feed->saved = malloc(sizeof(SavedMessage) + archive->end - archive->at);
  if (!archive_require(archive, feed->saved)) return;
  feed->message = (Message){.frames = feed->saved->frames, .frame_count = count};
  Buffer copies = {.data = feed->saved->bytes, .capacity = archive->end - archive->at};
  for (Bytes *frame = feed->saved->frames; frame < feed->saved->frames + count; frame++) {
    *frame = (Bytes){0};
    archive_bytes(archive, frame);
    buffer_append(&copies, *frame);
    frame->data = copies.data + copies.size - frame->size;
  }
}

// A decoder cannot be saved in the middle of a message. So the message is saved whole, and decoded again from its
// start.
static void persist_message(Feed *feed, Archive *archive) {
  size_t count = archive_count(archive, feed_is_midway(feed) ? feed->message.frame_count : 0, MESSAGE_MAX_FRAMES);
  if (count == 0) return;
  feed->next_reader = min_size(archive_count(archive, feed->next_reader, SIZE_MAX), feed->reader_count - 1);
  Source *source = feed->readers[feed->next_reader].source;
  uint64_t taken = feed->is_decoding ? *source->received - feed->received_before : source->repeats;
  archive_u64(archive, &taken);
  archive_i64(archive, &feed->received_at.wall);
  archive_i64(archive, &feed->received_at.arrival);
  if (archive->loading) {
    source->repeats = taken;
    feed->is_claimed = true;
    load_frames(feed, count, archive);
  }
  for (size_t i = 0; !archive->loading && i < count; i++)
    archive_bytes(archive, &(Bytes){feed->message.frames[i].data, feed->message.frames[i].size});
}

void feed_close(Feed *feed) {
  free(feed->saved);
  feed->saved = NULL;
}

void feed_persist(Feed *feed, Archive *archive, bool keeps_channel) {
  Channel *channel = feed->channel;
  persist_message(feed, archive);
  for (size_t i = 0; channel->is_file && i < feed->reader_count; i++) {
    Decoder *decoder = feed->readers[i].source->decoder;
    if (decoder->persist) decoder->persist(decoder, archive);
  }
  if (keeps_channel) {
    feed->needs_bytes = channel->consumed == channel->bytes.size;
  } else if (channel->inlet && channel->inlet->persist) {
    channel->inlet->persist(channel->inlet, archive, channel->bytes.size - channel->consumed);
  }
}
