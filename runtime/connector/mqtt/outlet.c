// Publishes to an MQTT broker. A message is settled once it is written (QoS 0) or acknowledged (QoS 1).
#include "base/clock.h"
#include "connector/backlog.h"
#include "connector/catalog.h"
#include "connector/mqtt/client.h"
#include "connector/support.h"

// How long after opening a first send waits for a broker that is there to answer.
#define JOIN_PATIENCE SECOND

typedef struct MqttOutlet {
  Outlet outlet;
  MqttClient client;
  Backlog backlog;
  int qos;
  bool retains;
  Bytes default_topic;
  Buffer topic;  // the library wants a terminator
  int64_t join_deadline;
  pthread_mutex_t lock;  // guards the rest
  bool is_connected;
  Generation **unsettled;  // a ring, oldest first: MQTT acknowledges in order
  size_t oldest, count, capacity;
} MqttOutlet;

static void settle_oldest(MqttOutlet *self) {
  backlog_settle(self->unsettled[self->oldest]);
  self->oldest = (self->oldest + 1) % self->capacity;
  self->count--;
}

static void note_delivery(struct mosquitto *handle, void *context, int id) {
  MqttOutlet *self = ((MqttClient *)context)->owner;
  pthread_mutex_lock(&self->lock);
  if (self->count > 0) settle_oldest(self);
  // Waking the loop for each free place would cost more than the message.
  bool has_room = self->count <= self->capacity / 2;
  pthread_mutex_unlock(&self->lock);
  if (has_room) inbox_nudge(&self->client.inbox);
}

// After a new connection the library sends again at QoS 1, but drops what it had at QoS 0.
static void note_change(MqttClient *client, bool is_connected) {
  MqttOutlet *self = client->owner;
  pthread_mutex_lock(&self->lock);
  self->is_connected = is_connected;
  if (!is_connected && self->qos == 0 && self->count > 0) {
    inbox_say(&client->inbox, "%zu messages at QoS 0 had not left for %s", self->count, client->url);
    atomic_fetch_add(&self->backlog.losses, 1);
    while (self->count > 0) settle_oldest(self);
  }
  pthread_mutex_unlock(&self->lock);
  inbox_post(&client->inbox, NEWS_ANY);
}

static bool open_client(Outlet *outlet, bool is_resuming, Fault *fault) {
  MqttOutlet *self = (MqttOutlet *)outlet;
  if (!mqtt_client_create(&self->client, false, fault)) return false;
  self->client.mosquitto.publish_callback_set(self->client.handle, note_delivery);
  self->join_deadline = clock_steady() + JOIN_PATIENCE;
  return mqtt_client_start(&self->client, fault);
}

// The outcome of the first attempt to connect is the first news.
static bool service(Outlet *outlet, Fault *fault) {
  MqttOutlet *self = (MqttOutlet *)outlet;
  if (atomic_load(&self->client.inbox.news)) self->join_deadline = 0;
  return inbox_check(&self->client.inbox, self->client.setup.console, fault);
}

static bool can_publish(const MqttOutlet *self) { return self->is_connected && self->count < self->capacity; }

static Delivery publish(MqttOutlet *self, Bytes payload, Fault *fault) {
  if (!can_publish(self)) return DELIVERY_FULL;
  const MqttClient *client = &self->client;
  int status = client->mosquitto.publish(client->handle, NULL, self->topic.data, (int)payload.size, payload.data,
                                         self->qos, self->retains);
  // At QoS 1 the library has queued the message even if the connection has just gone.
  if (status == MOSQ_ERR_SUCCESS || (status == MOSQ_ERR_NO_CONN && self->qos > 0)) {
    self->unsettled[(self->oldest + self->count++) % self->capacity] = backlog_add(&self->backlog);
    return DELIVERY_SENT;
  }
  if (status == MOSQ_ERR_NO_CONN) {
    self->is_connected = false;
    return DELIVERY_FULL;
  }
  fault_set(fault, REASON_UNDELIVERED, "cannot publish to `%s` at %s: %s", self->topic.data, client->url,
            status == MOSQ_ERR_INVAL ? "a topic must not hold + or #" : client->mosquitto.strerror(status));
  return status == MOSQ_ERR_NOMEM ? DELIVERY_FAILED : DELIVERY_REFUSED;
}

static Delivery send_message(Outlet *outlet, Bytes topic, Bytes payload, Fault *fault) {
  MqttOutlet *self = (MqttOutlet *)outlet;
  if (!topic.data) topic = self->default_topic;
  if (topic.size == 0 || topic.size > MQTT_MAX_TOPIC_BYTES || memchr(topic.data, '\0', topic.size)) {
    fault_set(fault, REASON_UNDELIVERED, "an MQTT topic must have 1 to %d bytes, none of them zero",
              MQTT_MAX_TOPIC_BYTES);
    return DELIVERY_REFUSED;
  }
  do {
    if (!service(outlet, fault)) return DELIVERY_FAILED;
  } while (self->join_deadline && nap_before(self->join_deadline));
  memcpy(self->topic.data, topic.data, topic.size);
  self->topic.data[topic.size] = '\0';
  pthread_mutex_lock(&self->lock);
  Delivery delivery = publish(self, payload, fault);
  pthread_mutex_unlock(&self->lock);
  return delivery;
}

static void watch_client(Outlet *outlet, Watch *watch, bool is_blocked) {
  MqttOutlet *self = (MqttOutlet *)outlet;
  inbox_watch(&self->client.inbox, watch);
  if (!is_blocked) return;
  inbox_await(&self->client.inbox);
  pthread_mutex_lock(&self->lock);
  if (can_publish(self)) watch_until(watch, 0);
  pthread_mutex_unlock(&self->lock);
}

static uint64_t drain_client(Outlet *outlet, int64_t deadline) {
  MqttOutlet *self = (MqttOutlet *)outlet;
  inbox_take(&self->client.inbox, self->client.setup.console);
  return backlog_drain(outlet, deadline);
}

static void close_client(Outlet *outlet) { mqtt_client_close(&((MqttOutlet *)outlet)->client, true); }

Outlet *mqtt_outlet_create(const ConnectorSetup *setup) {
  MqttOutlet *self = ARENA_NEW(setup->arena, MqttOutlet);
  self->outlet = (Outlet){.open = open_client,
                          .send = send_message,
                          .service = service,
                          .watch = watch_client,
                          .sync = backlog_sync,
                          .drain = drain_client,
                          .close = close_client,
                          .backlog = &self->backlog};
  self->client.setup = setup_keep(setup);
  self->client.owner = self;
  self->client.on_change = note_change;
  const Plan *plan = self->client.setup.plan;
  self->qos = (int)plan_size(plan, "qos");
  self->retains = plan_flag(plan, "retain");
  self->default_topic = plan_get(plan, "topics")->items[0].text;
  self->topic = arena_buffer(setup->arena, MQTT_MAX_TOPIC_BYTES + 1);
  self->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  self->capacity = plan_size(plan, "hwm");
  self->unsettled = ARENA_ARRAY(setup->arena, Generation *, self->capacity);
  return &self->outlet;
}
