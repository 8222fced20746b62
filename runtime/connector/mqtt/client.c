#include "connector/mqtt/client.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "connector/loader.h"
#include "connector/secret.h"
#include "connector/support.h"

#define STOP_PATIENCE (300 * MILLISECOND)

enum {
  KEEPALIVE_SECONDS = 30,
  RETRY_MS = 500,
  CONNACK_UNAVAILABLE = 3,
  CONNACK_SESSION_PRESENT = 1,
};

static const char *const FUNCTIONS[] = {MOSQUITTO_FUNCTIONS(LIBRARY_NAME_OF)};
static const Library LIBRARY = {"libmosquitto.so.1", "libmosquitto1", "mosquitto_", FUNCTIONS, COUNT_OF(FUNCTIONS)};

static const char *explain(const MqttClient *client, int status) {
  if (status == MOSQ_ERR_EAI) return gai_strerror(errno);
  return status == MOSQ_ERR_KEEPALIVE ? "it does not answer" : client->mosquitto.strerror(status);
}

// Only the log tells why TLS failed.
static void note_log(struct mosquitto *handle, void *context, int level, const char *line) {
  MqttClient *client = context;
  if (level != MOSQ_LOG_ERR) return;
  if (strstr(line, "verif")) client->is_refused = true;
  if (!client->cause[0]) snprintf(client->cause, sizeof client->cause, "%s", line);
}

static void note_answer(struct mosquitto *handle, void *context, int answer, int flags) {
  MqttClient *client = context;
  client->is_accepted = answer == 0;
  client->is_refused = answer != 0 && answer != CONNACK_UNAVAILABLE;
  client->has_session = flags & CONNACK_SESSION_PRESENT;
  if (answer != 0) snprintf(client->cause, sizeof client->cause, "%s", client->mosquitto.connack_string(answer));
}

// Looking up a name and connecting can take minutes, so this is the one place where the thread may be cancelled.
static int dial(MqttClient *client, bool is_first) {
  const Plan *plan = client->setup.plan;
  client->is_accepted = client->is_refused = false;
  client->cause[0] = '\0';
  client->mosquitto.log_callback_set(client->handle, note_log);
  pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
  int status = is_first ? client->mosquitto.connect(client->handle, plan_text(plan, "host"),
                                                    (int)plan_size(plan, "port"), KEEPALIVE_SECONDS)
                        : client->mosquitto.reconnect(client->handle);
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
  return status;
}

// Serves the connection until it ends, or `until` is set.
static int serve(MqttClient *client, int status, const bool *until) {
  while (status == MOSQ_ERR_SUCCESS && !*until && !atomic_load(&client->is_stopping)) {
    bool is_own_way = client->is_accepted && client->serve_once;
    status = is_own_way ? client->serve_once(client) : client->mosquitto.loop(client->handle, MQTT_WAIT_MS, 1);
  }
  if (status != MOSQ_ERR_SUCCESS && !client->cause[0]) {
    snprintf(client->cause, sizeof client->cause, "%s", explain(client, status));
  }
  return status;
}

// By now the library has queued what it sends again, so new messages keep their place behind those.
static void serve_accepted(MqttClient *client, int status) {
  // With a log callback, the library formats a line for every message.
  client->mosquitto.log_callback_set(client->handle, NULL);
  client->on_change(client, true);
  client->was_ever_accepted = true;
  serve(client, status, &(bool){false});
  client->on_change(client, false);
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
    int status = serve(client, dial(client, is_first), &client->is_accepted);
    if (client->is_accepted && !is_first) inbox_say(&client->inbox, "connected to %s", client->url);
    if (client->is_accepted) serve_accepted(client, status);
    if (!atomic_load(&client->is_stopping)) report_trouble(client);
    poll(&(struct pollfd){client->stop_descriptor, POLLIN, 0}, 1, RETRY_MS);
  }
  return NULL;
}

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

bool mqtt_client_create(MqttClient *client, bool keeps_session, Fault *fault) {
  const Plan *plan = client->setup.plan;
  const Mosquitto *mosquitto = &client->mosquitto;
  client->url = plan_text(plan, "url");
  if (!library_load(&LIBRARY, &client->mosquitto, fault)) return fault_prefix(fault, "cannot use MQTT: ");
  mosquitto->lib_init();
  client->handle = mosquitto->new (plan_text(plan, "client_id"), !keeps_session, client);
  if (!client->handle) return fault_from_errno(fault, "make a client for", client->url);
  inbox_init(&client->inbox, client->setup.transports);
  mosquitto->threaded_set(client->handle, true);
  mosquitto->int_option(client->handle, MOSQ_OPT_TCP_NODELAY, 1);
  mosquitto->connect_with_flags_callback_set(client->handle, note_answer);
  return set_credentials(client, fault) && (!plan_flag(plan, "uses_tls") || set_tls(client, fault));
}

bool mqtt_client_start(MqttClient *client, Fault *fault) {
  atomic_store(&client->is_stopping, false);
  client->stop_descriptor = eventfd(0, EFD_CLOEXEC);
  client->is_running = client->stop_descriptor >= 0 && thread_start(&client->thread, stay_connected, client);
  if (client->is_running) return true;
  fault_from_errno(fault, "start a thread for", client->url);
  if (client->stop_descriptor >= 0) close(client->stop_descriptor);
  return false;
}

void mqtt_client_stop(MqttClient *client) {
  if (!client->is_running) return;
  client->is_running = false;
  atomic_store(&client->is_stopping, true);
  eventfd_write(client->stop_descriptor, 1);
  // Only a packet to send wakes the library's own wait.
  if (!client->serve_once) client->mosquitto.disconnect(client->handle);
  int64_t deadline = clock_steady() + STOP_PATIENCE;
  while (pthread_tryjoin_np(client->thread, NULL) != 0) {
    if (nap_before(deadline)) continue;
    pthread_cancel(client->thread);
    pthread_join(client->thread, NULL);
    break;
  }
  close(client->stop_descriptor);
}

void mqtt_client_close(MqttClient *client, bool takes_leave) {
  mqtt_client_stop(client);
  if (takes_leave && client->is_accepted && client->mosquitto.disconnect(client->handle) == MOSQ_ERR_SUCCESS) {
    client->mosquitto.loop_write(client->handle, 1);
  }
  if (client->handle) client->mosquitto.destroy(client->handle);
  client->handle = NULL;
  client->is_accepted = false;
}
