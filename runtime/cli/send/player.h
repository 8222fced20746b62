// Sends messages at the pace that `weir send` was asked for.
#ifndef WEIR_CLI_SEND_PLAYER_H
#define WEIR_CLI_SEND_PLAYER_H

#include "cli/tap.h"

typedef struct SendCall {
  EndpointCall shared;
  double rate, speed;  // each is 0 if not given
  const char *format;  // of the messages: the one that was asked for, or else the endpoint's
  const char *time_field;
} SendCall;

typedef struct Player {
  const SendCall *call;
  Tap tap;  // on the file
  Channel *output;
  bool has_own_topic;  // the endpoint names a topic, which replaces those of the messages
  uint64_t sent, unheard;
  uint64_t refused_later;  // of those that were sent
  int64_t began_at;    // on the steady clock, when the first message was taken; later by as much as the peer held it up
  int64_t first_time;  // the first message's own time
  int64_t last_due;
} Player;

// Starts to count the messages that the peer refuses after the output has taken them.
void player_begin(Player *player);

// Waits until the message is due and the peer has room. `arrival` is its own time, for --speed.
void player_play(Player *player, const Message *message);

// Plays each record of a JSON, CSV or msgpack file as one message.
void player_play_records(Player *player);

// Waits for the last message to leave, and says what was sent.
void player_finish(Player *player);

#endif
