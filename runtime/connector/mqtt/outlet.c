// Publishes to an MQTT broker. A message is settled once it is written (QoS 0) or acknowledged (QoS 1).
//
// The loop hands each message to the client's thread, which keeps it until it is settled and sends it again after a new
// connection. One that the broker refuses goes back to the loop, to be reported.
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "connector/backlog.h"
#include "connector/catalog.h"
#include "connector/mqtt/client.h"
#include "connector/support.h"

// How long after opening a first send waits for a broker that is there to answer.
#define JOIN_PATIENCE SECOND
// Some brokers hang up on a message that they will not take, without a word. So a message that has been on two
// connections that ended is sent alone, on one that has lasted for the first time. If that ends within the second, and
// three times over, the message is to blame.
#define TRIAL_DELAY (200 * MILLISECOND)
#define TRIAL_LENGTH (2 * SECOND)

enum { LOSSES_BEFORE_TRIAL = 2, TRIALS = 3, MOST_BYTES = 16 << 20 };

typedef struct Publication {
  struct Publication *next;
  Generation *generation;
  int id;
  unsigned losses, failed_trials;
  const char *refusal;
  Bytes payload;  // follows the topic
  char topic[];
} Publication;

typedef struct PublicationList {
  Publication *first, *last;
} PublicationList;

typedef struct MqttOutlet {
  Outlet outlet;
  MqttClient client;
  Backlog backlog;
  int qos;
  bool retains;
  Bytes default_topic;
  size_t most_messages;
  int64_t join_deadline;

  pthread_mutex_t lock;  // guards the next four
  PublicationList handed, refused;
  size_t messages, bytes;  // that are not settled

  // The thread's own.
  PublicationList waiting, sent;
  int64_t connected_at, trial_at;  // the second is 0 unless the one message in `sent` is on trial
  bool must_reconnect, has_mentioned_window;
} MqttOutlet;

static void list_append(PublicationList *list, PublicationList more) {
  if (!more.first) return;
  *(list->first ? &list->last->next : &list->first) = more.first;
  list->last = more.last;
}

static void list_add(PublicationList *list, Publication *item) {
  item->next = NULL;
  list_append(list, (PublicationList){item, item});
}

// Removes the item that follows `before`, or the first if that is NULL.
static Publication *list_take(PublicationList *list, Publication *before) {
  Publication **link = before ? &before->next : &list->first, *item = *link;
  *link = item->next;
  if (list->last == item) list->last = before;
  return item;
}

static PublicationList take_locked(MqttOutlet *self, PublicationList *list) {
  pthread_mutex_lock(&self->lock);
  PublicationList taken = *list;
  *list = (PublicationList){0};
  pthread_mutex_unlock(&self->lock);
  return taken;
}

static void settle(MqttOutlet *self, Publication *item) {
  pthread_mutex_lock(&self->lock);
  self->messages--;
  self->bytes -= item->payload.size;
  // Waking the loop for each free place would cost more than the message.
  bool has_room = self->messages <= self->most_messages / 2 && self->bytes <= MOST_BYTES / 2;
  pthread_mutex_unlock(&self->lock);
  backlog_settle(item->generation);
  free(item);
  if (has_room) inbox_nudge(&self->client.inbox);
}

// The client's thread -------------------------------------------------------------------------------------------------

static void refuse(MqttOutlet *self, Publication *item, const char *why) {
  item->refusal = why;
  pthread_mutex_lock(&self->lock);
  list_add(&self->refused, item);
  pthread_mutex_unlock(&self->lock);
  inbox_post(&self->client.inbox, NEWS_ANY);
}

// Whether the broker may take the message later.
static bool may_pass(const Publication *item, int reason) {
  bool is_vague = reason == MQTT_RC_UNSPECIFIED || reason == MQTT_RC_IMPLEMENTATION_SPECIFIC;
  return reason == MQTT_RC_QUOTA_EXCEEDED || (is_vague && item->losses < LOSSES_BEFORE_TRIAL);
}

// Acknowledgements may come in any order.
static void note_answer(struct mosquitto *handle, void *context, int id, int reason,
                        const mosquitto_property *properties) {
  MqttClient *client = context;
  MqttOutlet *self = client->owner;
  Publication *before = NULL, *item = self->sent.first;
  for (; item && item->id != id; item = item->next) before = item;
  if (!item) return;
  self->trial_at = 0;
  if (reason < MQTT_RC_UNSPECIFIED) {
    settle(self, list_take(&self->sent, before));
  } else if (may_pass(item, reason)) {
    snprintf(client->cause, sizeof client->cause, "%s", client->mosquitto.reason_string(reason));
    self->must_reconnect = true;
  } else {
    refuse(self, list_take(&self->sent, before), client->mosquitto.reason_string(reason));
  }
}

