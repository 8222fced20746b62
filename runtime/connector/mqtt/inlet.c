// Subscribes to MQTT topics.
//
// The client's thread passes messages to the loop (deliveries.h). When there is no room it waits, and so holds the
// broker back. While messages come often and the loop keeps up, the thread lends it the connection (loan.h), and the
// loop reads it itself, one message at a time.
//
// At the end of each group of messages (acks.h), the thread waits until the loop has taken the group and the journal
// has synced it, and only then lets the library write the acknowledgements. While it waits it pings.
#include "connector/catalog.h"
#include "connector/mqtt/acks.h"
#include "connector/mqtt/deliveries.h"
#include "connector/mqtt/loan.h"
#include "connector/mqtt/repeats.h"
#include "connector/mqtt/subscriptions.h"
#include "connector/support.h"

#define HOLDING_PING_PERIOD (2 * SECOND)  // within the shortest keepalive that the library takes
// If the loop stalls during a loan, nobody reads until the loan ends, and a broker drops what its queue cannot hold. So
// a loan is short. Ending it costs a wake-up, so it is offered only where several messages will come during it.
#define LOAN_PERIOD (10 * MILLISECOND)
#define LOAN_MESSAGE_GAP (LOAN_PERIOD / 3)

enum { SUBACK_REFUSED = 0x80, BURST_MESSAGES = 256 };

