#include "connector/mqtt/acks.h"

#include "connector/mqtt/repeats.h"

// With a journal each group costs a sync, so it lasts this long unless the broker's window is half used first.
#define GROUP_PERIOD (250 * MILLISECOND)

enum { VERSION_3_WINDOW = 20 };  // which a client cannot ask to change; this is Mosquitto's

void acks_init(Acks *acks, const MqttClient *client) {
  *acks = (Acks){.client = client, .doubt.received = REPEATS_REMEMBERED};  // all that an earlier run left is in doubt
}

static size_t usual_window(const MqttClient *client) {
  return client->version == MQTT_PROTOCOL_V5 ? MQTT_RECEIVE_MAXIMUM : VERSION_3_WINDOW;
}

void acks_begin_connection(Acks *acks, int64_t now) {
  Doubt *doubt = &acks->doubt;
  acks->group = (Group){.window = usual_window(acks->client)};
  if (!acks->client->has_session) doubt->arrived = doubt->received;
  doubt->written = doubt->arrived;
  doubt->written_at = now;
}

uint16_t acks_in_doubt(const Acks *acks) {
  return (uint16_t)min_u64(acks->doubt.received - acks->doubt.arrived, REPEATS_REMEMBERED);
}

void acks_note_message(Acks *acks, int64_t now) {
  acks->doubt.received++;
  if (acks->group.count++ == 0) acks->group.began_at = now;
  acks->group.grew_at = now;
}

int64_t acks_group_deadline(const Acks *acks) {
  return 2 * acks->group.count >= acks->group.window ? 0 : acks->group.began_at + GROUP_PERIOD;
}

// A broker with a small window stalls early in each group, at the same count. Groups then end at that count, for as
// long as new messages follow each at once.
static void learn_window(Acks *acks, int64_t now) {
  Group *group = &acks->group;
  bool has_stalled = now >= group->began_at + GROUP_PERIOD && group->grew_at < group->began_at + GROUP_PERIOD / 2;
  bool has_followed = group->began_at < group->ended_at + GROUP_PERIOD / 2;
  if (group->count > group->window) group->window = MQTT_RECEIVE_MAXIMUM;
  if (!has_followed) group->window = usual_window(acks->client);
  if (has_followed && has_stalled && group->count == group->stalled_with) group->window = group->count;
  group->stalled_with = has_stalled ? group->count : 0;
}

void acks_end_group(Acks *acks, int64_t due_at) {
  learn_window(acks, due_at);
  acks->group.count = 0;
  acks->group.ended_at = clock_steady();
}

void acks_note_written(Acks *acks, int64_t heard_at) {
  Doubt *doubt = &acks->doubt;
  int64_t keepalive = SECOND * (int64_t)plan_size(acks->client->setup.plan, "keepalive");
  if (heard_at < doubt->written_at + 2 * keepalive) return;
  doubt->arrived = doubt->written;
  doubt->written = doubt->received;
  doubt->written_at = heard_at;
}
