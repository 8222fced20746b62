#include "connector/mqtt/client.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "connector/loader.h"
#include "connector/secret.h"
#include "connector/support.h"

#define STOP_PATIENCE (300 * MILLISECOND)
#define HANDSHAKE_PATIENCE (30 * SECOND)
#define RETRY_PERIOD (500 * MILLISECOND)

enum {
  HANDSHAKE_WAIT_MS = 100,
  CONNACK_SESSION_PRESENT = 1,
  SESSION_OF_THIS_RUN_SECONDS = 3600,
};

static const char *const FUNCTIONS[] = {MOSQUITTO_FUNCTIONS(LIBRARY_NAME_OF)};
static const Library LIBRARY = {"libmosquitto.so.1", "libmosquitto1", "mosquitto_", FUNCTIONS, COUNT_OF(FUNCTIONS)};

// Found through libmosquitto, so they are of the OpenSSL that it uses.
static const char *const SSL_FUNCTIONS[] = {"write", "pending"};
static const Library SSL_LIBRARY = {"libmosquitto.so.1", "libmosquitto1", "SSL_", SSL_FUNCTIONS,
                                    COUNT_OF(SSL_FUNCTIONS)};

static const char *explain(const MqttClient *client, int status) {
  if (status == MOSQ_ERR_EAI) return gai_strerror(errno);
  return status == MOSQ_ERR_KEEPALIVE ? "it does not answer" : client->mosquitto.strerror(status);
}

static void note_cause(MqttClient *client, const char *cause) {
  if (!client->cause[0]) snprintf(client->cause, sizeof client->cause, "%.*s", (int)sizeof client->cause - 1, cause);
}

// The library's callbacks ---------------------------------------------------------------------------------------------

// Only the log tells why TLS failed.
static void note_log(struct mosquitto *handle, void *context, int level, const char *line) {
  MqttClient *client = context;
  if (level != MOSQ_LOG_ERR) return;
  if (strstr(line, "verif")) client->is_refused = true;
  note_cause(client, line);
}

static bool may_pass(int answer) {
  return answer == CONNACK_REFUSED_SERVER_UNAVAILABLE || answer == MQTT_RC_SERVER_UNAVAILABLE ||
         answer == MQTT_RC_SERVER_BUSY || answer == MQTT_RC_QUOTA_EXCEEDED ||
         answer == MQTT_RC_CONNECTION_RATE_EXCEEDED;
}

static void note_answer(struct mosquitto *handle, void *context, int answer, int flags,
                        const mosquitto_property *properties) {
  MqttClient *client = context;
  const Mosquitto *mosquitto = &client->mosquitto;
  bool is_5 = client->version == MQTT_PROTOCOL_V5;
  uint8_t has_subscription_ids = is_5;
  if (client->is_accepted) return;  // a second answer must not start the connection anew
  client->is_answered = true;
  client->is_accepted = answer == 0;
  client->wants_version_3 =
      is_5 && (answer == CONNACK_REFUSED_PROTOCOL_VERSION || answer == MQTT_RC_UNSUPPORTED_PROTOCOL_VERSION);
  client->is_refused = answer != 0 && !may_pass(answer);
  client->has_session = flags & CONNACK_SESSION_PRESENT;
  client->send_maximum = UINT16_MAX;
  mosquitto->property_read_int16(properties, MQTT_PROP_RECEIVE_MAXIMUM, &client->send_maximum, false);
  mosquitto->property_read_byte(properties, MQTT_PROP_SUBSCRIPTION_ID_AVAILABLE, &has_subscription_ids, false);
  client->has_subscription_ids = has_subscription_ids;
  if (!client->is_accepted) {
    note_cause(client,
               answer >= MQTT_RC_UNSPECIFIED ? mosquitto->reason_string(answer) : mosquitto->connack_string(answer));
    return;
  }
  // With a log callback, the library formats a line for every message.
  mosquitto->log_callback_set(handle, NULL);
  if (client->role->note_acceptance) client->role->note_acceptance(client);
}

// With version 5 a broker says why it ends a connection.
static void note_parting(struct mosquitto *handle, void *context, int reason) {
  MqttClient *client = context;
  if (reason >= MQTT_RC_UNSPECIFIED) note_cause(client, client->mosquitto.reason_string(reason));
}

// A handle ------------------------------------------------------------------------------------------------------------

static bool succeeded(const MqttClient *client, int status, const char *what, Fault *fault) {
  return status == MOSQ_ERR_SUCCESS ||
         fault_set(fault, REASON_ERROR, "cannot use the %s for %s: %s", what, client->url, explain(client, status));
}

