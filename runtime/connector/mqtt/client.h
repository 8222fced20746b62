// A connection to an MQTT broker, which a thread of its own makes, serves and makes again.
//
// Legal order: create, set callbacks of your own, start, use, close. Callbacks get the client as their context.
#ifndef WEIR_CONNECTOR_MQTT_CLIENT_H
#define WEIR_CONNECTOR_MQTT_CLIENT_H

#include <mosquitto.h>

#include "connector/inbox.h"

// clang-format off
#define MOSQUITTO_FUNCTIONS(F) \
  F(lib_init) F(new) F(destroy) F(strerror) F(connack_string) F(threaded_set) F(int_option) F(username_pw_set) \
  F(tls_set) F(connect) F(reconnect) F(disconnect) F(loop) F(loop_write) F(subscribe_multiple) F(publish) \
  F(connect_with_flags_callback_set) F(log_callback_set) F(message_callback_set) F(publish_callback_set) \
  F(subscribe_callback_set) F(loop_read)
// clang-format on

#define MOSQUITTO_POINTER(function) __typeof__(mosquitto_##function) *function;  // NOLINT(bugprone-macro-parentheses)
typedef struct Mosquitto {
  MOSQUITTO_FUNCTIONS(MOSQUITTO_POINTER)
} Mosquitto;

enum { MQTT_MAX_TOPIC_BYTES = 65535 };

typedef struct MqttClient MqttClient;

struct MqttClient {
  ConnectorSetup setup;
  void *owner;
  // Called on the client's thread when the broker has accepted it, and when that connection has ended.
  void (*on_change)(MqttClient *client, bool is_connected);
  // Called there each time that the connection has been served. Returns the library's status. May be NULL.
  int (*on_served)(MqttClient *client, int status);
  const char *url;
  Mosquitto mosquitto;
  struct mosquitto *handle;
  Inbox inbox;
  pthread_t thread;
  bool is_running;
  atomic_bool is_stopping;

  // The thread's own.
  bool is_accepted, has_session, was_ever_accepted;
  bool is_refused;  // trying again will not help unless somebody changes something
  char cause[256];  // of the failure of this attempt, where the library gave more than a code
};

// With `keeps_session` the broker holds messages for this `client_id` while it is away.
bool mqtt_client_create(MqttClient *client, bool keeps_session, Fault *fault);
bool mqtt_client_start(MqttClient *client, Fault *fault);
void mqtt_client_close(MqttClient *client);

#endif
