// A connection to an MQTT broker, which a thread of its own makes, serves and makes again.
//
// Legal order: create, set callbacks of your own, start, use, stop, close. Callbacks get the client as their context.
#ifndef WEIR_CONNECTOR_MQTT_CLIENT_H
#define WEIR_CONNECTOR_MQTT_CLIENT_H

#include <mosquitto.h>

#include "connector/inbox.h"

// clang-format off
#define MOSQUITTO_FUNCTIONS(F) \
  F(lib_init) F(new) F(destroy) F(strerror) F(connack_string) F(threaded_set) F(int_option) F(username_pw_set) \
  F(tls_set) F(connect) F(reconnect) F(disconnect) F(loop) F(loop_write) F(subscribe_multiple) F(publish) \
  F(connect_with_flags_callback_set) F(log_callback_set) F(message_callback_set) F(publish_callback_set) \
  F(subscribe_callback_set) F(loop_read) F(loop_misc) F(socket) F(want_write)
// clang-format on

#define MOSQUITTO_POINTER(function) __typeof__(mosquitto_##function) *function;  // NOLINT(bugprone-macro-parentheses)
typedef struct Mosquitto {
  MOSQUITTO_FUNCTIONS(MOSQUITTO_POINTER)
} Mosquitto;

enum {
  MQTT_MAX_TOPIC_BYTES = 65535,
  MQTT_WAIT_MS = 1000,  // the library sends its pings only between waits
};

typedef struct MqttClient MqttClient;

struct MqttClient {
  ConnectorSetup setup;
  void *owner;
  // Called on the client's thread when the broker has accepted it, and when that connection has ended.
  void (*on_change)(MqttClient *client, bool is_connected);
  // Waits a while for the accepted connection, and serves it. Returns the library's status. NULL for the library's way.
  int (*serve_once)(MqttClient *client);
  const char *url;
  Mosquitto mosquitto;
  struct mosquitto *handle;
  Inbox inbox;
  pthread_t thread;
  bool is_running;
  atomic_bool is_stopping;
  int stop_descriptor;  // readable from then on, for the thread to sleep on

  // The thread's own.
  bool is_accepted, has_session, was_ever_accepted;
  bool is_refused;     // trying again will not help unless somebody changes something
  char cause[256];     // of the failure of this attempt, where the library gave more than a code
  char reported[256];  // the cause that was named last
};

// With `keeps_session` the broker holds messages for this `client_id` while it is away.
bool mqtt_client_create(MqttClient *client, bool keeps_session, Fault *fault);
bool mqtt_client_start(MqttClient *client, Fault *fault);
void mqtt_client_stop(MqttClient *client);

// With `takes_leave` it first sends what the library has queued, acknowledgements among it.
void mqtt_client_close(MqttClient *client, bool takes_leave);

#endif
