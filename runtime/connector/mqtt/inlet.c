// Subscribes to MQTT topics.
//
// The client's thread fills one buffer while the loop reads the other. When both are full the thread waits, and so
// holds the broker back. While messages come often and the loop keeps up, the thread lends it the connection (loan.h),
// and the loop fills the buffer itself, one message at a time.
//
// The library queues an acknowledgement as it reads a message, and sends its whole queue when it is told to write. So
// messages are read in groups. At the end of each, the thread waits until the loop has taken the group and the journal
// has synced it, and only then lets the library write. While it waits it pings.
#include "base/varint.h"
#include "connector/catalog.h"
#include "connector/mqtt/loan.h"
#include "connector/mqtt/repeats.h"
#include "connector/mqtt/subscriptions.h"
#include "connector/support.h"

// With a journal each group costs a sync, so it lasts this long unless the broker's window is half used first.
#define GROUP_PERIOD (250 * MILLISECOND)
#define HOLDING_PING_PERIOD (2 * SECOND)  // within the shortest keepalive that the library takes
// If the loop stalls during a loan, nobody reads until the loan ends, and a broker drops what its queue cannot hold. So
// a loan is short. Ending it costs a wake-up, so it is offered only where several messages will come during it.
#define LOAN_PERIOD (10 * MILLISECOND)
#define LOAN_MESSAGE_GAP (LOAN_PERIOD / 3)

enum {
  VERSION_3_WINDOW = 20,  // which a client cannot ask to change; this is Mosquitto's
  SUBACK_REFUSED = 0x80,
  BURST_MESSAGES = 256,
};

// What the thread knows of a message. In a buffer, its topic and its payload follow.
typedef struct Delivered {
  uint32_t payload_size;  // its true size; a payload that is over the limit is left out
  uint32_t identifier;    // of the filter for which it came; 0 if the broker names none
  uint16_t topic_size;
  uint16_t id;        // 0 at QoS 0
  uint16_t in_doubt;  // if it may be a repeat: how many messages before it have acknowledgements that may be lost
  bool is_retained, is_wanted;
} Delivered;

// The QoS 1 messages whose acknowledgements have not been written.
typedef struct Group {
  size_t count;
  int64_t began_at, grew_at;
  size_t window;        // how many the broker seems to send before it waits
  size_t stalled_with;  // the count of the group before, if that stopped growing early
  int64_t ended_at;     // of the group before
} Group;

// An acknowledgement has surely arrived once its connection has lasted two keepalives longer.
typedef struct Doubt {
  uint64_t received, arrived;  // QoS 1 messages, and those of them whose acknowledgement has surely arrived
  uint64_t written;            // how many had been acknowledged at `written_at`
  int64_t written_at;
} Doubt;

typedef struct MqttInlet {
  Inlet inlet;
  MqttClient client;
  bool is_qos_1, takes_empty, takes_retained;
  int64_t probe_after;  // a silence this long is checked with a ping, before it can count toward `idle`
  bool uses_tls;
  Loan loan;

  // The thread's own.
  Subscriptions subscriptions;
  Group group;
  Doubt doubt;
  bool has_news;          // its last read gave a message
  bool is_watching_dups;  // through the log callback, which costs too much to leave on
  bool is_marked_dup;     // the message being read
  int64_t heard_at, message_at, pinged_at;
  int64_t message_gap;  // between the last two

  atomic_bool wants_retained, is_unanswered;
  atomic_bool is_hanging_up, has_hung_up;
  atomic_bool has_kept_up;  // the loop has run out of messages since the last loan began
  atomic_bool is_awaiting;  // the thread waits for the end of a group; the loop clears it
  pthread_mutex_t lock;     // guards the next three
  Buffer filling;
  bool awaits_swap;
  size_t dropped;  // because the inlet closed

  // The loop's own.
  Buffer reading;
  Bytes unread;  // the rest of `reading`
  Repeats repeats;
  Bytes frames[2];
  uint16_t id;  // of the last message: its mark
  // The last message of `repeats` may still wait for room in the journal. The gatherer neither receives nor asks about
  // confirmation while it holds such a message, and it asks after each round of gathering in which it holds none.
  bool is_last_unstored;
} MqttInlet;

static MqttInlet *inlet_of(void *client) { return ((MqttClient *)client)->owner; }