static bool set_credentials(MqttClient *client, Fault *fault) {
  const Plan *plan = client->setup.plan;
  if (!plan_has(plan, "username")) return true;
  bool has_password = plan_has(plan, "password");
  Secret name, password;
  bool is_set =
      secret_read(&name, plan_get(plan, "username"), fault) &&
      (!has_password || secret_read(&password, plan_get(plan, "password"), fault)) &&
      succeeded(client,
                client->mosquitto.username_pw_set(client->handle, name.text, has_password ? password.text : NULL),
                "username", fault);
  secret_forget(&password);
  return is_set;
}

// Without it, OpenSSL would ask at the terminal.
static int give_no_passphrase(char *passphrase, int size, int is_writing, void *context) { return 0; }  // NOLINT

// The library verifies the broker's certificate and its name unless it is told not to.
static bool set_tls(MqttClient *client, Fault *fault) {
  const Plan *plan = client->setup.plan;
  const char *authority = plan_text(plan, "ca_file"), *key = plan_text(plan, "key_file");
  const char *files[] = {authority, plan_text(plan, "cert_file")};
  for (size_t i = 0; i < COUNT_OF(files); i++) {
    if (files[i] && access(files[i], R_OK) != 0) return fault_from_errno(fault, "read", files[i]);
  }
  if (key && !secret_require_private(key, fault)) return false;
  // The library wants a file or a folder of authorities even beside the system's own.
  int status = client->mosquitto.tls_set(client->handle, authority, authority ? NULL : "/etc/ssl/certs", files[1], key,
                                         give_no_passphrase);
  return succeeded(client, status, "certificates", fault) &&
         succeeded(client, client->mosquitto.int_option(client->handle, MOSQ_OPT_TLS_USE_OS_CERTS, !authority),
                   "certificates", fault);
}

static bool set_will(MqttClient *client, Fault *fault) {
  const Plan *will = plan_get(client->setup.plan, "will");
  Bytes payload = plan_get(will, "payload")->text;
  return will->kind == PLAN_NIL ||
         succeeded(client,
                   client->mosquitto.will_set(client->handle, plan_text(will, "topic"), (int)payload.size, payload.data,
                                              (int)plan_size(client->setup.plan, "qos"), plan_flag(will, "retain")),
                   "`will`", fault);
}

static bool has_session_in(const MqttClient *client, int version) {
  return client->session == SESSION_FOR_GOOD || (client->session == SESSION_OF_THIS_RUN && version == MQTT_PROTOCOL_V5);
}

static void drop_handle(MqttClient *client) {
  if (client->handle) client->mosquitto.destroy(client->handle);
  client->handle = NULL;
}

// Secrets are read anew for each connection, so one that has been replaced is taken up.
static bool make_handle(MqttClient *client, int version, Fault *fault) {
  const Plan *plan = client->setup.plan;
  const Mosquitto *mosquitto = &client->mosquitto;
  client->version = version;
  client->handle = mosquitto->new (client->id[0] ? client->id : NULL, !has_session_in(client, version), client);
  if (!client->handle) return fault_from_errno(fault, "make a client for", client->url);
  // As "threaded", the library only queues its packets until it is told to write.
  mosquitto->threaded_set(client->handle, true);
  mosquitto->int_option(client->handle, MOSQ_OPT_PROTOCOL_VERSION, version);
  mosquitto->int_option(client->handle, MOSQ_OPT_TCP_NODELAY, 1);
  mosquitto->int_option(client->handle, MOSQ_OPT_RECEIVE_MAXIMUM, MQTT_RECEIVE_MAXIMUM);
  mosquitto->connect_v5_callback_set(client->handle, note_answer);
  mosquitto->disconnect_callback_set(client->handle, note_parting);
  mosquitto->log_callback_set(client->handle, note_log);
  client->role->prepare(client);
  const char *alpn = plan_text(plan, "alpn");
  return set_credentials(client, fault) && set_will(client, fault) &&
         (!plan_flag(plan, "uses_tls") || set_tls(client, fault)) &&
         (!alpn ||
          succeeded(client, mosquitto->string_option(client->handle, MOSQ_OPT_TLS_ALPN, alpn), "`alpn`", fault));
}

// A connection --------------------------------------------------------------------------------------------------------

static mosquitto_property *session_expiry(const MqttClient *client, uint32_t seconds) {
  mosquitto_property *properties = NULL;
  if (client->version == MQTT_PROTOCOL_V5 && client->session != SESSION_NONE) {
    client->mosquitto.property_add_int32(&properties, MQTT_PROP_SESSION_EXPIRY_INTERVAL, seconds);
  }
  return properties;
}

