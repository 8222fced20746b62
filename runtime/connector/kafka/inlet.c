// Reads the partitions of a Kafka topic, each as a lane with a queue of its own.
//
// It joins no consumer group and commits nothing: the offsets belong to the checkpoint, beside the state that they
// produced. A lane starts on its first `receive`, by when `persist` has said where.
#include <inttypes.h>

#include "connector/catalog.h"
#include "connector/kafka/client.h"
#include "connector/support.h"

enum {
  BATCH_MESSAGES = 64,  // each call into the library takes a lock, and looks at the clock
  // A lane that has given less than this without a pause cannot have had a full queue, under any sensible bound.
  FULL_QUEUE_MESSAGES = 100,
  FULL_QUEUE_BYTES = 64 * 1024,
  PROD_MS = 50,
};

typedef struct Lane {
  int32_t partition;
  int64_t offset;  // of the next message, or where to start if none has been seen
  bool is_caught_up;
  bool is_wanted;                    // it has given nothing since the loop last slept
  rd_kafka_queue_t *queue;           // NULL until it starts
  uint64_t run_messages, run_bytes;  // given since it last gave nothing
  atomic_bool needs_prod;
  size_t at, count;
  rd_kafka_message_t *batch[BATCH_MESSAGES];  // those before `at` have been given
} Lane;

typedef struct KafkaInlet {
  Inlet inlet;
  KafkaClient client;
  bool reads_all;
  bool has_grown;                 // `lane_count` has risen since the loop last slept
  atomic_size_t partition_count;  // the topic's; 0 until it is known
  Lane *lanes;
  Bytes frames[2];
} KafkaInlet;

static void note_partitions(KafkaClient *client, size_t count) {
  KafkaInlet *self = client->owner;
  int32_t last = self->lanes[self->inlet.max_lanes - 1].partition;
  if (self->reads_all && count > self->inlet.max_lanes) {
    inbox_fail(&client->inbox, "Kafka topic %s has %zu partitions; raise `max_partitions`, or list `partitions`",
               client->topic_name, count);
  } else if (!self->reads_all && (size_t)last >= count) {
    inbox_fail(&client->inbox, "Kafka topic %s has no partition %" PRId32 ": it has 0 to %zu", client->topic_name, last,
               count - 1);
  } else if (atomic_exchange(&self->partition_count, count) != count) {
    inbox_post(&client->inbox, NEWS_ANY);
  }
}

// Once a queue has been full, librdkafka before 2.2 looks at it again only a second later, or when something else is
// to be sent to that broker. So something is: a question whose answer does not matter.
static void prod_brokers(KafkaClient *client) {
  KafkaInlet *self = client->owner;
  rd_kafka_topic_partition_list_t *partitions = client->kafka.topic_partition_list_new(1);
  for (Lane *lane = self->lanes; lane < self->lanes + self->inlet.max_lanes; lane++) {
    if (!atomic_exchange(&lane->needs_prod, false)) continue;
    client->kafka.topic_partition_list_add(partitions, client->topic_name, lane->partition)->offset =
        RD_KAFKA_OFFSET_END;
  }
  if (partitions->cnt > 0) client->kafka.offsets_for_times(client->handle, partitions, PROD_MS);
  client->kafka.topic_partition_list_destroy(partitions);
}