// The client's thread -------------------------------------------------------------------------------------------------

// One round of waiting for the loop. False once the client stops.
static bool hold_on(MqttInlet *self) {
  if (atomic_load(&self->client.is_stopping)) return false;
  int64_t now = clock_steady();
  if (now >= self->pinged_at + HOLDING_PING_PERIOD) {
    self->pinged_at = now;
    mqtt_client_ping(&self->client);
  }
  mqtt_client_wait(&self->client, 0, TIME_MAX);
  return true;
}

static void queue(MqttInlet *self, const Delivered *head, Bytes topic, Bytes payload) {
  size_t size = sizeof *head + topic.size + payload.size;
  pthread_mutex_lock(&self->lock);
  bool is_open = true;
  if (size > self->filling.capacity - self->filling.size) self->pinged_at = max_i64(self->pinged_at, self->heard_at);
  while (is_open && size > self->filling.capacity - self->filling.size) {
    self->awaits_swap = true;
    pthread_mutex_unlock(&self->lock);
    inbox_nudge(&self->client.inbox);
    is_open = hold_on(self);
    pthread_mutex_lock(&self->lock);
  }
  if (is_open) {
    buffer_append(&self->filling, (Bytes){(const char *)head, sizeof *head});
    buffer_append(&self->filling, topic);
    buffer_append(&self->filling, payload);
  }
  self->dropped += !is_open;
  pthread_mutex_unlock(&self->lock);
}

// The library shows the DUP flag nowhere else: "Client ID received PUBLISH (d1, q1, ...".
static void note_dup_flag(struct mosquitto *handle, void *context, int level, const char *line) {
  static const char LABEL[] = " received PUBLISH (d";
  const char *found = strstr(line, LABEL);
  if (found) inlet_of(context)->is_marked_dup = found[sizeof LABEL - 1] == '1';
}

static void note_hearing(MqttInlet *self) {
  self->heard_at = clock_steady();
  if (atomic_exchange(&self->is_unanswered, false)) inbox_post(&self->client.inbox, NEWS_ANY);
}

static void note_qos_1(MqttInlet *self, Delivered *head, int id) {
  MqttClient *client = &self->client;
  head->id = (uint16_t)id;
  if (self->is_marked_dup) {
    head->in_doubt = (uint16_t)min_u64(self->doubt.received - self->doubt.arrived, REPEATS_REMEMBERED);
  } else if (self->is_watching_dups) {  // what a broker sends again comes before anything new
    self->is_watching_dups = false;
    client->mosquitto.log_callback_set(client->handle, NULL);
  }
  self->doubt.received++;
  if (self->group.count++ == 0) self->group.began_at = self->heard_at;
  self->group.grew_at = self->heard_at;
}

static void take_message(struct mosquitto *handle, void *context, const struct mosquitto_message *message,
                         const mosquitto_property *properties) {
  MqttInlet *self = inlet_of(context);
  Bytes topic = bytes_of(message->topic), payload = {message->payload, (size_t)message->payloadlen};
  Delivered head = {
      .payload_size = (uint32_t)payload.size, .topic_size = (uint16_t)topic.size, .is_retained = message->retain};
  note_hearing(self);
  if (message->qos > 0) note_qos_1(self, &head, message->mid);
  uint32_t first_match = subscriptions_match(&self->subscriptions, message->topic), other = 0;
  const mosquitto_property *found = self->client.mosquitto.property_read_varint(
      properties, MQTT_PROP_SUBSCRIPTION_IDENTIFIER, &head.identifier, false);
  bool has_several =
      found && self->client.mosquitto.property_read_varint(found, MQTT_PROP_SUBSCRIPTION_IDENTIFIER, &other, true);
  // Retained messages come filter by filter, so the copies of one are not neighbours.
  bool is_retained_copy = message->retain && head.identifier && !has_several && head.identifier != first_match;
  head.is_wanted = first_match && !is_retained_copy && (self->takes_retained || !message->retain) &&
                   (payload.size || self->takes_empty);
  if (payload.size > self->client.setup.message_limit) payload.size = 0;
  queue(self, &head, topic, payload);
  self->has_news = true;
  self->is_marked_dup = false;
  self->message_gap = self->heard_at - self->message_at;
  self->message_at = self->heard_at;
}