typedef struct MqttInlet {
  Inlet inlet;
  MqttClient client;
  bool is_qos_1, takes_empty, takes_retained;
  int64_t probe_after;  // a silence this long is checked with a ping, before it can count toward `idle`
  bool uses_tls;
  Loan loan;
  Deliveries deliveries;

  // The thread's own.
  Subscriptions subscriptions;
  Acks acks;
  size_t dropped;         // because the inlet closed
  bool has_news;          // its last read gave a message
  bool is_watching_dups;  // through the log callback, which costs too much to leave on
  bool is_marked_dup;     // the message being read
  int64_t heard_at, message_at, pinged_at;
  int64_t message_gap;  // between the last two

  atomic_bool wants_retained, is_unanswered;
  atomic_bool is_hanging_up, has_hung_up;
  atomic_bool has_kept_up;  // the loop has run out of messages since the last loan began
  atomic_bool is_awaiting;  // the thread waits for the end of a group; the loop clears it

  // The loop's own.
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

static void deliver(MqttInlet *self, const Delivered *head, Bytes topic, const char *payload) {
  while (!deliveries_add(&self->deliveries, head, topic, payload)) {
    self->pinged_at = max_i64(self->pinged_at, self->heard_at);
    inbox_nudge(&self->client.inbox);
    if (hold_on(self)) continue;
    self->dropped++;
    return;
  }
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
    head->in_doubt = acks_in_doubt(&self->acks);
  } else if (self->is_watching_dups) {  // what a broker sends again comes before anything new
    self->is_watching_dups = false;
    client->mosquitto.log_callback_set(client->handle, NULL);
  }
  acks_note_message(&self->acks, self->heard_at);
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
  head.may_be_copy = !message->retain && subscriptions_may_overlap(&self->subscriptions);
  deliver(self, &head, topic, payload.data);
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

static void note_acceptance(MqttClient *client) {
  MqttInlet *self = client->owner;
  self->heard_at = self->message_at = self->pinged_at = clock_steady();
  acks_begin_connection(&self->acks, self->heard_at);
  self->is_watching_dups = client->has_session;
  self->is_marked_dup = false;
  atomic_store(&self->is_unanswered, false);
  if (client->has_session) client->mosquitto.log_callback_set(client->handle, note_dup_flag);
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

static bool owes_acks(const MqttInlet *self) { return self->acks.group.count > 0; }

static int64_t group_deadline(const MqttInlet *self) {
  if (!owes_acks(self)) return TIME_MAX;
  return self->inlet.defers_acks && !atomic_load(&self->is_hanging_up) ? acks_group_deadline(&self->acks) : 0;
}

// Returns whether the group may be acknowledged. A session that ends with this run has nothing to wait for.
static bool await_confirmation(MqttInlet *self) {
  if (self->client.session != SESSION_FOR_GOOD) return true;
  self->pinged_at = max_i64(self->pinged_at, self->acks.group.ended_at);
  atomic_store(&self->is_awaiting, true);
  inbox_post(&self->client.inbox, NEWS_ANY);
  while (atomic_load(&self->is_awaiting)) {
    if (!hold_on(self) && atomic_load(&self->is_awaiting)) return false;
  }
  return true;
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
    acks_end_group(&self->acks, now);
  }
  if (!owes_acks(self)) {
    if (atomic_load(&self->wants_retained))
      subscriptions_update(&self->subscriptions, atomic_exchange(&self->wants_retained, false));
    int status = mqtt_client_write(client);
    if (status != MOSQ_ERR_SUCCESS) return status;
    acks_note_written(&self->acks, self->heard_at);
  }
  if (atomic_load(&self->has_hung_up)) {
    hold_on(self);
    return MOSQ_ERR_SUCCESS;
  }
  bool is_last = atomic_load(&self->is_hanging_up);
  short events = client->is_mid_packet && !owes_acks(self) ? POLLIN | POLLOUT : POLLIN;
  int64_t deadline = is_last ? 0 : min_i64(group_deadline(self), probe_silence(self, now));
  if (is_worth_lending(self, now)) return loan_offer(&self->loan, min_i64(deadline, now + LOAN_PERIOD));
  if (mqtt_client_wait(client, events, deadline)) return read_burst(self);
  if (is_last) atomic_store(&self->has_hung_up, true);
  return MOSQ_ERR_SUCCESS;
}

static bool end(MqttClient *client) {
  MqttInlet *self = client->owner;
  atomic_store(&self->is_awaiting, false);
  return !owes_acks(self) || client->session != SESSION_FOR_GOOD;
}

static const MqttRole SUBSCRIBER = {prepare, note_acceptance, begin, serve, end};

// The loop's thread ---------------------------------------------------------------------------------------------------

// It connects only at the first `receive`, when any saved state and the journal have had their say.
static bool open_client(Inlet *inlet, Fault *fault) {
  MqttInlet *self = (MqttInlet *)inlet;
  return subscriptions_open(&self->subscriptions, fault) && mqtt_client_open(&self->client, fault);
}

static void swap_buffers(MqttInlet *self) {
  if (deliveries_swap(&self->deliveries)) mqtt_client_wake(&self->client);
}

static Delivered take_entry(MqttInlet *self) {
  return deliveries_take(&self->deliveries, &self->frames[0], &self->frames[1]);
}

static bool is_new(MqttInlet *self, const Delivered *head) {
  if (!head->id && !head->may_be_copy) return true;
  uint64_t hash = repeats_hash(self->frames[0], self->frames[1]);
  bool is_repeat = head->in_doubt && repeats_has(&self->repeats, head->id, hash, head->in_doubt);
  if (head->id) repeats_remember(&self->repeats, head->id, hash);
  bool is_copy = head->may_be_copy && repeats_is_copy(&self->repeats, hash, head->identifier);
  return !is_repeat && !is_copy;
}

// Once the thread waits it adds nothing, so the buffers are looked at only after that.
static bool awaits_confirmation(Inlet *inlet) {
  MqttInlet *self = (MqttInlet *)inlet;
  self->is_last_unstored = false;
  return atomic_load(&self->is_awaiting) && !self->deliveries.unread.size && !deliveries_have_more(&self->deliveries);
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
  if (!owes_acks(self) || self->inlet.defers_acks) return status;
  acks_end_group(&self->acks, self->heard_at);
  return mqtt_client_write(client);
}

// The loop cannot wait for room, so it reads only into an empty buffer. Returns whether the connection is on loan.
static bool use_loan(MqttInlet *self) {
  if (!loan_enter(&self->loan)) return false;
  int status = deliveries_have_more(&self->deliveries) ? MOSQ_ERR_SUCCESS : serve_on_loan(self);
  bool is_group_over =
      self->inlet.defers_acks ? self->heard_at >= group_deadline(self) : self->acks.group.count >= BURST_MESSAGES;
  loan_leave(&self->loan, status, is_group_over || needs_thread(self));
  return true;
}

static Receipt refill(MqttInlet *self, Fault *fault) {
  MqttClient *client = &self->client;
  if (!client->is_running && !mqtt_client_start(client, fault)) return RECEIPT_FAILED;
  if (!inbox_check(&client->inbox, client->setup.console, fault)) return RECEIPT_FAILED;
  bool is_on_loan = use_loan(self);
  swap_buffers(self);
  if (self->deliveries.unread.size) return RECEIPT_DATA;
  if (!is_on_loan) atomic_store(&self->has_kept_up, true);
  if (!self->inlet.defers_acks && awaits_confirmation(&self->inlet)) confirm(&self->inlet);
  return RECEIPT_NOTHING;
}

static Receipt receive(Inlet *inlet, size_t lane, Message *message, Fault *fault) {
  MqttInlet *self = (MqttInlet *)inlet;
  Delivered head;
  self->is_last_unstored = false;
  do {
    Receipt receipt = self->deliveries.unread.size ? RECEIPT_DATA : refill(self, fault);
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
  if (deliveries_have_more(&self->deliveries) || !self->client.is_running) watch_until(watch, 0);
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
    while (self->deliveries.unread.size > 0) unread += take_entry(self).is_wanted;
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
  acks_init(&self->acks, &self->client);
  subscriptions_init(&self->subscriptions, setup->arena, &self->client);
  deliveries_init(&self->deliveries, setup->arena, setup->message_limit);
  return &self->inlet;
}
