#include "cli/send/player.h"

#include <inttypes.h>

// If a peer blocks the player for longer than this, the player goes on at its usual pace instead of catching up in a
// burst.
#define MOST_CATCHING_UP SECOND
#define NOTICE_AFTER SECOND

// On the steady clock.
static int64_t due_at(const Player *player, const Message *message) {
  const SendCall *call = player->call;
  double offset = call->rate ? (double)player->sent * SECOND / call->rate
                             : (double)time_subtract(message->arrival, player->first_time) / call->speed;
  return offset < 0x1p62 ? time_add(player->began_at, offset > 0 ? (int64_t)offset : 0) : TIME_MAX;
}

// Returns whether to go on.
static bool sleep_until(Player *player, int64_t deadline, bool is_blocked) {
  Outlet *outlet = player->output->outlet;
  Station *station = player->tap.station;
  Watch watch;
  watch.count = 0;
  watch.deadline = min_i64(deadline, player->tap.deadline);
  if (outlet->watch) outlet->watch(outlet, &watch, is_blocked);
  if (station_goes_on(station)) context_sleep(&station->context, &watch);
  return channel_service(player->output) && station_goes_on(station) && clock_steady() < player->tap.deadline;
}

// A message that is out of order goes at once, and does not move the schedule.
static bool keep_pace(Player *player, const Message *message) {
  int64_t due = due_at(player, message);
  if (due < player->last_due) return true;
  int64_t delay = clock_steady() - due;
  if (delay > MOST_CATCHING_UP) player->began_at += delay;
  player->last_due = due_at(player, message);
  while (clock_steady() < due) {
    if (!sleep_until(player, due, false)) return false;
  }
  return true;
}

static Delivery offer(const Player *player, const Message *message, Fault *fault) {
  const EndpointCall *call = &player->call->shared;
  Outlet *outlet = player->output->outlet;
  size_t count = message->frame_count;
  if (outlet->send_frames && !call->topic_count) return outlet->send_frames(outlet, message->frames, count, fault);
  Bytes frames[MESSAGE_MAX_FRAMES] = {0};  // the first is the topic
  memcpy(frames + (count == 1), message->frames, count * sizeof(Bytes));
  count = max_size(count, 2);
  if (call->topic_count) frames[0] = call->topics[0].text;
  if (outlet->send_frames) return outlet->send_frames(outlet, frames, count, fault);
  return outlet->send(outlet, player->has_own_topic ? (Bytes){0} : frames[0], frames[count - 1], fault);
}

// DELIVERY_FULL if the wait was cut short.
static Delivery deliver(Player *player, const Message *message, Fault *fault) {
  int64_t notice_at = player->sent ? TIME_MAX : clock_steady() + NOTICE_AFTER;
  for (;;) {
    Delivery delivery = offer(player, message, fault);
    if (delivery != DELIVERY_FULL || !sleep_until(player, notice_at, true)) return delivery;
    if (clock_steady() < notice_at) continue;
    console_say(&player->tap.station->around.console, "waiting for a peer on %s", channel_text(player->output));
    notice_at = TIME_MAX;
  }
}

static void note_refusal(void *context, Bytes topic, Bytes payload, const Fault *fault) {
  Player *player = context;
  player->refused_later++;
  tap_refuse(&player->tap, fault);
}

void player_begin(Player *player) { player->output->outlet->refusals = (Refusals){note_refusal, player}; }

void player_play(Player *player, const Message *message) {
  const SendCall *call = player->call;
  if (player->sent && (call->rate || call->speed) && !keep_pace(player, message)) return;
  Fault fault;
  Delivery delivery = deliver(player, message, &fault);
  if (delivery == DELIVERY_FAILED) station_fail(player->tap.station, &fault);
  if (delivery == DELIVERY_REFUSED) tap_refuse(&player->tap, &fault);
  if (delivery != DELIVERY_SENT && delivery != DELIVERY_UNHEARD) return;
  player->unheard += delivery == DELIVERY_UNHEARD;
  channel_service(player->output);
  if (player->sent++) return;
  player->began_at = clock_steady();
  player->first_time = message->arrival;
  if (call->shared.duration) player->tap.deadline = time_add(player->began_at, call->shared.duration);
}

void player_finish(Player *player) {
  Station *station = player->tap.station;
  uint64_t undelivered = channel_drain(player->output, !station->context.has_failed);
  if (station->context.has_failed && !player->sent) return;
  tap_report(&player->tap, "sent", player->sent - player->refused_later);
  if (player->unheard) {
    console_say(&station->around.console, "%" PRIu64 " of them had no subscriber", player->unheard);
  }
  if (undelivered) console_say(&station->around.console, "the last %" PRIu64 " had not left yet", undelivered);
}