static void note_grant(struct mosquitto *handle, void *context, int id, int count, const int *grants) {
  subscriptions_note_answer(&inlet_of(context)->subscriptions, id, count > 0 && grants[0] < SUBACK_REFUSED);
}

static void note_unsubscribed(struct mosquitto *handle, void *context, int id) {
  subscriptions_note_answer(&inlet_of(context)->subscriptions, id, true);
}

static void prepare(MqttClient *client) {
  client->mosquitto.message_v5_callback_set(client->handle, take_message);
  client->mosquitto.subscribe_callback_set(client->handle, note_grant);
  client->mosquitto.unsubscribe_callback_set(client->handle, note_unsubscribed);
}

static size_t usual_window(const MqttClient *client) {
  return client->version == MQTT_PROTOCOL_V5 ? MQTT_RECEIVE_MAXIMUM : VERSION_3_WINDOW;
}

static void note_acceptance(MqttClient *client) {
  MqttInlet *self = client->owner;
  self->heard_at = self->message_at = self->pinged_at = clock_steady();
  self->group = (Group){.window = usual_window(client)};
  self->doubt.written = self->doubt.arrived;
  self->doubt.written_at = self->heard_at;
  self->is_watching_dups = client->has_session;
  self->is_marked_dup = false;
  atomic_store(&self->is_unanswered, false);
  if (client->has_session) {
    client->mosquitto.log_callback_set(client->handle, note_dup_flag);
  } else {
    self->doubt.arrived = self->doubt.written = self->doubt.received;
  }
}

static void begin(MqttClient *client) {
  MqttInlet *self = client->owner;
  if (!client->has_session) subscriptions_lose_session(&self->subscriptions);
  subscriptions_update(&self->subscriptions, atomic_exchange(&self->wants_retained, false));
}

// Waking the loop costs more than a message, so what has already arrived is read first.
static int read_burst(MqttInlet *self) {
  MqttClient *client = &self->client;
  int status = MOSQ_ERR_SUCCESS, reads = 0;
  note_hearing(self);
  do {
    self->has_news = false;
    status = client->mosquitto.loop_read(client->handle, 1);
  } while (self->has_news && status == MOSQ_ERR_SUCCESS && ++reads < BURST_MESSAGES);
  if (reads || self->has_news) inbox_nudge(&client->inbox);
  return status;
}

// A broker with a small window stalls early in each group, at the same count. Groups then end at that count, for as
// long as new messages follow each at once.
static void learn_window(MqttInlet *self, int64_t now) {
  Group *group = &self->group;
  bool has_stalled = now >= group->began_at + GROUP_PERIOD && group->grew_at < group->began_at + GROUP_PERIOD / 2;
  bool has_followed = group->began_at < group->ended_at + GROUP_PERIOD / 2;
  if (group->count > group->window) group->window = MQTT_RECEIVE_MAXIMUM;
  if (!has_followed) group->window = usual_window(&self->client);
  if (has_followed && has_stalled && group->count == group->stalled_with) group->window = group->count;
  group->stalled_with = has_stalled ? group->count : 0;
}

static int64_t group_deadline(const MqttInlet *self) {
  const Group *group = &self->group;
  if (group->count == 0) return TIME_MAX;
  bool is_over = !self->inlet.defers_acks || 2 * group->count >= group->window || atomic_load(&self->is_hanging_up);
  return is_over ? 0 : group->began_at + GROUP_PERIOD;
}

// Returns whether the group may be acknowledged. A session that ends with this run has nothing to wait for.
static bool await_confirmation(MqttInlet *self) {
  if (self->client.session != SESSION_FOR_GOOD) return true;
  self->pinged_at = max_i64(self->pinged_at, self->group.ended_at);
  atomic_store(&self->is_awaiting, true);
  inbox_post(&self->client.inbox, NEWS_ANY);
  while (atomic_load(&self->is_awaiting)) {
    if (!hold_on(self) && atomic_load(&self->is_awaiting)) return false;
  }
  return true;
}

static void end_group(MqttInlet *self, int64_t now) {
  learn_window(self, now);
  self->group.count = 0;
  self->group.ended_at = clock_steady();
}

static void age_doubt(MqttInlet *self) {
  Doubt *doubt = &self->doubt;
  if (self->heard_at < doubt->written_at + 2 * SECOND * (int64_t)plan_size(self->client.setup.plan, "keepalive"))
    return;
  doubt->arrived = doubt->written;
  doubt->written = doubt->received;
  doubt->written_at = self->heard_at;
}

