#include "connector/mqtt/subscriptions.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "connector/support.h"
#include "store/folder.h"

enum { KNOWN_SLACK_BYTES = 64 * 1024, HIGHEST_IDENTIFIER = (1 << 28) - 1, HASH_DIGITS = 16, UNSURE = '?' };

typedef struct HexHash {
  char text[HASH_DIGITS + 1];
} HexHash;

static HexHash hex_hash(const char *text) {
  HexHash hash;
  snprintf(hash.text, sizeof hash.text, "%016" PRIx64, checksum_of(bytes_of(text), 0));
  return hash;
}

// What is known -------------------------------------------------------------------------------------------------------

static const char *after(const char *text) { return text + strlen(text) + 1; }
static const char *end_of_known(const Subscriptions *self) { return self->known.data + self->known.size; }
static char qos_digit(const Subscriptions *self) { return (char)('0' + plan_size(self->client->setup.plan, "qos")); }

static bool is_known(const Subscriptions *self, const char *filter, char digit) {
  for (const char *known = after(self->known.data); known < end_of_known(self); known = after(known)) {
    if (known[0] == digit && strcmp(known + 1, filter) == 0) return true;
  }
  return false;
}

static bool script_has(const Subscriptions *self, const char *filter) {
  for (size_t i = 0; i < self->filters->count; i++) {
    if (strcmp(self->filters->items[i].text.data, filter) == 0) return true;
  }
  return false;
}

static bool has_dropped_filter(const Subscriptions *self) {
  for (const char *known = after(self->known.data); known < end_of_known(self); known = after(known)) {
    if (known[0] && !script_has(self, known + 1)) return true;
  }
  return false;
}

static HexHash peer_hash(const Subscriptions *self) { return hex_hash(plan_text(self->client->setup.plan, "peer")); }

static void forget_filters(Subscriptions *self) {
  buffer_truncate(&self->known, 0);
  buffer_append(&self->known, (Bytes){peer_hash(self).text, HASH_DIGITS});
  buffer_append(&self->known, (Bytes){self->client->id, strlen(self->client->id) + 1});
}

static bool add_known(Subscriptions *self, Bytes filter, char digit) {
  if (filter.size + 2 > self->known.capacity - self->known.size) return false;
  buffer_append(&self->known, (Bytes){&digit, 1});
  buffer_append(&self->known, (Bytes){filter.data, filter.size + 1});
  return true;
}

// The file ------------------------------------------------------------------------------------------------------------

static Path folder_of(const Subscriptions *self) { return path_in(self->client->setup.state_directory, "mqtt"); }

// The plan's `session` says whose it is: the source's, or that of the `client_id` that the script gives.
static HexHash own_name(const Subscriptions *self) { return hex_hash(plan_text(self->client->setup.plan, "session")); }

static bool save_known(const Subscriptions *self, Fault *fault) {
  return !self->client->setup.state_directory ||
         folder_put(folder_of(self).text, own_name(self).text, buffer_bytes(&self->known), fault);
}

static void save_or_say(Subscriptions *self) {
  Fault fault;
  if (!save_known(self, &fault)) inbox_say(&self->client->inbox, "%s", fault.detail);
}

static bool load_known(Subscriptions *self, const char *name) {
  Buffer *known = &self->known;
  return folder_get(folder_of(self).text, name, known) && known->size > 0 && known->data[known->size - 1] == '\0' &&
         strlen(known->data) > HASH_DIGITS;
}

// The plan's `sessions` are those that the script has at the same peer.
static bool is_in_use(const Plan *sessions, const char *name) {
  for (size_t i = 0; i < sessions->count; i++) {
    if (strcmp(hex_hash(sessions->items[i].key).text, name) == 0) return true;
  }
  return false;
}

static bool shares_a_filter(const Subscriptions *self) {
  for (const char *known = after(self->known.data); known < end_of_known(self); known = after(known)) {
    if (known[0] && script_has(self, known + 1)) return true;
  }
  return false;
}

