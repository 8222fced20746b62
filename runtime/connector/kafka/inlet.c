// Reads the partitions of a Kafka topic, each as a lane with a queue of its own.
//
// It joins no consumer group and commits nothing: the offsets belong to the checkpoint, beside the state that they
// produced. A lane starts on its first `receive`, after `persist` has loaded its offset.
#include <inttypes.h>

#include "connector/catalog.h"
#include "connector/kafka/ends.h"
#include "connector/support.h"

enum {
  BATCH_MESSAGES = 64,  // each call into the library takes a lock, and looks at the clock
  // A lane that has given less than this without a pause cannot have had a full queue, under any sensible bound.
  FULL_QUEUE_MESSAGES = 100,
  FULL_QUEUE_BYTES = 64 * 1024,
};

typedef struct KafkaLane {
  int32_t partition;
  int64_t offset;                    // of the next message, or where to start if none has been seen
  bool has_met_end;                  // librdkafka has reported the partition's end since the last message
  bool is_out_of_range;              // the broker does not have `offset`, and the lane has stopped
  bool is_wanted;                    // it has given nothing since the loop last slept
  rd_kafka_queue_t *queue;           // NULL until it starts
  uint64_t run_messages, run_bytes;  // given since it last gave nothing
  size_t at, count;
  rd_kafka_message_t *batch[BATCH_MESSAGES];  // those before `at` have been given
} KafkaLane;

// The place after a message.
typedef struct Place {
  int64_t partition, offset;
} Place;

typedef struct KafkaInlet {
  Inlet inlet;
  KafkaClient client;
  bool reads_all;
  bool has_grown;                 // `lane_count` has risen since the loop last slept
  atomic_size_t partition_count;  // the topic's; 0 until it is known
  atomic_bool was_missing;        // the topic did not exist at first
  bool has_seen_topic;
  KafkaLane *lanes;
  Ends ends;  // by lane
  Bytes frames[2];
  Place mark;
  int64_t quiet_until;  // on the steady clock: no further warning of failed fetches before then
} KafkaInlet;

static void note_partitions(KafkaClient *client, size_t count) {
  KafkaInlet *self = client->owner;
  int32_t last = self->lanes[self->inlet.max_lanes - 1].partition;
  if (count == 0) {
    atomic_store(&self->was_missing, true);
  } else if (self->reads_all && count > self->inlet.max_lanes) {
    inbox_fail(&client->inbox, "Kafka topic %s has %zu partitions; raise `max_partitions`, or list `partitions`",
               client->topic_name, count);
  } else if (!self->reads_all && (size_t)last >= count) {
    inbox_fail(&client->inbox, "Kafka topic %s has no partition %" PRId32 ": it has 0 to %zu", client->topic_name, last,
               count - 1);
  } else if (atomic_exchange(&self->partition_count, count) != count) {
    inbox_post(&client->inbox, NEWS_ANY);
  }
}

static int64_t tend_ends(KafkaClient *client) {
  KafkaInlet *self = client->owner;
  size_t count = atomic_load(&self->partition_count);
  return ends_tend(&self->ends, count && !self->reads_all ? self->inlet.max_lanes : count, client);
}

static Receipt run_dry(KafkaInlet *self, KafkaLane *lane) {
  if (!lane->has_met_end && (lane->run_messages >= FULL_QUEUE_MESSAGES || lane->run_bytes >= FULL_QUEUE_BYTES)) {
    atomic_store(&self->ends.items[lane - self->lanes].needs_prod, true);
    kafka_client_wake(&self->client);
  }
  lane->run_messages = lane->run_bytes = 0;
  return RECEIPT_NOTHING;
}

static bool open_client(Inlet *inlet, Fault *fault) {
  KafkaInlet *self = (KafkaInlet *)inlet;
  inlet->lane_count = self->reads_all ? 1 : inlet->max_lanes;
  return kafka_client_open(&self->client, fault);
}

// Called when a queue stops being empty.
static void wake_loop(rd_kafka_t *handle, void *inbox) { inbox_nudge(inbox); }

