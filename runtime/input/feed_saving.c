// A feed's place in its input, in a checkpoint.
#include "input/feed.h"

// Whether the undecoded bytes are the last line of the file that an earlier run read; see `feed_follow_on`.
static bool is_in_earlier_file(const Feed *feed) { return feed->sequel == SEQUEL_BREAK && !feed->is_live; }

static Bytes undecoded(const Channel *channel) {
  return (Bytes){channel->bytes.data + channel->consumed, channel->bytes.size - channel->consumed};
}

// The bytes that were read ahead are still there after a reload, or if the journal has put them back. Otherwise they
// are read again, and so is whatever followed them.
static void persist_stream(Feed *feed, Archive *archive, bool has_bytes) {
  const Channel *channel = feed->channel;
  bool needs_bytes = archive->loading ? channel->consumed == channel->bytes.size : feed->needs_bytes;
  Sequel sequel = feed->sequel;
  if (archive_enter(archive, "stream")) {
    archive_bool(archive, &needs_bytes);
    sequel = (Sequel)archive_count(archive, sequel, SEQUEL_END);
    archive_leave(archive);
  }
  if (!archive->loading || !has_bytes) return;
  feed->needs_bytes = needs_bytes;
  feed->sequel = sequel == SEQUEL_MAYBE_END ? SEQUEL_MORE : sequel;
}

static void persist_bytes(Channel *channel, Archive *archive) {
  Bytes rest = undecoded(channel);
  archive_buffer(archive, archive->loading ? &channel->bytes : &(Buffer){.data = (char *)rest.data, .size = rest.size});
}

// The undecoded bytes are saved where the inlet cannot give them again: a gatherer has read past them, or they are from
// another file. They are loaded even if an edit has removed the gatherer.
static void persist_undecoded(Feed *feed, Archive *archive) {
  Channel *channel = feed->channel;
  uint64_t has_read_ahead = channel->gatherer && !channel->gatherer->is_direct;
  archive_named_u64(archive, "read_ahead", &has_read_ahead);
  bool are_saved = has_read_ahead
                       ? archive_enter(archive, "unread")
                       : (archive->loading || is_in_earlier_file(feed)) && archive_enter(archive, "earlier_file");
  if (!are_saved) return;
  persist_bytes(channel, archive);
  archive_leave(archive);
}

static void persist_decoders(Feed *feed, Archive *archive) {
  router_persist(&feed->router, archive);
  for (size_t i = 0; feed->channel->is_stream && i < feed->router.route_count; i++) {
    Decoder *decoder = feed->router.routes[i].source->decoder;
    if (decoder->persist) decoder->persist(decoder, archive);
  }
}

// What `feed_follow_on` needs.
static void save_for_next_file(Feed *feed, Archive *archive) {
  Inlet *inlet = channel_real_inlet(feed->channel);
  if (!inlet || !inlet->persist_identity) return;
  archive_enter(archive, "identity");
  inlet->persist_identity(inlet, archive);
  archive_leave(archive);
  if (feed->sequel != SEQUEL_MAYBE_END || !undecoded(feed->channel).size) return;
  archive_enter(archive, "last_line");
  persist_bytes(feed->channel, archive);
  archive_leave(archive);
}

void feed_persist(Feed *feed, Archive *archive, bool keeps_channel) {
  Channel *channel = feed->channel;
  persist_decoders(feed, archive);
  archive_named_u64(archive, "lost", &feed->lost_seen);
  if (feed->lanes.items) lanes_persist(&feed->lanes, archive);
  if (!keeps_channel && channel->inlet && channel->inlet->persist) {
    channel->inlet->persist(channel->inlet, archive, is_in_earlier_file(feed) ? 0 : undecoded(channel).size);
  }
  if (!channel->is_stream) return;
  if (!keeps_channel && channel->inlet) persist_undecoded(feed, archive);
  if (!archive->loading) save_for_next_file(feed, archive);
  persist_stream(feed, archive, keeps_channel || channel->bytes.size > 0);
}

static bool is_same_file(Feed *feed, Archive saved) {
  Inlet *inlet = channel_real_inlet(feed->channel);
  return inlet && inlet->persist_identity && archive_enter(&saved, "identity") &&
         inlet->persist_identity(inlet, &saved);
}

bool feed_follow_on(Feed *feed, Archive saved) {
  if (is_same_file(feed, saved)) {
    feed_persist(feed, &saved, false);
    return !saved.failed;
  }
  Archive line = saved;
  if (!archive_enter(&line, "last_line")) return true;
  persist_decoders(feed, &saved);
  persist_bytes(feed->channel, &line);
  feed->sequel = SEQUEL_BREAK;
  feed->needs_bytes = false;
  return !saved.failed && !line.failed;
}