// Loads a file that is for the same peer and that no source of the script names, and gives it this source's name.
static bool adopt_orphan(Subscriptions *self, bool must_share_a_filter) {
  const Plan *sessions = plan_get(self->client->setup.plan, "sessions");
  Path folder = folder_of(self);
  DIR *listing = opendir(folder.text);
  bool is_adopted = false;
  for (const struct dirent *entry = NULL; listing && !is_adopted && (entry = readdir(listing));) {
    const char *name = entry->d_name;
    if (strlen(name) != HASH_DIGITS || is_in_use(sessions, name) || !load_known(self, name)) continue;
    if (memcmp(self->known.data, peer_hash(self).text, HASH_DIGITS) != 0) continue;
    if (must_share_a_filter && !shares_a_filter(self)) continue;
    is_adopted = rename(path_in(folder.text, name).text, path_in(folder.text, own_name(self).text).text) == 0;
  }
  if (listing) closedir(listing);
  return is_adopted;
}

// Where the script has several sessions at one peer, an orphan with other filters may belong to another of them.
static bool find_file(Subscriptions *self) {
  bool is_alone = plan_get(self->client->setup.plan, "sessions")->count == 1;
  return load_known(self, own_name(self).text) || adopt_orphan(self, true) || (is_alone && adopt_orphan(self, false));
}

// The source keeps its id if its `url` is edited, as that may be another name for the same broker.
static bool note_peer(Subscriptions *self, Fault *fault) {
  HexHash peer = peer_hash(self);
  if (memcmp(self->known.data, peer.text, HASH_DIGITS) == 0) return true;
  memcpy(self->known.data, peer.text, HASH_DIGITS);
  return save_known(self, fault);
}

void subscriptions_init(Subscriptions *self, Arena *arena, MqttClient *client) {
  *self = (Subscriptions){.client = client, .filters = plan_get(client->setup.plan, "topics")};
  uint64_t bytes = KNOWN_SLACK_BYTES;
  for (size_t i = 0; i < self->filters->count; i++) bytes += self->filters->items[i].text.size + 2;
  self->known = arena_buffer(arena, bytes);
  self->requests = ARENA_ARRAY(arena, int, self->filters->count);
}

bool subscriptions_open(Subscriptions *self, Fault *fault) {
  MqttClient *client = self->client;
  const char *given = plan_text(client->setup.plan, "client_id");
  client->session = given || client->setup.state_directory ? SESSION_FOR_GOOD : SESSION_OF_THIS_RUN;
  if (client->setup.state_directory && find_file(self)) {
    snprintf(client->id, sizeof client->id, "%s", given ? given : self->known.data + HASH_DIGITS);
    return note_peer(self, fault);
  }
  uint64_t random = 0;
  if (!given && getentropy(&random, sizeof random) != 0) return fault_from_errno(fault, "make", "a client id");
  snprintf(client->id, sizeof client->id, "weir%016" PRIx64, random);  // within the 23 bytes that all brokers take
  if (given) snprintf(client->id, sizeof client->id, "%s", given);
  forget_filters(self);
  return given || save_known(self, fault);
}

// Requests ------------------------------------------------------------------------------------------------------------

// It follows from the text, so that it stays the same through edits of the list.
static uint32_t identifier_of(Bytes filter) { return 1 + (uint32_t)(checksum_of(filter, 0) % HIGHEST_IDENTIFIER); }

static void note_request(Subscriptions *self, int status) {
  MqttClient *client = self->client;
  self->unanswered++;
  if (status == MOSQ_ERR_SUCCESS || status == MOSQ_ERR_NO_CONN) return;
  inbox_fail(&client->inbox, "cannot subscribe at %s: %s", client->url, client->mosquitto.strerror(status));
}