// Looking up a name and connecting can take minutes, so this is the one place where the thread may be cancelled.
static int dial(MqttClient *client) {
  const Plan *plan = client->setup.plan;
  client->properties =
      session_expiry(client, client->session == SESSION_FOR_GOOD ? UINT32_MAX : SESSION_OF_THIS_RUN_SECONDS);
  pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
  int status = client->mosquitto.connect_bind_v5(client->handle, plan_text(plan, "host"), (int)plan_size(plan, "port"),
                                                 (int)plan_size(plan, "keepalive"), NULL, client->properties);
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
  return status;
}

// The library goes on waiting for a TLS handshake whose connection has been reset, and returns at once each time.
static int shake_hands(MqttClient *client) {
  int64_t deadline = clock_steady() + HANDSHAKE_PATIENCE;
  int status = MOSQ_ERR_SUCCESS;
  for (int looks_since_reset = 0; status == MOSQ_ERR_SUCCESS && !client->is_accepted;) {
    if (atomic_load(&client->is_stopping) || clock_steady() > deadline) return MOSQ_ERR_KEEPALIVE;
    looks_since_reset += poll(&(struct pollfd){client->mosquitto.socket(client->handle), POLLRDHUP, 0}, 1, 0) > 0;
    // A few more looks read what the broker said before it hung up.
    if (looks_since_reset > 3) return MOSQ_ERR_CONN_LOST;
    status = client->mosquitto.loop(client->handle, HANDSHAKE_WAIT_MS, 1);
  }
  return status;
}

// Returns whether the broker, though it was reached, may take another version.
static bool connect_with(MqttClient *client, int version) {
  drop_handle(client);
  client->is_accepted = client->is_answered = client->is_refused = client->wants_version_3 = client->is_mid_packet =
      false;
  client->cause[0] = '\0';
  Fault fault;
  if (!make_handle(client, version, &fault)) {
    note_cause(client, fault.detail);
    return false;
  }
  int status = dial(client);
  bool is_reached = status == MOSQ_ERR_SUCCESS;
  if (is_reached) status = shake_hands(client);
  if (!client->is_accepted) note_cause(client, explain(client, status));
  client->mosquitto.property_free_all(&client->properties);
  // Some old brokers hang up on a version that they do not know, without an answer.
  return client->wants_version_3 ||
         (is_reached && !client->is_answered && !client->is_refused && !client->has_spoken_5);
}

static void take_leave(MqttClient *client) {
  mosquitto_property *properties = client->session == SESSION_OF_THIS_RUN ? session_expiry(client, 0) : NULL;
  if (client->mosquitto.disconnect_v5(client->handle, 0, properties) == MOSQ_ERR_SUCCESS) {
    client->mosquitto.loop_write(client->handle, 1);
  }
  client->mosquitto.property_free_all(&properties);
}

static void serve_connection(MqttClient *client) {
  client->was_ever_accepted = true;
  client->has_spoken_5 = client->version == MQTT_PROTOCOL_V5;
  client->role->begin(client);
  atomic_fetch_add(&client->connections, 1);
  atomic_store(&client->is_up, true);
  inbox_post(&client->inbox, NEWS_ANY);
  int status = MOSQ_ERR_SUCCESS;
  while (status == MOSQ_ERR_SUCCESS && !atomic_load(&client->is_stopping)) status = client->role->serve(client);
  if (status != MOSQ_ERR_SUCCESS) note_cause(client, explain(client, status));
  atomic_store(&client->is_up, false);
  if (client->role->end(client) && status == MOSQ_ERR_SUCCESS) take_leave(client);
}

// A refusal at the start is a mistake to show. Later it is an outage, which an unattended run must outlast.
static void report_trouble(MqttClient *client) {
  if (client->is_refused && !client->was_ever_accepted) {
    inbox_fail(&client->inbox, "cannot use %s: %s", client->url, client->cause);
  } else if (client->is_accepted || strcmp(client->cause, client->reported) != 0) {
    memcpy(client->reported, client->cause, sizeof client->reported);
    inbox_say(&client->inbox, "%s %s, and will keep trying: %s", client->is_accepted ? "lost" : "cannot reach",
              client->url, client->cause);
  }
}

static void *stay_connected(void *context) {
  MqttClient *client = context;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
  for (bool is_first = true; !atomic_load(&client->is_stopping); is_first = false) {
    int64_t retry_at = clock_steady() + RETRY_PERIOD;
    if (connect_with(client, MQTT_PROTOCOL_V5) && !atomic_load(&client->is_stopping))
      connect_with(client, MQTT_PROTOCOL_V311);
    if (client->is_accepted && !is_first) inbox_say(&client->inbox, "connected to %s", client->url);
    if (client->is_accepted) serve_connection(client);
    if (!atomic_load(&client->is_stopping)) report_trouble(client);
    drop_handle(client);
    while (clock_steady() < retry_at && !atomic_load(&client->is_stopping)) mqtt_client_wait(client, 0, retry_at);
  }
  return NULL;
}