static Receipt run_dry(KafkaInlet *self, Lane *lane) {
  if (!lane->is_caught_up && (lane->run_messages >= FULL_QUEUE_MESSAGES || lane->run_bytes >= FULL_QUEUE_BYTES)) {
    atomic_store(&lane->needs_prod, true);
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

static bool start_lane(KafkaInlet *self, Lane *lane, Fault *fault) {
  KafkaClient *client = &self->client;
  const Kafka *kafka = &client->kafka;
  lane->queue = kafka->queue_new(client->handle);
  kafka->queue_cb_event_enable(lane->queue, wake_loop, &client->inbox);
  return kafka->consume_start_queue(client->topic, lane->partition, lane->offset, lane->queue) == 0 ||
         fault_set(fault, REASON_ERROR, "cannot read Kafka topic %s: %s", client->topic_name,
                   kafka->err2str(kafka->last_error()));
}

static void release_batch(KafkaInlet *self, Lane *lane) {
  for (size_t i = 0; i < lane->count; i++) self->client.kafka.message_destroy(lane->batch[i]);
  lane->at = lane->count = 0;
}

static bool next_batch(KafkaInlet *self, Lane *lane, Fault *fault) {
  release_batch(self, lane);
  if (!inbox_check(&self->client.inbox, self->client.setup.console, fault)) return false;
  size_t partition_count = atomic_load(&self->partition_count);
  if (partition_count == 0) return true;
  if (self->reads_all && partition_count > self->inlet.lane_count) {
    // No message comes before the caller has seen the new lanes, which may hold older ones.
    self->inlet.lane_count = partition_count;
    self->has_grown = true;
    return true;
  }
  if (!lane->queue && !start_lane(self, lane, fault)) return false;
  ssize_t count = self->client.kafka.consume_batch_queue(lane->queue, 0, lane->batch, BATCH_MESSAGES);
  lane->count = count > 0 ? (size_t)count : 0;
  return true;
}

// The library retries what it can, and passes on the rest.
static bool take_event(KafkaInlet *self, Lane *lane, const rd_kafka_message_t *event, Fault *fault) {
  if (event->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
    lane->is_caught_up = true;
    lane->offset = event->offset;
    return true;
  }
  return fault_set(fault, REASON_ERROR, "cannot read partition %" PRId32 " of Kafka topic %s: %s", lane->partition,
                   self->client.topic_name, self->client.kafka.message_errstr(event));
}

static Receipt receive(Inlet *inlet, size_t lane_index, Message *message, Fault *fault) {
  KafkaInlet *self = (KafkaInlet *)inlet;
  Lane *lane = &self->lanes[lane_index];
  const rd_kafka_message_t *next = NULL;
  do {
    if (lane->at == lane->count && !next_batch(self, lane, fault)) return RECEIPT_FAILED;
    lane->is_wanted = lane->count == 0;
    if (lane->is_wanted) return run_dry(self, lane);
    next = lane->batch[lane->at++];
    if (next->err && !take_event(self, lane, next, fault)) return RECEIPT_FAILED;
  } while (next->err);
  lane->offset = next->offset + 1;
  lane->is_caught_up = false;
  lane->run_messages++;
  lane->run_bytes += next->len;
  self->frames[1] = next->payload ? (Bytes){next->payload, next->len} : bytes_of("");
  *message = (Message){.frames = self->frames, .frame_count = COUNT_OF(self->frames)};
  size_t limit = self->client.setup.message_limit;
  return next->len <= limit ? RECEIPT_DATA : refuse_oversize(fault, next->len, limit);
}

static bool is_caught_up(Inlet *inlet, size_t lane) { return ((KafkaInlet *)inlet)->lanes[lane].is_caught_up; }

// A lane that was not asked is ahead of the others, so what it has queued is no reason to wake.
static void watch_client(Inlet *inlet, Watch *watch) {
  KafkaInlet *self = (KafkaInlet *)inlet;
  inbox_await(&self->client.inbox);
  inbox_watch(&self->client.inbox, watch);
  bool can_start = atomic_load(&self->partition_count) > 0, has_work = self->has_grown;
  for (Lane *lane = self->lanes; lane < self->lanes + inlet->lane_count; lane++) {
    if (lane->is_wanted) has_work |= lane->queue ? self->client.kafka.queue_length(lane->queue) > 0 : can_start;
    lane->is_wanted = false;
  }
  self->has_grown = false;
  if (has_work) watch_until(watch, 0);
}

static void resume_at(KafkaInlet *self, int64_t partition, int64_t offset) {
  for (Lane *lane = self->lanes; lane < self->lanes + self->inlet.max_lanes; lane++) {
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
  size_t count = archive_count(archive, inlet->max_lanes, INT32_MAX);
  for (size_t i = 0; i < count && !archive->failed; i++) {
    int64_t partition = archive->loading ? 0 : self->lanes[i].partition;
    int64_t offset = archive->loading ? 0 : self->lanes[i].offset;
    archive_i64(archive, &partition);
    archive_i64(archive, &offset);
    if (archive->loading && !archive->failed && offset >= 0) resume_at(self, partition, offset);
  }
}

static void close_client(Inlet *inlet) {
  KafkaInlet *self = (KafkaInlet *)inlet;
  for (Lane *lane = self->lanes; lane < self->lanes + inlet->max_lanes; lane++) {
    if (!lane->queue) continue;
    release_batch(self, lane);
    self->client.kafka.queue_cb_event_enable(lane->queue, NULL, NULL);
    self->client.kafka.consume_stop(self->client.topic, lane->partition);
    self->client.kafka.queue_destroy(lane->queue);
    lane->queue = NULL;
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
                        .persist = persist_offsets,
                        .close = close_client,
                        .max_lanes = self->reads_all ? plan_size(setup->plan, "max_partitions") : partitions->count};
  self->client.setup = setup_keep(setup);
  self->client.owner = self;
  self->client.on_partitions = note_partitions;
  self->client.on_wake = prod_brokers;
  self->frames[0] = plan_get(self->client.setup.plan, "topic")->text;
  self->lanes = ARENA_ARRAY(setup->arena, Lane, self->inlet.max_lanes);
  for (size_t i = 0; i < self->inlet.max_lanes; i++) {
    self->lanes[i].partition = (int32_t)(self->reads_all ? (int64_t)i : partitions->items[i].integer);
    self->lanes[i].offset =
        plan_text_is(setup->plan, "start", "latest") ? RD_KAFKA_OFFSET_END : RD_KAFKA_OFFSET_BEGINNING;
  }
  return &self->inlet;
}