static bool start_lane(KafkaInlet *self, KafkaLane *lane, Fault *fault) {
  KafkaClient *client = &self->client;
  const Kafka *kafka = &client->kafka;
  lane->queue = kafka->queue_new(client->handle);
  kafka->queue_cb_event_enable(lane->queue, wake_loop, &client->inbox);
  return kafka->consume_start_queue(client->topic, lane->partition, lane->offset, lane->queue) == 0 ||
         fault_set(fault, REASON_ERROR, "cannot read Kafka topic %s: %s", client->topic_name,
                   kafka->err2str(kafka->last_error()));
}

static void release_batch(KafkaInlet *self, KafkaLane *lane) {
  for (size_t i = 0; i < lane->count; i++) self->client.kafka.message_destroy(lane->batch[i]);
  lane->at = lane->count = 0;
}

static void stop_lane(KafkaInlet *self, KafkaLane *lane) {
  release_batch(self, lane);
  self->client.kafka.queue_cb_event_enable(lane->queue, NULL, NULL);
  self->client.kafka.consume_stop(self->client.topic, lane->partition);
  self->client.kafka.queue_destroy(lane->queue);
  lane->queue = NULL;
}

// `start = "latest"` skips only what was written before weir first looked. A partition that comes later is read whole.
static void start_new_lanes_at_beginning(KafkaInlet *self, size_t first_new) {
  for (KafkaLane *lane = self->lanes + first_new; lane < self->lanes + self->inlet.max_lanes; lane++) {
    if (lane->offset == RD_KAFKA_OFFSET_END) lane->offset = RD_KAFKA_OFFSET_BEGINNING;
  }
}

// An offset before the partition's start means that its messages were deleted unread, and the rest are still wanted. An
// offset past its end means that the partition is a different log, and reading it from the start could count every row
// twice.
static bool return_to_range(KafkaInlet *self, KafkaLane *lane, Fault *fault) {
  size_t index = (size_t)(lane - self->lanes);
  if (!ends_are_known(&self->ends, index)) return true;
  int64_t end = atomic_load(&self->ends.items[index].offset);
  if (lane->offset > end) {
    return fault_set(fault, REASON_ERROR,
                     "partition %" PRId32 " of Kafka topic %s ends at offset %" PRId64 ", but was read up to %" PRId64
                     ", so it has been cut short or made anew; move the saved state away, or set the property "
                     "auto.offset.reset to \"earliest\" or \"latest\" to go on from there",
                     lane->partition, self->client.topic_name, end, lane->offset);
  }
  console_say(self->client.setup.console,
              "partition %" PRId32 " of Kafka topic %s no longer has the messages from offset %" PRId64
              ", which were never read; going on with the oldest that it has",
              lane->partition, self->client.topic_name, lane->offset);
  stop_lane(self, lane);
  lane->offset = RD_KAFKA_OFFSET_BEGINNING;
  lane->is_out_of_range = false;
  return true;
}

static bool next_batch(KafkaInlet *self, KafkaLane *lane, Fault *fault) {
  release_batch(self, lane);
  if (!inbox_check(&self->client.inbox, self->client.setup.console, fault)) return false;
  size_t partition_count = atomic_load(&self->partition_count);
  if (partition_count == 0) return true;
  if (!self->has_seen_topic) {
    size_t existing = self->reads_all ? partition_count : self->inlet.max_lanes;
    start_new_lanes_at_beginning(self, atomic_load(&self->was_missing) ? 0 : existing);
    self->has_seen_topic = true;
  }
  if (self->reads_all && partition_count > self->inlet.lane_count) {
    // No message comes before the caller has seen the new lanes, which may hold older ones.
    self->inlet.lane_count = partition_count;
    self->has_grown = true;
    return true;
  }
  if (lane->is_out_of_range && !return_to_range(self, lane, fault)) return false;
  if (!lane->queue && !start_lane(self, lane, fault)) return false;
  ssize_t count = self->client.kafka.consume_batch_queue(lane->queue, 0, lane->batch, BATCH_MESSAGES);
  lane->count = count > 0 ? (size_t)count : 0;
  return true;
}