// Whether TLS holds bytes that it has taken from the socket and the library has not read.
static bool has_buffered(const MqttClient *client) {
  const void *connection = client->mosquitto.ssl_get(client->handle);
  return connection && client->ssl.pending(connection) > 0;
}

bool mqtt_client_wait(MqttClient *client, short events, int64_t deadline) {
  if ((events & POLLIN) && has_buffered(client)) return true;
  struct pollfd waits[] = {{events ? client->mosquitto.socket(client->handle) : -1, events, 0},
                           {client->wake_descriptor, POLLIN, 0}};
  int64_t wait = min_i64(max_i64(time_subtract(deadline, clock_steady()), 0), SECOND);
  poll(waits, COUNT_OF(waits), (int)((wait + MILLISECOND - 1) / MILLISECOND));
  if (waits[1].revents) eventfd_read(client->wake_descriptor, &(eventfd_t){0});
  return waits[0].revents & ~POLLOUT;
}

int mqtt_client_write(MqttClient *client) {
  int status = client->mosquitto.loop_misc(client->handle);
  if (status != MOSQ_ERR_SUCCESS) return status;
  // The library ends a connection whose ping has no answer, and still reports success.
  if (client->mosquitto.socket(client->handle) < 0) return MOSQ_ERR_KEEPALIVE;
  if (client->mosquitto.want_write(client->handle)) status = client->mosquitto.loop_write(client->handle, 1);
  client->is_mid_packet = client->mosquitto.want_write(client->handle);
  return status;
}

void mqtt_client_ping(MqttClient *client) {
  static const unsigned char PINGREQ[] = {CMD_PINGREQ, 0};
  int socket = client->mosquitto.socket(client->handle);
  if (client->is_mid_packet || poll(&(struct pollfd){socket, POLLOUT, 0}, 1, 0) <= 0) return;
  void *connection = client->mosquitto.ssl_get(client->handle);
  if (connection) {
    client->ssl.write(connection, PINGREQ, sizeof PINGREQ);
  } else {
    send(socket, PINGREQ, sizeof PINGREQ, MSG_NOSIGNAL | MSG_DONTWAIT);
  }
}

// The client ----------------------------------------------------------------------------------------------------------

bool mqtt_client_open(MqttClient *client, Fault *fault) {
  const Plan *plan = client->setup.plan;
  client->url = plan_text(plan, "url");
  if (!library_load(&LIBRARY, &client->mosquitto, fault) ||
      (plan_flag(plan, "uses_tls") && !library_load(&SSL_LIBRARY, &client->ssl, fault))) {
    return fault_prefix(fault, "cannot use MQTT: ");
  }
  client->mosquitto.lib_init();
  inbox_init(&client->inbox, client->setup.transports);
  bool is_sound = make_handle(client, MQTT_PROTOCOL_V5, fault);
  drop_handle(client);
  return is_sound;
}

bool mqtt_client_start(MqttClient *client, Fault *fault) {
  atomic_store(&client->is_stopping, false);
  client->wake_descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  client->is_running = client->wake_descriptor >= 0 && thread_start(&client->thread, stay_connected, client);
  if (client->is_running) return true;
  fault_from_errno(fault, "start a thread for", client->url);
  if (client->wake_descriptor >= 0) close(client->wake_descriptor);
  return false;
}

void mqtt_client_wake(MqttClient *client) {
  if (client->is_running) eventfd_write(client->wake_descriptor, 1);
}

static int64_t time_worked(pthread_t thread) {
  clockid_t clock = 0;
  struct timespec worked = {0};
  if (pthread_getcpuclockid(thread, &clock) == 0) clock_gettime(clock, &worked);
  return worked.tv_sec * SECOND + worked.tv_nsec;
}

// Only a thread that is blocked is cancelled. One that is at work may be loading certificates, which would leak.
void mqtt_client_close(MqttClient *client) {
  if (!client->is_running) return;
  atomic_store(&client->is_stopping, true);
  mqtt_client_wake(client);
  client->is_running = false;
  int64_t deadline = clock_steady() + STOP_PATIENCE, worked = time_worked(client->thread);
  while (pthread_tryjoin_np(client->thread, NULL) != 0) {
    if (nap_before(deadline)) continue;
    int64_t before = worked;
    worked = time_worked(client->thread);
    deadline = clock_steady() + STOP_PATIENCE;
    if (worked > before + MILLISECOND) continue;
    pthread_cancel(client->thread);
    pthread_join(client->thread, NULL);
    break;
  }
  client->mosquitto.property_free_all(&client->properties);
  drop_handle(client);
  close(client->wake_descriptor);
}
