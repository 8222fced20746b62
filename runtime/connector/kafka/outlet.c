// Writes to a Kafka topic. What other outlets take as a topic is the key. A message is settled once it is acknowledged.
//
// A broker refuses a whole batch for the sake of one message, or for its size. So the messages of a refused batch, and
// those queued behind it, are taken back and sent again in groups, one group at a time. A group that is refused is
// halved, until the message at fault stands alone. New messages wait meanwhile.
#include <stdlib.h>

#include "base/clock.h"
#include "connector/backlog.h"
#include "connector/catalog.h"
#include "connector/kafka/client.h"
#include "connector/support.h"

// A message that was taken back. There are never more than librdkafka's queue holds.
typedef struct Returned {
  struct Returned *next;
  Generation *generation;
  rd_kafka_resp_err_t error;
  Bytes key, payload;
  char bytes[];
} Returned;

typedef struct ReturnedList {
  Returned *first, *last;
  size_t count;
} ReturnedList;

typedef struct KafkaOutlet {
  Outlet outlet;
  KafkaClient client;
  Backlog backlog;
  int32_t partition;
  size_t produced;
  atomic_size_t reported;  // the client's thread touches `returned` only while this is behind `produced`
  atomic_bool is_retrying;
  ReturnedList returned, waiting;
  size_t group;  // the messages in the last group; 0 if none has been sent
} KafkaOutlet;

static ReturnedList joined(ReturnedList front, ReturnedList back) {
  if (!front.count || !back.count) return front.count ? front : back;
  front.last->next = back.first;
  return (ReturnedList){front.first, back.last, front.count + back.count};
}

static void free_first(ReturnedList *list) {
  Returned *first = list->first;
  list->first = first->next;
  list->count--;
  free(first);
}

static bool is_fault_of_batch(rd_kafka_resp_err_t error) {
  return error == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE || error == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE ||
         error == RD_KAFKA_RESP_ERR_INVALID_RECORD;
}

static bool take_back(KafkaOutlet *self, const rd_kafka_message_t *message) {
  Returned *copy = malloc(sizeof(Returned) + message->key_len + message->len);
  if (!copy) return false;
  *copy = (Returned){.generation = message->_private,
                     .error = message->err,
                     .key = {message->key ? copy->bytes : NULL, message->key_len},
                     .payload = {copy->bytes + message->key_len, message->len}};
  if (message->key) memcpy(copy->bytes, message->key, message->key_len);
  if (message->len) memcpy(copy->bytes + message->key_len, message->payload, message->len);
  self->returned = joined(self->returned, (ReturnedList){copy, copy, 1});
  atomic_store(&self->is_retrying, true);
  if (self->returned.count == 1)
    self->client.kafka.purge(self->client.handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_NON_BLOCKING);
  return true;
}

// A message that failed stays in the backlog, so that no checkpoint or spool takes it for delivered.
static void note_delivery(rd_kafka_t *handle, const rd_kafka_message_t *message, void *context) {
  KafkaClient *client = context;
  KafkaOutlet *self = client->owner;
  if (atomic_load(&client->is_stopping)) return;
  bool may_retry = is_fault_of_batch(message->err) || message->err == RD_KAFKA_RESP_ERR__PURGE_QUEUE;
  if (!message->err) {
    backlog_settle(message->_private);
    kafka_client_note_contact(client, true);
  } else if (!may_retry || !take_back(self, message)) {
    inbox_fail(&client->inbox, "cannot write to Kafka topic %s: %s", client->topic_name,
               client->kafka.err2str(message->err));
  }
  atomic_fetch_add(&self->reported, 1);
  if (message->err) inbox_post(&client->inbox, NEWS_ANY);
  inbox_nudge(&client->inbox);
}

static bool open_client(Outlet *outlet, bool is_resuming, Fault *fault) {
  return kafka_client_open(&((KafkaOutlet *)outlet)->client, fault);
}

static Delivery produce(KafkaOutlet *self, Bytes key, Bytes payload, Generation *generation, Fault *fault) {
  KafkaClient *client = &self->client;
  if (client->kafka.produce(client->topic, self->partition, RD_KAFKA_MSG_F_COPY, (void *)payload.data, payload.size,
                            key.data, key.size, generation) == 0) {
    self->produced++;
    return DELIVERY_SENT;
  }
  rd_kafka_resp_err_t error = client->kafka.last_error();
  if (error == RD_KAFKA_RESP_ERR__QUEUE_FULL) return DELIVERY_FULL;
  bool is_too_large = error == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE;
  fault_set(fault, is_too_large ? REASON_UNDELIVERED : REASON_ERROR, "cannot write to Kafka topic %s: %s%s",
            client->topic_name, client->kafka.err2str(error),
            is_too_large ? "; raise the property message.max.bytes" : "");
  return is_too_large ? DELIVERY_REFUSED : DELIVERY_FAILED;
}