// librdkafka reports every failed fetch, and then fetches again. These are the errors that would only repeat.
static bool is_lasting(rd_kafka_resp_err_t error) {
  static const rd_kafka_resp_err_t lasting[] = {RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED,
                                                RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE,
                                                RD_KAFKA_RESP_ERR_UNSUPPORTED_COMPRESSION_TYPE,
                                                RD_KAFKA_RESP_ERR__BAD_COMPRESSION,
                                                RD_KAFKA_RESP_ERR__BAD_MSG,
                                                RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED,
                                                RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION};
  for (size_t i = 0; i < COUNT_OF(lasting); i++) {
    if (error == lasting[i]) return true;
  }
  return false;
}

static bool take_event(KafkaInlet *self, KafkaLane *lane, const rd_kafka_message_t *event, Fault *fault) {
  if (event->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
    lane->has_met_end = true;
    lane->offset = event->offset;
    return true;
  }
  if (event->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) {
    lane->is_out_of_range = true;
    return true;
  }
  fault_set(fault, REASON_ERROR, "cannot read partition %" PRId32 " of Kafka topic %s: %s", lane->partition,
            self->client.topic_name, self->client.kafka.message_errstr(event));
  if (is_lasting(event->err)) return false;
  if (clock_steady() >= self->quiet_until) {
    self->quiet_until = clock_steady() + NOTE_PERIOD;
    console_say(self->client.setup.console, "%s; trying again", fault->detail);
  }
  return true;
}

// NULL if there is none for now, or after a failure.
static const rd_kafka_message_t *next_message(KafkaInlet *self, KafkaLane *lane, bool *has_failed, Fault *fault) {
  for (;;) {
    *has_failed = lane->at == lane->count && !next_batch(self, lane, fault);
    if (*has_failed || lane->count == 0) return NULL;
    const rd_kafka_message_t *next = lane->batch[lane->at++];
    *has_failed = next->err && !take_event(self, lane, next, fault);
    if (*has_failed) return NULL;
    if (next->err) continue;
    lane->offset = next->offset + 1;
    lane->has_met_end = false;
    lane->run_messages++;
    lane->run_bytes += next->len;
    if (next->payload) return next;  // one with none is a tombstone, which only deletes its key from the log
  }
}

static Receipt receive(Inlet *inlet, size_t lane_index, Message *message, Fault *fault) {
  KafkaInlet *self = (KafkaInlet *)inlet;
  KafkaLane *lane = &self->lanes[lane_index];
  bool has_failed = false;
  const rd_kafka_message_t *next = next_message(self, lane, &has_failed, fault);
  lane->is_wanted = !next;
  if (!next) return has_failed ? RECEIPT_FAILED : run_dry(self, lane);
  self->mark = (Place){lane->partition, lane->offset};
  self->frames[1] = (Bytes){next->payload, next->len};
  *message = (Message){.frames = self->frames, .frame_count = COUNT_OF(self->frames)};
  size_t limit = self->client.setup.message_limit;
  return next->len <= limit ? RECEIPT_DATA : refuse_oversize(fault, next->len, limit);
}

static bool is_caught_up(Inlet *inlet, size_t index) {
  KafkaInlet *self = (KafkaInlet *)inlet;
  const KafkaLane *lane = &self->lanes[index];
  if (!lane->has_met_end || lane->at < lane->count || !lane->queue || !ends_are_known(&self->ends, index)) return false;
  return lane->offset >= atomic_load(&self->ends.items[index].offset) && !self->client.kafka.queue_length(lane->queue);
}

static Contact contact(Inlet *inlet) {
  Contact contact = kafka_client_contact(&((KafkaInlet *)inlet)->client);
  contact.is_cut_off = !contact.is_up;
  return contact;
}

// A lane that was not asked is ahead of the others, so what it has queued is no reason to wake.
static void watch_client(Inlet *inlet, Watch *watch) {
  KafkaInlet *self = (KafkaInlet *)inlet;
  inbox_await(&self->client.inbox);
  inbox_watch(&self->client.inbox, watch);
  bool can_start = atomic_load(&self->partition_count) > 0, has_work = self->has_grown;
  for (KafkaLane *lane = self->lanes; lane < self->lanes + inlet->lane_count; lane++) {
    if (lane->is_wanted) has_work |= lane->queue ? self->client.kafka.queue_length(lane->queue) > 0 : can_start;
    lane->is_wanted = false;
  }
  self->has_grown = false;
  if (has_work) watch_until(watch, 0);
}

