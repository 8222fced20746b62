// Writes to a Kafka topic. What other outlets take as a topic is the key. A message is settled once it is acknowledged.
#include "base/clock.h"
#include "connector/backlog.h"
#include "connector/catalog.h"
#include "connector/kafka/client.h"
#include "connector/support.h"

typedef struct KafkaOutlet {
  Outlet outlet;
  KafkaClient client;
  Backlog backlog;
  int32_t partition;
} KafkaOutlet;

// A message that failed stays in the backlog, so that no checkpoint or spool takes it for delivered. One that is too
// large would fail on every restart too, and is let go.
static void note_delivery(rd_kafka_t *handle, const rd_kafka_message_t *message, void *context) {
  KafkaClient *client = context;
  if (atomic_load(&client->is_stopping)) return;
  if (!message->err || message->err == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE) backlog_settle(message->_private);
  if (message->err) {
    inbox_fail(&client->inbox, "cannot write to Kafka topic %s: %s", client->topic_name,
               client->kafka.err2str(message->err));
  }
  inbox_nudge(&client->inbox);
}

static bool open_client(Outlet *outlet, bool is_resuming, Fault *fault) {
  return kafka_client_open(&((KafkaOutlet *)outlet)->client, fault);
}

static bool service(Outlet *outlet, Fault *fault) {
  KafkaClient *client = &((KafkaOutlet *)outlet)->client;
  return inbox_check(&client->inbox, client->setup.console, fault);
}

static Delivery send_message(Outlet *outlet, Bytes key, Bytes payload, Fault *fault) {
  KafkaOutlet *self = (KafkaOutlet *)outlet;
  KafkaClient *client = &self->client;
  Generation *generation = backlog_add(&self->backlog);
  if (client->kafka.produce(client->topic, self->partition, RD_KAFKA_MSG_F_COPY, (void *)payload.data, payload.size,
                            key.data, key.size, generation) == 0) {
    return DELIVERY_SENT;
  }
  backlog_settle(generation);
  rd_kafka_resp_err_t error = client->kafka.last_error();
  if (error == RD_KAFKA_RESP_ERR__QUEUE_FULL) return DELIVERY_FULL;
  bool is_too_large = error == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE;
  fault_set(fault, is_too_large ? REASON_UNDELIVERED : REASON_ERROR, "cannot write to Kafka topic %s: %s%s",
            client->topic_name, client->kafka.err2str(error),
            is_too_large ? "; raise the property message.max.bytes" : "");
  return is_too_large ? DELIVERY_REFUSED : DELIVERY_FAILED;
}

// The library frees a message's place only after reporting it, so a nudge may come early, or have come already.
static void watch_client(Outlet *outlet, Watch *watch, bool is_blocked) {
  KafkaOutlet *self = (KafkaOutlet *)outlet;
  inbox_watch(&self->client.inbox, watch);
  if (!is_blocked) return;
  inbox_await(&self->client.inbox);
  watch_until(watch, clock_steady() + (backlog_count(&self->backlog) > 0 ? 100 * MILLISECOND : MILLISECOND));
}

static uint64_t drain_client(Outlet *outlet, int64_t deadline) {
  service(outlet, &(Fault){0});
  return backlog_drain(outlet, deadline);
}

static void close_client(Outlet *outlet) { kafka_client_close(&((KafkaOutlet *)outlet)->client); }

Outlet *kafka_outlet_create(const ConnectorSetup *setup) {
  KafkaOutlet *self = ARENA_NEW(setup->arena, KafkaOutlet);
  self->outlet = (Outlet){.open = open_client,
                          .send = send_message,
                          .service = service,
                          .watch = watch_client,
                          .sync = backlog_sync,
                          .drain = drain_client,
                          .close = close_client,
                          .backlog = &self->backlog};
  self->client.setup = setup_keep(setup);
  self->client.on_delivery = note_delivery;
  const Plan *partitions = plan_get(setup->plan, "partitions");
  self->partition = partitions->count ? (int32_t)partitions->items[0].integer : RD_KAFKA_PARTITION_UA;
  return &self->outlet;
}