static void prepare(MqttClient *client) {
  client->mosquitto.publish_v5_callback_set(client->handle, note_answer);
  client->mosquitto.int_option(client->handle, MOSQ_OPT_SEND_MAXIMUM,
                               (int)((MqttOutlet *)client->owner)->most_messages);
}

static void begin(MqttClient *client) {
  MqttOutlet *self = client->owner;
  self->connected_at = clock_steady();
  self->must_reconnect = false;
}

static void mention_window(MqttOutlet *self, size_t waiting) {
  MqttClient *client = &self->client;
  if (self->has_mentioned_window || self->qos == 0 || waiting < self->most_messages || waiting <= client->send_maximum)
    return;
  self->has_mentioned_window = true;
  inbox_say(&client->inbox, "%s takes only %d messages for each round trip; raise its Receive Maximum, or use `batch`",
            client->url, client->send_maximum);
}

// Returns the library's status.
static int publish_waiting(MqttOutlet *self) {
  MqttClient *client = &self->client;
  while (self->waiting.first && !self->trial_at) {
    Publication *item = self->waiting.first;
    bool is_suspect = item->losses >= LOSSES_BEFORE_TRIAL;
    if (is_suspect && (self->sent.first || clock_steady() < self->connected_at + TRIAL_DELAY)) break;
    int status = client->mosquitto.publish(client->handle, &item->id, item->topic, (int)item->payload.size,
                                           item->payload.data, self->qos, self->retains);
    if (status == MOSQ_ERR_NO_CONN || status == MOSQ_ERR_NOMEM) return status;
    list_take(&self->waiting, NULL);
    if (status == MOSQ_ERR_SUCCESS) {
      list_add(&self->sent, item);
      if (is_suspect) self->trial_at = clock_steady();
    } else {
      refuse(self, item, client->mosquitto.strerror(status));
    }
  }
  return MOSQ_ERR_SUCCESS;
}

static int serve(MqttClient *client) {
  MqttOutlet *self = client->owner;
  pthread_mutex_lock(&self->lock);
  list_append(&self->waiting, self->handed);
  self->handed = (PublicationList){0};
  size_t unsettled = self->messages;
  pthread_mutex_unlock(&self->lock);
  mention_window(self, unsettled);
  int status = publish_waiting(self);
  if (status == MOSQ_ERR_SUCCESS) status = mqtt_client_write(client);
  if (status != MOSQ_ERR_SUCCESS) return status;
  int64_t deadline = self->waiting.first && !self->sent.first ? self->connected_at + TRIAL_DELAY : TIME_MAX;
  if (mqtt_client_wait(client, client->is_mid_packet ? POLLIN | POLLOUT : POLLIN, deadline)) {
    status = client->mosquitto.loop_read(client->handle, 1);
  }
  return self->must_reconnect ? MOSQ_ERR_CONN_LOST : status;
}

static bool end(MqttClient *client) {
  MqttOutlet *self = client->owner;
  for (Publication *item = self->sent.first; item; item = item->next) item->losses++;
  assert(!self->trial_at || self->sent.first);
  bool has_failed_trial = self->trial_at && clock_steady() < self->trial_at + TRIAL_LENGTH;
  if (has_failed_trial && !atomic_load(&client->is_stopping) && ++self->sent.first->failed_trials == TRIALS) {
    refuse(self, list_take(&self->sent, NULL),
           "the broker ends the connection each time; it may be too large, or not allowed");
  }
  self->trial_at = 0;
  list_append(&self->sent, self->waiting);
  self->waiting = self->sent;
  self->sent = (PublicationList){0};
  return true;
}

static const MqttRole PUBLISHER = {.prepare = prepare, .begin = begin, .serve = serve, .end = end};

// The loop's thread ---------------------------------------------------------------------------------------------------

static bool open_client(Outlet *outlet, bool keeps_contents, Fault *fault) {
  MqttOutlet *self = (MqttOutlet *)outlet;
  self->join_deadline = clock_steady() + JOIN_PATIENCE;
  return mqtt_client_open(&self->client, fault) && mqtt_client_start(&self->client, fault);
}

static void report_refused(MqttOutlet *self) {
  for (PublicationList refused = take_locked(self, &self->refused); refused.first;) {
    Publication *item = list_take(&refused, NULL);
    Fault fault;
    fault_set(&fault, REASON_UNDELIVERED, "cannot publish to `%s` at %s: %s", item->topic, self->client.url,
              item->refusal);
    outlet_refuse(&self->outlet, bytes_of(item->topic), item->payload, &fault);
    settle(self, item);
  }
}

