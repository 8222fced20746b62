// Subscribes to MQTT topics.
//
// The client's thread fills one buffer while the loop reads the other. When both are full the thread waits, and so
// holds the broker back. An entry is the payload's size, then a topic part and a payload part, which is empty if the
// payload is over the limit.
//
// The library queues an acknowledgement as it reads a message, and sends it when it is told to write. Where the broker
// keeps a session, that waits until the loop has taken the message, so a restart loses none.
#include "connector/catalog.h"
#include "connector/mqtt/client.h"
#include "connector/support.h"

enum {
  ENTRY_BYTES = 3 * sizeof(uint32_t),
  SUBACK_REFUSED = 0x80,
  BURST_MESSAGES = 256,
};

typedef struct MqttInlet {
  Inlet inlet;
  MqttClient client;
  char **filters;
  size_t filter_count;
  bool is_redelivered;   // the broker sends again what was not acknowledged
  bool has_news;         // the thread's own: its last read gave a message
  pthread_mutex_t lock;  // guards the next four
  Buffer filling;
  bool is_all_taken;
  bool is_closing;
  size_t dropped;  // because of that
  pthread_cond_t has_swapped;
  Buffer reading;
  Bytes unread;  // the rest of `reading`
  Bytes frames[2];
} MqttInlet;

static void queue_message(struct mosquitto *handle, void *context, const struct mosquitto_message *message) {
  MqttInlet *self = ((MqttClient *)context)->owner;
  Bytes topic = bytes_of(message->topic), payload = {message->payload, (size_t)message->payloadlen};
  if (payload.size > self->client.setup.message_limit) payload.size = 0;
  pthread_mutex_lock(&self->lock);
  while (ENTRY_BYTES + topic.size + payload.size > self->filling.capacity - self->filling.size && !self->is_closing) {
    inbox_nudge(&self->client.inbox);
    pthread_cond_wait(&self->has_swapped, &self->lock);
  }
  self->is_all_taken = false;
  self->dropped += self->is_closing;
  if (!self->is_closing) {
    buffer_append_u32(&self->filling, (uint32_t)message->payloadlen);
    buffer_append_part(&self->filling, topic);
    buffer_append_part(&self->filling, payload);
  }
  pthread_mutex_unlock(&self->lock);
  self->has_news = true;
}

// Waking the loop costs more than a message, so what has already arrived is read first.
static int read_burst(MqttInlet *self) {
  int status = MOSQ_ERR_SUCCESS, reads = 0;
  do {
    self->has_news = false;
    status = self->client.mosquitto.loop_read(self->client.handle, 1);
  } while (self->has_news && status == MOSQ_ERR_SUCCESS && ++reads < BURST_MESSAGES);
  inbox_nudge(&self->client.inbox);
  return status;
}

// Returns false if the inlet closes first.
static bool await_taking(MqttInlet *self) {
  pthread_mutex_lock(&self->lock);
  while (!self->is_all_taken && !self->is_closing) pthread_cond_wait(&self->has_swapped, &self->lock);
  bool is_all_taken = self->is_all_taken;
  pthread_mutex_unlock(&self->lock);
  return is_all_taken;
}

static int serve_once(MqttClient *client) {
  MqttInlet *self = client->owner;
  const Mosquitto *mosquitto = &client->mosquitto;
  struct pollfd waits[] = {
      {mosquitto->socket(client->handle), mosquitto->want_write(client->handle) ? POLLIN | POLLOUT : POLLIN, 0},
      {client->stop_descriptor, POLLIN, 0},
  };
  if (waits[0].fd < 0) return MOSQ_ERR_NO_CONN;
  poll(waits, COUNT_OF(waits), MQTT_WAIT_MS);
  int status = waits[0].revents & ~POLLOUT ? read_burst(self) : MOSQ_ERR_SUCCESS;
  if (status != MOSQ_ERR_SUCCESS || (self->is_redelivered && !await_taking(self))) return status;
  status = mosquitto->loop_write(client->handle, 1);
  return status == MOSQ_ERR_SUCCESS ? mosquitto->loop_misc(client->handle) : status;
}

static void check_grants(struct mosquitto *handle, void *context, int id, int count, const int *grants) {
  MqttClient *client = context;
  const MqttInlet *self = client->owner;
  for (size_t i = 0; i < min_size((size_t)count, self->filter_count); i++) {
    if (grants[i] == SUBACK_REFUSED)
      inbox_fail(&client->inbox, "%s refuses the topic %s", client->url, self->filters[i]);
  }
}