static void resume_at(KafkaInlet *self, int64_t partition, int64_t offset) {
  for (KafkaLane *lane = self->lanes; lane < self->lanes + self->inlet.max_lanes; lane++) {
    if (lane->partition == partition) lane->offset = offset;
  }
}

// Every lane is saved, also those that no broker has confirmed yet: they may hold an earlier run's offsets.
static void persist_offsets(Inlet *inlet, Archive *archive, size_t unread) {
  KafkaInlet *self = (KafkaInlet *)inlet;
  Bytes topic = self->frames[0];
  archive_bytes(archive, &topic);
  if (!archive->failed && !archive_require(archive, bytes_equal(topic, self->frames[0]))) {
    console_say(self->client.setup.console, "the saved state had read another Kafka topic than %s",
                self->frames[0].data);
  }
  size_t count = archive_count(archive, inlet->max_lanes, INT32_MAX), first_new = 0;
  for (size_t i = 0; i < count && !archive->failed; i++) {
    int64_t partition = archive->loading ? 0 : self->lanes[i].partition;
    int64_t offset = archive->loading ? 0 : self->lanes[i].offset;
    archive_i64(archive, &partition);
    archive_i64(archive, &offset);
    bool is_known = offset >= 0 || offset == RD_KAFKA_OFFSET_BEGINNING;
    if (archive->loading && !archive->failed && is_known) resume_at(self, partition, offset);
    if (offset >= 0) first_new = i + 1;
  }
  // The saved state may know fewer lanes than this run, and format 1 did not mark those that the topic lacked.
  if (archive->loading && first_new && self->reads_all)
    start_new_lanes_at_beginning(self, archive->is_format_1 ? first_new : count);
}

static void replayed(Inlet *inlet, size_t lane, const Message *message, Bytes mark) {
  Place place;
  if (mark.size != sizeof place) return;
  memcpy(&place, mark.data, sizeof place);
  resume_at((KafkaInlet *)inlet, place.partition, place.offset);
}

static void close_client(Inlet *inlet) {
  KafkaInlet *self = (KafkaInlet *)inlet;
  for (KafkaLane *lane = self->lanes; lane < self->lanes + inlet->max_lanes; lane++) {
    if (lane->queue) stop_lane(self, lane);
  }
  kafka_client_close(&self->client);
}

Inlet *kafka_inlet_create(const ConnectorSetup *setup) {
  KafkaInlet *self = ARENA_NEW(setup->arena, KafkaInlet);
  const Plan *partitions = plan_get(setup->plan, "partitions");
  self->reads_all = partitions->count == 0;
  self->inlet = (Inlet){.open = open_client,
                        .receive = receive,
                        .is_caught_up = is_caught_up,
                        .watch = watch_client,
                        .contact = contact,
                        .persist = persist_offsets,
                        .replayed = replayed,
                        .mark = {(const char *)&self->mark, sizeof self->mark},
                        .close = close_client,
                        .max_lanes = self->reads_all ? plan_size(setup->plan, "max_partitions") : partitions->count};
  self->client.setup = setup_keep(setup);
  self->client.owner = self;
  self->client.on_partitions = note_partitions;
  self->client.on_wake = tend_ends;
  self->frames[0] = plan_get(self->client.setup.plan, "topic")->text;
  self->lanes = ARENA_ARRAY(setup->arena, KafkaLane, self->inlet.max_lanes);
  self->ends.items = ARENA_ARRAY(setup->arena, PartitionEnd, self->inlet.max_lanes);
  for (size_t i = 0; i < self->inlet.max_lanes; i++) {
    self->ends.items[i].partition = self->lanes[i].partition =
        (int32_t)(self->reads_all ? (int64_t)i : partitions->items[i].integer);
    self->lanes[i].offset =
        plan_text_is(setup->plan, "start", "latest") ? RD_KAFKA_OFFSET_END : RD_KAFKA_OFFSET_BEGINNING;
  }
  return &self->inlet;
}
