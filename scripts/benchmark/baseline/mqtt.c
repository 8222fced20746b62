// Bare libmosquitto, on the topic `ticks` of a broker on loopback. It subscribes at QoS 1.
//   mqtt send PORT FILE        publishes at QoS 0
//   mqtt assure PORT FILE      publishes at QoS 1
//   mqtt receive PORT COUNT
#include <mosquitto.h>

#include "ticks.h"

enum { IN_FLIGHT = 1000 };

static void count_down(struct mosquitto *client, void *left, const struct mosquitto_message *message) {
  if (--*(long *)left == 0) mosquitto_disconnect(client);
}

static void count_sent(struct mosquitto *client, void *unsent, int id) { --*(long *)unsent; }

static void send_ticks(struct mosquitto *client, Ticks ticks, int qos, long *unsent) {
  *unsent = 0;
  mosquitto_publish_callback_set(client, count_sent);
  for (const uint8_t *tick = ticks.start; tick < ticks.end; tick += tick_size(tick)) {
    ++*unsent;
    mosquitto_publish(client, NULL, "ticks", (int)tick_size(tick), tick, qos, false);
    while (mosquitto_want_write(client) || *unsent >= IN_FLIGHT) mosquitto_loop(client, -1, 1);
  }
  while (*unsent) mosquitto_loop(client, -1, 1);
  mosquitto_loop(client, 0, 1);  // to close with the broker's greeting unread would reset the connection
  mosquitto_disconnect(client);
}

int main(int argc, char **argv) {
  if (argc != 4) errx(2, "usage: mqtt send|assure|receive PORT FILE|COUNT");
  long left = number(argv[3]);
  mosquitto_lib_init();
  struct mosquitto *client = mosquitto_new(NULL, true, &left);
  mosquitto_max_inflight_messages_set(client, IN_FLIGHT);
  if (mosquitto_connect(client, "127.0.0.1", (int)number(argv[2]), 60) != MOSQ_ERR_SUCCESS) errx(1, "no broker");
  if (!is(argv[1], "receive")) {
    send_ticks(client, ticks_map(argv[3]), is(argv[1], "assure"), &left);
  } else {
    mosquitto_message_callback_set(client, count_down);
    mosquitto_subscribe(client, NULL, "ticks", 1);
  }
  mosquitto_loop_forever(client, -1, 1);
}