// A link that has died without a sound must not pass for a silent source. The longer the silence, the rarer the pings.
static int64_t probe_silence(MqttInlet *self, int64_t now) {
  if (self->probe_after == TIME_MAX || atomic_load(&self->is_unanswered)) return TIME_MAX;
  if (self->pinged_at > self->heard_at) {
    if (now < self->pinged_at + self->probe_after) return self->pinged_at + self->probe_after;
    atomic_store(&self->is_unanswered, true);
    inbox_post(&self->client.inbox, NEWS_ANY);
    return TIME_MAX;
  }
  int64_t due = self->heard_at + max_i64(self->probe_after, (self->heard_at - self->message_at) / 2);
  if (now < due) return due;
  self->pinged_at = now;
  mqtt_client_ping(&self->client);
  return now + self->probe_after;
}

// Over TLS one read can give any number of messages, and only the thread can wait until there is room for them.
static bool needs_thread(const MqttInlet *self) {
  return self->uses_tls || self->client.is_mid_packet || atomic_load(&self->is_hanging_up);
}

// The loop notices only messages, so it would miss the answer to a ping.
static bool is_worth_lending(MqttInlet *self, int64_t now) {
  bool is_steady = max_i64(self->message_gap, now - self->message_at) < LOAN_MESSAGE_GAP;
  bool awaits_answer = self->pinged_at > self->heard_at;
  return is_steady && !awaits_answer && !needs_thread(self) && atomic_exchange(&self->has_kept_up, false);
}

static int serve(MqttClient *client) {
  MqttInlet *self = client->owner;
  int64_t now = clock_steady();
  if (now >= group_deadline(self)) {
    if (!await_confirmation(self)) return MOSQ_ERR_SUCCESS;
    end_group(self, now);
  }
  if (self->group.count == 0) {
    if (atomic_load(&self->wants_retained))
      subscriptions_update(&self->subscriptions, atomic_exchange(&self->wants_retained, false));
    int status = mqtt_client_write(client);
    if (status != MOSQ_ERR_SUCCESS) return status;
    age_doubt(self);
  }
  if (atomic_load(&self->has_hung_up)) {
    hold_on(self);
    return MOSQ_ERR_SUCCESS;
  }
  bool is_last = atomic_load(&self->is_hanging_up);
  short events = client->is_mid_packet && self->group.count == 0 ? POLLIN | POLLOUT : POLLIN;
  int64_t deadline = is_last ? 0 : min_i64(group_deadline(self), probe_silence(self, now));
  if (is_worth_lending(self, now)) return loan_offer(&self->loan, min_i64(deadline, now + LOAN_PERIOD));
  if (mqtt_client_wait(client, events, deadline)) return read_burst(self);
  if (is_last) atomic_store(&self->has_hung_up, true);
  return MOSQ_ERR_SUCCESS;
}

static bool end(MqttClient *client) {
  MqttInlet *self = client->owner;
  atomic_store(&self->is_awaiting, false);
  return self->group.count == 0 || client->session != SESSION_FOR_GOOD;
}

static const MqttRole SUBSCRIBER = {prepare, note_acceptance, begin, serve, end};

// The loop's thread ---------------------------------------------------------------------------------------------------

// It connects only at the first `receive`, when any saved state and the journal have had their say.
static bool open_client(Inlet *inlet, Fault *fault) {
  MqttInlet *self = (MqttInlet *)inlet;
  return subscriptions_open(&self->subscriptions, fault) && mqtt_client_open(&self->client, fault);
}

static void swap_buffers(MqttInlet *self) {
  pthread_mutex_lock(&self->lock);
  Buffer filled = self->filling;
  bool is_awaited = self->awaits_swap;
  self->filling = (Buffer){.data = self->reading.data, .capacity = self->reading.capacity};
  self->awaits_swap = false;
  pthread_mutex_unlock(&self->lock);
  self->reading = filled;
  self->unread = buffer_bytes(&filled);
  if (is_awaited) mqtt_client_wake(&self->client);
}

static Delivered take_entry(MqttInlet *self) {
  Delivered head;
  memcpy(&head, bytes_take(&self->unread, sizeof head).data, sizeof head);
  self->frames[0] = bytes_take(&self->unread, head.topic_size);
  self->frames[1] =
      bytes_take(&self->unread, head.payload_size > self->client.setup.message_limit ? 0 : head.payload_size);
  return head;
}

