// A connection to an MQTT broker, which a thread of its own makes, serves and makes again. It speaks version 5 where
// the broker does, else 3.1.1.
//
// Each connection gets a new handle of the library's, which only that thread uses, unless it lends it (loan.h). So the
// library never sends anything again by itself.
//
// Legal order: open, start, use, close. The library's callbacks get the client as their context.
#ifndef WEIR_CONNECTOR_MQTT_CLIENT_H
#define WEIR_CONNECTOR_MQTT_CLIENT_H

#include <mosquitto.h>
#include <mqtt_protocol.h>

#include "connector/inbox.h"

// clang-format off
#define MOSQUITTO_FUNCTIONS(F) \
  F(lib_init) F(new) F(destroy) F(strerror) F(connack_string) F(reason_string) F(threaded_set) F(int_option) \
  F(string_option) F(username_pw_set) F(tls_set) F(will_set) F(connect_bind_v5) F(disconnect_v5) F(loop) F(loop_read) \
  F(loop_write) F(loop_misc) F(socket) F(want_write) F(ssl_get) F(subscribe_v5) F(unsubscribe) F(publish) \
  F(pub_topic_check2) F(validate_utf8) F(topic_matches_sub) F(property_add_int32) \
  F(property_add_varint) F(property_read_byte) F(property_read_int16) F(property_read_varint) F(property_free_all) \
  F(connect_v5_callback_set) F(disconnect_callback_set) F(log_callback_set) F(message_v5_callback_set) \
  F(publish_v5_callback_set) F(subscribe_callback_set) F(unsubscribe_callback_set)
// clang-format on

#define MOSQUITTO_POINTER(function) __typeof__(mosquitto_##function) *function;  // NOLINT(bugprone-macro-parentheses)
typedef struct Mosquitto {
  MOSQUITTO_FUNCTIONS(MOSQUITTO_POINTER)
} Mosquitto;

enum {
  MQTT_MAX_TOPIC_BYTES = 65535,
  MQTT_RECEIVE_MAXIMUM = 1000,  // the messages that a broker may send without waiting for acknowledgements
  MQTT_ID_BYTES = 256,
};

// How long a broker keeps the session after a connection ends.
typedef enum MqttSession {
  SESSION_NONE,
  SESSION_OF_THIS_RUN,  // for an hour, and not past `close`. Version 3.1.1 cannot say that, and has none
  SESSION_FOR_GOOD,
} MqttSession;

typedef struct MqttClient MqttClient;

// What an inlet or an outlet does with a connection. All are called on the client's thread.
typedef struct MqttRole {
  void (*prepare)(MqttClient *client);  // sets the callbacks of a new handle
  // Optional. Called as the broker's acceptance is read. Over TLS, that same read may go on to give messages.
  void (*note_acceptance)(MqttClient *client);
  void (*begin)(MqttClient *client);  // the handshake is over
  int (*serve)(MqttClient *client);   // waits a while for it, and serves it; returns the library's status
  // The connection is over, or the client stops. Returns whether the library may still write what it has queued.
  bool (*end)(MqttClient *client);
} MqttRole;

struct MqttClient {
  ConnectorSetup setup;
  void *owner;
  const MqttRole *role;
  MqttSession session;
  char id[MQTT_ID_BYTES];  // empty to let the broker choose
  const char *url;
  Mosquitto mosquitto;
  struct {
    int (*write)(void *connection, const void *bytes, int size);
    int (*pending)(const void *connection);
  } ssl;
  Inbox inbox;
  pthread_t thread;
  bool is_running;
  atomic_bool is_stopping, is_up;
  _Atomic uint64_t connections;
  int wake_descriptor;  // wakes the thread

  // The thread's own.
  struct mosquitto *handle;
  mosquitto_property *properties;  // of the attempt that is under way
  int version;
  bool is_accepted, has_session, was_ever_accepted, has_spoken_5;
  bool is_answered;      // the broker has replied to this attempt
  bool is_refused;       // trying again will not help unless somebody changes something
  bool wants_version_3;  // the broker has said so
  bool has_subscription_ids;
  bool is_mid_packet;     // the library has written a part of one
  uint16_t send_maximum;  // the broker's Receive Maximum
  char cause[256];        // of the failure of this attempt, where the library gave more than a code
  char reported[256];     // the cause that was named last
};

// Loads the library, and checks the credentials and certificates.
bool mqtt_client_open(MqttClient *client, Fault *fault);
bool mqtt_client_start(MqttClient *client, Fault *fault);
void mqtt_client_wake(MqttClient *client);
void mqtt_client_close(MqttClient *client);

// For a role's `serve` ------------------------------------------------------------------------------------------------

// Sleeps until the connection has one of `events`, the thread is woken, or `deadline` passes; for a second at most, as
// the library pings only between waits. Returns whether there is something to read.
bool mqtt_client_wait(MqttClient *client, short events, int64_t deadline);

// Writes what the library has queued, and lets it ping. Returns its status.
int mqtt_client_write(MqttClient *client);

// Pings past the library's queue. The library writes its queue whole or not at all, so this is the only way to keep a
// connection alive while acknowledgements must wait.
void mqtt_client_ping(MqttClient *client);

#endif