static Delivery send_message(Outlet *outlet, Bytes key, Bytes payload, Fault *fault) {
  KafkaOutlet *self = (KafkaOutlet *)outlet;
  if (atomic_load(&self->is_retrying)) return DELIVERY_FULL;
  Generation *generation = backlog_add(&self->backlog);
  Delivery delivery = produce(self, key, payload, generation, fault);
  if (delivery != DELIVERY_SENT) backlog_settle(generation);
  return delivery;
}

static void give_up_on_first(KafkaOutlet *self) {
  const Returned *message = self->returned.first;
  Fault fault;
  fault_set(&fault, REASON_UNDELIVERED, "Kafka topic %s refuses it: %s", self->client.topic_name,
            self->client.kafka.err2str(message->error));
  outlet_refuse(&self->outlet, message->key, message->payload, &fault);
  backlog_settle(message->generation);
  free_first(&self->returned);
}

// Call once every message that was produced has had its delivery report.
static bool send_next_group(KafkaOutlet *self, Fault *fault) {
  if (self->group == 1 && self->returned.count && is_fault_of_batch(self->returned.first->error))
    give_up_on_first(self);
  size_t most = self->returned.count ? (self->returned.count + 1) / 2 : max_size(2 * self->group, 1);
  self->waiting = joined(self->returned, self->waiting);
  self->returned = (ReturnedList){0};
  atomic_store(&self->is_retrying, self->waiting.count > 0);
  for (self->group = 0; self->group < most && self->waiting.count; self->group++) {
    const Returned *message = self->waiting.first;
    Delivery delivery = produce(self, message->key, message->payload, message->generation, fault);
    if (delivery != DELIVERY_SENT) return delivery == DELIVERY_FULL;
    free_first(&self->waiting);
  }
  return true;
}

static bool can_send_group(KafkaOutlet *self) {
  return atomic_load(&self->is_retrying) && atomic_load(&self->reported) == self->produced;
}

static bool service(Outlet *outlet, Fault *fault) {
  KafkaOutlet *self = (KafkaOutlet *)outlet;
  if (!inbox_check(&self->client.inbox, self->client.setup.console, fault)) return false;
  return !can_send_group(self) || send_next_group(self, fault);
}

// The library frees a message's place only after reporting it, so a nudge may come early, or have come already.
static void watch_client(Outlet *outlet, Watch *watch, bool is_blocked) {
  KafkaOutlet *self = (KafkaOutlet *)outlet;
  inbox_watch(&self->client.inbox, watch);
  if (!is_blocked && !atomic_load(&self->is_retrying)) return;
  inbox_await(&self->client.inbox);
  bool awaits_report = atomic_load(&self->reported) != self->produced;
  watch_until(watch, clock_steady() + (awaits_report ? 100 * MILLISECOND : MILLISECOND));
}

static Contact contact(Outlet *outlet) { return kafka_client_contact(&((KafkaOutlet *)outlet)->client); }

static void close_client(Outlet *outlet) {
  KafkaOutlet *self = (KafkaOutlet *)outlet;
  kafka_client_close(&self->client);
  while (self->returned.count) free_first(&self->returned);
  while (self->waiting.count) free_first(&self->waiting);
}

Outlet *kafka_outlet_create(const ConnectorSetup *setup) {
  KafkaOutlet *self = ARENA_NEW(setup->arena, KafkaOutlet);
  self->outlet = (Outlet){.open = open_client,
                          .send = send_message,
                          .service = service,
                          .watch = watch_client,
                          .contact = contact,
                          .drain = backlog_drain_with_service,
                          .close = close_client,
                          .backlog = &self->backlog};
  self->client.setup = setup_keep(setup);
  self->client.owner = self;
  self->client.on_delivery = note_delivery;
  const Plan *partitions = plan_get(setup->plan, "partitions");
  self->partition = partitions->count ? (int32_t)partitions->items[0].integer : RD_KAFKA_PARTITION_UA;
  return &self->outlet;
}
