// Bare libmosquitto, on the topic `ticks` of a broker on loopback, at QoS 0.
//   mqtt send PORT FILE
//   mqtt receive PORT COUNT
#include <mosquitto.h>

#include "ticks.h"

static void count_down(struct mosquitto *client, void *left, const struct mosquitto_message *message) {
  if (--*(long *)left == 0) mosquitto_disconnect(client);
}

static void send_ticks(struct mosquitto *client, Ticks ticks) {
  for (const uint8_t *tick = ticks.start; tick < ticks.end; tick += tick_size(tick)) {
    mosquitto_publish(client, NULL, "ticks", (int)tick_size(tick), tick, 0, false);
    while (mosquitto_want_write(client)) mosquitto_loop(client, -1, 1);
  }
  mosquitto_loop(client, 0, 1);  // to close with the broker's greeting unread would reset the connection
  mosquitto_disconnect(client);
}

int main(int argc, char **argv) {
  if (argc != 4) errx(2, "usage: mqtt send|receive PORT FILE|COUNT");
  long left = number(argv[3]);
  mosquitto_lib_init();
  struct mosquitto *client = mosquitto_new(NULL, true, &left);
  if (mosquitto_connect(client, "127.0.0.1", (int)number(argv[2]), 60) != MOSQ_ERR_SUCCESS) errx(1, "no broker");
  if (is(argv[1], "send")) {
    send_ticks(client, ticks_map(argv[3]));
  } else {
    mosquitto_message_callback_set(client, count_down);
    mosquitto_subscribe(client, NULL, "ticks", 0);
  }
  mosquitto_loop_forever(client, -1, 1);
}