static bool is_new(MqttInlet *self, const Delivered *head) {
  bool has_copies = self->subscriptions.filters->count > 1 && !head->is_retained;
  if (!head->id && !has_copies) return true;
  uint64_t hash = repeats_hash(self->frames[0], self->frames[1]);
  bool is_repeat = head->in_doubt && repeats_has(&self->repeats, head->id, hash, head->in_doubt);
  if (head->id) repeats_remember(&self->repeats, head->id, hash);
  bool is_copy = has_copies && repeats_is_copy(&self->repeats, hash, head->identifier);
  return !is_repeat && !is_copy;
}

// Once the thread waits it adds nothing, so the buffers are looked at only after that.
static bool awaits_confirmation(Inlet *inlet) {
  MqttInlet *self = (MqttInlet *)inlet;
  self->is_last_unstored = false;
  if (!atomic_load(&self->is_awaiting) || self->unread.size) return false;
  pthread_mutex_lock(&self->lock);
  bool is_all_taken = self->filling.size == 0;
  pthread_mutex_unlock(&self->lock);
  return is_all_taken;
}

static void confirm(Inlet *inlet) {
  MqttInlet *self = (MqttInlet *)inlet;
  atomic_store(&self->is_awaiting, false);
  mqtt_client_wake(&self->client);
}

// Without a journal, a message is acknowledged once the loop has taken it, and the loop has taken them all. As on the
// thread, a burst is read first: if the broker has hung up, a write would fail and lose what is still unread.
static int serve_on_loan(MqttInlet *self) {
  MqttClient *client = &self->client;
  self->has_news = false;
  int status = client->mosquitto.loop_read(client->handle, 1);
  if (status != MOSQ_ERR_SUCCESS || self->has_news) return status;
  atomic_store(&self->has_kept_up, true);
  if (self->group.count == 0 || self->inlet.defers_acks) return status;
  end_group(self, self->heard_at);
  return mqtt_client_write(client);
}

// The loop cannot wait for room, so it reads only into an empty buffer. Returns whether the connection is on loan.
static bool use_loan(MqttInlet *self) {
  if (!loan_enter(&self->loan)) return false;
  int status = self->filling.size ? MOSQ_ERR_SUCCESS : serve_on_loan(self);
  bool is_group_over =
      self->inlet.defers_acks ? self->heard_at >= group_deadline(self) : self->group.count >= BURST_MESSAGES;
  loan_leave(&self->loan, status, is_group_over || needs_thread(self));
  return true;
}

static Receipt refill(MqttInlet *self, Fault *fault) {
  MqttClient *client = &self->client;
  if (!client->is_running && !mqtt_client_start(client, fault)) return RECEIPT_FAILED;
  if (!inbox_check(&client->inbox, client->setup.console, fault)) return RECEIPT_FAILED;
  bool is_on_loan = use_loan(self);
  swap_buffers(self);
  if (self->unread.size) return RECEIPT_DATA;
  if (!is_on_loan) atomic_store(&self->has_kept_up, true);
  if (!self->inlet.defers_acks && awaits_confirmation(&self->inlet)) confirm(&self->inlet);
  return RECEIPT_NOTHING;
}

static Receipt receive(Inlet *inlet, size_t lane, Message *message, Fault *fault) {
  MqttInlet *self = (MqttInlet *)inlet;
  Delivered head;
  self->is_last_unstored = false;
  do {
    Receipt receipt = self->unread.size ? RECEIPT_DATA : refill(self, fault);
    if (receipt != RECEIPT_DATA) return receipt;
    head = take_entry(self);
  } while (!is_new(self, &head) || !head.is_wanted);
  self->id = head.id;
  self->is_last_unstored = head.id && inlet->defers_acks;
  inlet->mark = (Bytes){(const char *)&self->id, head.id ? sizeof self->id : 0};
  *message = (Message){.frames = self->frames, .frame_count = COUNT_OF(self->frames), .is_retained = head.is_retained};
  return head.payload_size == self->frames[1].size
             ? RECEIPT_DATA
             : refuse_oversize(fault, head.payload_size, self->client.setup.message_limit);
}