// Subscribing again would bring the retained messages again. An earlier run's session may have had other topics.
static void subscribe(MqttClient *client, bool is_connected) {
  const MqttInlet *self = client->owner;
  if (!is_connected || (client->has_session && client->was_ever_accepted)) return;
  int status = client->mosquitto.subscribe_multiple(client->handle, NULL, (int)self->filter_count, self->filters,
                                                    (int)plan_size(client->setup.plan, "qos"), 0, NULL);
  if (status != MOSQ_ERR_SUCCESS && status != MOSQ_ERR_NO_CONN) {
    inbox_fail(&client->inbox, "cannot subscribe at %s: %s", client->url, client->mosquitto.strerror(status));
  }
}

static bool open_client(Inlet *inlet, Fault *fault) {
  MqttInlet *self = (MqttInlet *)inlet;
  MqttClient *client = &self->client;
  self->is_closing = false;
  self->is_all_taken = true;
  if (!mqtt_client_create(client, plan_has(client->setup.plan, "client_id"), fault)) return false;
  client->mosquitto.message_callback_set(client->handle, queue_message);
  client->mosquitto.subscribe_callback_set(client->handle, check_grants);
  return mqtt_client_start(client, fault);
}

static void swap_buffers(MqttInlet *self) {
  pthread_mutex_lock(&self->lock);
  Buffer filled = self->filling;
  self->filling = (Buffer){.data = self->reading.data, .capacity = self->reading.capacity};
  self->reading = filled;
  self->is_all_taken = filled.size == 0;
  pthread_cond_signal(&self->has_swapped);
  pthread_mutex_unlock(&self->lock);
  self->unread = buffer_bytes(&filled);
}

// Returns the payload's true size.
static size_t take_entry(MqttInlet *self) {
  size_t size = u32_at(self->unread.data);
  self->unread = (Bytes){self->unread.data + sizeof(uint32_t), self->unread.size - sizeof(uint32_t)};
  bytes_take_part(&self->unread, &self->frames[0]);
  bytes_take_part(&self->unread, &self->frames[1]);
  return size;
}

static Receipt receive(Inlet *inlet, size_t lane, Message *message, Fault *fault) {
  MqttInlet *self = (MqttInlet *)inlet;
  if (self->unread.size == 0) {
    if (!inbox_check(&self->client.inbox, self->client.setup.console, fault)) return RECEIPT_FAILED;
    swap_buffers(self);
    if (self->unread.size == 0) return RECEIPT_NOTHING;
  }
  size_t size = take_entry(self);
  *message = (Message){.frames = self->frames, .frame_count = COUNT_OF(self->frames)};
  return size == self->frames[1].size ? RECEIPT_DATA : refuse_oversize(fault, size, self->client.setup.message_limit);
}

static void watch_client(Inlet *inlet, Watch *watch) {
  MqttInlet *self = (MqttInlet *)inlet;
  inbox_await(&self->client.inbox);
  pthread_mutex_lock(&self->lock);
  if (self->filling.size > 0) watch_until(watch, 0);
  pthread_mutex_unlock(&self->lock);
  inbox_watch(&self->client.inbox, watch);
}

static void close_client(Inlet *inlet) {
  MqttInlet *self = (MqttInlet *)inlet;
  pthread_mutex_lock(&self->lock);
  self->is_closing = true;
  pthread_cond_signal(&self->has_swapped);
  pthread_mutex_unlock(&self->lock);
  mqtt_client_stop(&self->client);
  size_t unread = self->dropped;
  self->dropped = 0;
  for (int buffer = 0; buffer < 2; buffer++, swap_buffers(self)) {
    for (; self->unread.size > 0; unread++) take_entry(self);
  }
  mqtt_client_close(&self->client, unread == 0);
  if (unread > 0 && !self->is_redelivered) {
    console_say(self->client.setup.console, "%zu messages from %s were left unread; with `client_id` and QoS 1 %s",
                unread, self->client.url, "the broker would keep them");
  }
}

Inlet *mqtt_inlet_create(const ConnectorSetup *setup) {
  MqttInlet *self = ARENA_NEW(setup->arena, MqttInlet);
  self->inlet = (Inlet){.open = open_client, .receive = receive, .watch = watch_client, .close = close_client};
  self->client.setup = setup_keep(setup);
  self->client.owner = self;
  self->client.on_change = subscribe;
  self->client.serve_once = serve_once;
  self->is_redelivered = plan_has(setup->plan, "client_id") && plan_size(setup->plan, "qos") > 0;
  const Plan *topics = plan_get(self->client.setup.plan, "topics");
  self->filter_count = topics->count;
  self->filters = ARENA_ARRAY(setup->arena, char *, topics->count);
  for (size_t i = 0; i < topics->count; i++) self->filters[i] = (char *)topics->items[i].text.data;
  self->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  self->has_swapped = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
  self->filling = arena_buffer(setup->arena, (uint64_t)setup->message_limit + MQTT_MAX_TOPIC_BYTES + ENTRY_BYTES);
  self->reading = arena_buffer(setup->arena, self->filling.capacity);
  return &self->inlet;
}