// The outcome of the first attempt to connect is the first news.
static bool service(Outlet *outlet, Fault *fault) {
  MqttOutlet *self = (MqttOutlet *)outlet;
  if (!atomic_load(&self->client.inbox.news)) return true;
  self->join_deadline = 0;
  bool is_sound = inbox_check(&self->client.inbox, self->client.setup.console, fault);
  report_refused(self);
  return is_sound;
}

// Call with the lock held.
static bool can_take(MqttOutlet *self) {
  return atomic_load(&self->client.is_up) && self->messages < self->most_messages && self->bytes < MOST_BYTES;
}

static bool require_topic(const MqttClient *client, Bytes topic, Fault *fault) {
  if (topic.size == 0 || topic.size > MQTT_MAX_TOPIC_BYTES || memchr(topic.data, '\0', topic.size)) {
    return fault_set(fault, REASON_UNDELIVERED, "an MQTT topic must have 1 to %d bytes, none of them zero",
                     MQTT_MAX_TOPIC_BYTES);
  }
  bool has_wildcard = client->mosquitto.pub_topic_check2(topic.data, topic.size) != MOSQ_ERR_SUCCESS;
  if (!has_wildcard && client->mosquitto.validate_utf8(topic.data, (int)topic.size) == MOSQ_ERR_SUCCESS) return true;
  return fault_set(fault, REASON_UNDELIVERED, "cannot publish to `%.*s` at %s: a topic must %s", (int)topic.size,
                   topic.data, client->url, has_wildcard ? "not hold + or #" : "be UTF-8 without control characters");
}

static Delivery send_message(Outlet *outlet, Bytes topic, Bytes payload, Fault *fault) {
  MqttOutlet *self = (MqttOutlet *)outlet;
  if (!topic.data) topic = self->default_topic;
  if (!require_topic(&self->client, topic, fault)) return DELIVERY_REFUSED;
  while (self->join_deadline && !atomic_load(&self->client.inbox.news) && nap_before(self->join_deadline)) continue;
  self->join_deadline = 0;
  pthread_mutex_lock(&self->lock);
  bool is_full = !can_take(self), was_idle = !self->handed.first;
  Publication *item = is_full ? NULL : malloc(sizeof *item + topic.size + 1 + payload.size);
  if (item) {
    *item = (Publication){.generation = backlog_add(&self->backlog),
                          .payload = {item->topic + topic.size + 1, payload.size}};
    memcpy(item->topic, topic.data, topic.size);
    item->topic[topic.size] = '\0';
    if (payload.size) memcpy(item->topic + topic.size + 1, payload.data, payload.size);
    list_add(&self->handed, item);
    self->messages++;
    self->bytes += payload.size;
  }
  pthread_mutex_unlock(&self->lock);
  if (is_full) return DELIVERY_FULL;
  if (was_idle) mqtt_client_wake(&self->client);
  return item || fault_from_errno(fault, "publish at", self->client.url) ? DELIVERY_SENT : DELIVERY_FAILED;
}

static void watch_client(Outlet *outlet, Watch *watch, bool is_blocked) {
  MqttOutlet *self = (MqttOutlet *)outlet;
  inbox_watch(&self->client.inbox, watch);
  if (!is_blocked) return;
  inbox_await(&self->client.inbox);
  pthread_mutex_lock(&self->lock);
  if (can_take(self)) watch_until(watch, 0);
  pthread_mutex_unlock(&self->lock);
}

static Contact contact(Outlet *outlet) {
  MqttClient *client = &((MqttOutlet *)outlet)->client;
  return (Contact){.is_up = atomic_load(&client->is_up), .connections = atomic_load(&client->connections)};
}

static void close_client(Outlet *outlet) {
  MqttOutlet *self = (MqttOutlet *)outlet;
  mqtt_client_close(&self->client);
  PublicationList *lists[] = {&self->handed, &self->waiting, &self->sent, &self->refused};
  for (size_t i = 0; i < COUNT_OF(lists); i++) {
    while (lists[i]->first) free(list_take(lists[i], NULL));
  }
}

Outlet *mqtt_outlet_create(const ConnectorSetup *setup) {
  MqttOutlet *self = ARENA_NEW(setup->arena, MqttOutlet);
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
  self->client.role = &PUBLISHER;
  const Plan *plan = self->client.setup.plan;
  if (plan_has(plan, "client_id"))
    snprintf(self->client.id, sizeof self->client.id, "%s", plan_text(plan, "client_id"));
  self->qos = (int)plan_size(plan, "qos");
  self->retains = plan_flag(plan, "retain");
  self->default_topic = plan_get(plan, "topics")->items[0].text;
  self->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  self->most_messages = plan_size(plan, "hwm");
  return &self->outlet;
}