static void subscribe(Subscriptions *self, size_t index, bool wants_retained) {
  MqttClient *client = self->client;
  const Plan *plan = client->setup.plan;
  Bytes filter = self->filters->items[index].text;
  mosquitto_property *properties = NULL;
  if (client->has_subscription_ids && (self->filters->count > 1 || has_dropped_filter(self))) {
    client->mosquitto.property_add_varint(&properties, MQTT_PROP_SUBSCRIPTION_IDENTIFIER, identifier_of(filter));
  }
  int options = wants_retained ? MQTT_SUB_OPT_SEND_RETAIN_ALWAYS : MQTT_SUB_OPT_SEND_RETAIN_NEW;
  if (!plan_flag(plan, "retained")) options = MQTT_SUB_OPT_SEND_RETAIN_NEVER;
  note_request(self, client->mosquitto.subscribe_v5(client->handle, &self->requests[index], filter.data,
                                                    (int)plan_size(plan, "qos"), options, properties));
  client->mosquitto.property_free_all(&properties);
}

// Saves as UNSURE each filter that is about to be asked for or given up. If the run ends before the broker answers, the
// next one asks again, whichever filters its script has.
static void note_changes(Subscriptions *self) {
  bool has_changed = false;
  for (char *known = (char *)after(self->known.data); known < end_of_known(self); known = (char *)after(known)) {
    if (!known[0] || (known[0] == qos_digit(self) && script_has(self, known + 1))) continue;
    known[0] = UNSURE;
    has_changed = true;
  }
  for (const Plan *filter = self->filters->items; filter < self->filters->items + self->filters->count; filter++) {
    if (!is_known(self, filter->text.data, qos_digit(self)) && !is_known(self, filter->text.data, UNSURE))
      has_changed |= add_known(self, filter->text, UNSURE);
  }
  if (has_changed) save_or_say(self);
}

void subscriptions_update(Subscriptions *self, bool wants_retained) {
  MqttClient *client = self->client;
  note_changes(self);
  self->unanswered = 0;
  for (size_t i = 0; i < self->filters->count; i++) {
    self->requests[i] = 0;
    if (wants_retained || !is_known(self, self->filters->items[i].text.data, qos_digit(self)))
      subscribe(self, i, wants_retained);
  }
  for (const char *known = after(self->known.data); known < end_of_known(self); known = after(known)) {
    if (known[0] && !script_has(self, known + 1))
      note_request(self, client->mosquitto.unsubscribe(client->handle, NULL, known + 1));
  }
}

// The file is written before the broker is asked, or a crash could leave it naming filters of the session that is gone.
void subscriptions_lose_session(Subscriptions *self) {
  if (after(self->known.data) == end_of_known(self)) return;
  forget_filters(self);
  save_or_say(self);
}

void subscriptions_note_answer(Subscriptions *self, int id, bool is_granted) {
  MqttClient *client = self->client;
  for (size_t i = 0; !is_granted && i < self->filters->count; i++) {
    if (self->requests[i] == id)
      inbox_fail(&client->inbox, "%s refuses the topic %s", client->url, self->filters->items[i].text.data);
  }
  if (!is_granted || !self->unanswered || --self->unanswered) return;
  forget_filters(self);
  for (size_t i = 0; i < self->filters->count; i++) add_known(self, self->filters->items[i].text, qos_digit(self));
  save_or_say(self);
}

bool subscriptions_may_overlap(const Subscriptions *self) {
  return self->filters->count > 1 || (self->unanswered && has_dropped_filter(self));
}

// A shared subscription is "$share/GROUP/FILTER", or with some brokers "$queue/FILTER".
static const char *without_share(const char *filter) {
  if (bytes_start_with(bytes_of(filter), bytes_of("$queue/"))) return strchr(filter, '/') + 1;
  const char *slash =
      bytes_start_with(bytes_of(filter), bytes_of("$share/")) ? strchr(strchr(filter, '/') + 1, '/') : NULL;
  return slash ? slash + 1 : filter;
}

uint32_t subscriptions_match(const Subscriptions *self, const char *topic) {
  for (const Plan *filter = self->filters->items; filter < self->filters->items + self->filters->count; filter++) {
    bool matches = false;
    self->client->mosquitto.topic_matches_sub(without_share(filter->text.data), topic, &matches);
    if (matches) return identifier_of(filter->text);
  }
  return 0;
}