static void watch_client(Inlet *inlet, Watch *watch) {
  MqttInlet *self = (MqttInlet *)inlet;
  inbox_await(&self->client.inbox);
  pthread_mutex_lock(&self->lock);
  if (self->filling.size > 0 || !self->client.is_running) watch_until(watch, 0);
  pthread_mutex_unlock(&self->lock);
  loan_watch(&self->loan, watch);
  inbox_watch(&self->client.inbox, watch);
}

static Contact contact(Inlet *inlet) {
  MqttInlet *self = (MqttInlet *)inlet;
  bool is_up = atomic_load(&self->client.is_up) && !atomic_load(&self->is_unanswered);
  return (Contact){
      .is_up = is_up, .is_cut_off = !is_up && self->is_qos_1, .connections = atomic_load(&self->client.connections)};
}

// A message that the journal lacks is left out, so that it is taken when the broker sends it again.
static void persist(Inlet *inlet, Archive *archive, size_t unread) {
  MqttInlet *self = (MqttInlet *)inlet;
  if (!archive_enter(archive, "repeats")) return;
  repeats_persist(&self->repeats, archive, self->is_last_unstored);
  archive_leave(archive);
}

static void replayed(Inlet *inlet, size_t lane, const Message *message, Bytes mark) {
  MqttInlet *self = (MqttInlet *)inlet;
  if (mark.size != sizeof self->id || !message || message->frame_count != 2) return;
  memcpy(&self->id, mark.data, mark.size);
  repeats_remember(&self->repeats, self->id, repeats_hash(message->frames[0], message->frames[1]));
}

static void ask_for_retained(Inlet *inlet) {
  MqttInlet *self = (MqttInlet *)inlet;
  atomic_store(&self->wants_retained, self->takes_retained);
  mqtt_client_wake(&self->client);
}

static bool hang_up(Inlet *inlet) {
  MqttInlet *self = (MqttInlet *)inlet;
  if (!atomic_exchange(&self->is_hanging_up, true)) mqtt_client_wake(&self->client);
  return atomic_load(&self->client.is_up) && !atomic_load(&self->has_hung_up);
}

static void close_client(Inlet *inlet) {
  MqttInlet *self = (MqttInlet *)inlet;
  mqtt_client_close(&self->client);
  size_t unread = self->dropped;
  self->dropped = 0;
  for (int buffer = 0; buffer < 2; buffer++, swap_buffers(self)) {
    while (self->unread.size > 0) unread += take_entry(self).is_wanted;
  }
  if (unread > 0 && !(self->is_qos_1 && self->client.session == SESSION_FOR_GOOD)) {
    console_say(self->client.setup.console, "%zu messages from %s were left unread; at QoS 1, with --state or a %s",
                unread, self->client.url, "`client_id`, the broker would keep them");
  }
}

Inlet *mqtt_inlet_create(const ConnectorSetup *setup) {
  MqttInlet *self = ARENA_NEW(setup->arena, MqttInlet);
  self->inlet = (Inlet){.open = open_client,
                        .receive = receive,
                        .watch = watch_client,
                        .contact = contact,
                        .persist = persist,
                        .replayed = replayed,
                        .awaits_confirmation = awaits_confirmation,
                        .confirm = confirm,
                        .ask_for_retained = ask_for_retained,
                        .hang_up = hang_up,
                        .close = close_client};
  self->client.setup = setup_keep(setup);
  self->client.owner = self;
  self->client.role = &SUBSCRIBER;
  self->is_qos_1 = plan_size(setup->plan, "qos") > 0;
  self->takes_empty = plan_flag(setup->plan, "takes_empty");
  self->takes_retained = plan_flag(setup->plan, "retained");
  self->probe_after = plan_int(setup->plan, "probe_after", TIME_MAX);
  self->uses_tls = plan_flag(setup->plan, "uses_tls");
  loan_init(&self->loan, &self->client);
  self->doubt.received = REPEATS_REMEMBERED;  // all that an earlier run left is in doubt
  subscriptions_init(&self->subscriptions, setup->arena, &self->client);
  self->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  self->filling = arena_buffer(setup->arena, (uint64_t)setup->message_limit + MQTT_MAX_TOPIC_BYTES + sizeof(Delivered));
  self->reading = arena_buffer(setup->arena, self->filling.capacity);
  return &self->inlet;
}
