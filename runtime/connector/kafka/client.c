#include "connector/kafka/client.h"

#include <syslog.h>

#include "base/clock.h"
#include "connector/loader.h"
#include "connector/secret.h"
#include "connector/support.h"

enum {
  // Stopping waits for a metadata lookup in progress, so its timeout starts short, and doubles only when it expires.
  LEAST_LOOKUP_MS = 250,
  MOST_LOOKUP_MS = 8000,
  RETRY_MS = 250,
  FIXED_SCRAM_VERSION = 0x020601ff,  // earlier ones send a nonce that Kafka 4 refuses
  REFRESH_MS = 30000,                // how soon a new partition is noticed
};

static const char *const FUNCTIONS[] = {KAFKA_FUNCTIONS(LIBRARY_NAME_OF)};
static const Library LIBRARY = {"librdkafka.so.1", "librdkafka1", "rd_kafka_", FUNCTIONS, COUNT_OF(FUNCTIONS)};

static bool is_refusal(rd_kafka_resp_err_t error) {
  return error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED || error == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION;
}

static void note_trouble(KafkaClient *client, const char *trouble) {
  if (clock_steady() < client->quiet_until || atomic_load(&client->is_stopping)) return;
  client->quiet_until = clock_steady() + NOTE_PERIOD;
  inbox_say(&client->inbox, "Kafka topic %s: %s", client->topic_name, trouble);
  if (strstr(trouble, "SCRAM") && client->kafka.version() < FIXED_SCRAM_VERSION) {
    inbox_say(&client->inbox,
              "this librdkafka cannot log in to Kafka 4 with SCRAM, even with the right password; "
              "that needs version 2.6.1, or another `sasl.mechanism`");
  }
}

void kafka_client_note_contact(KafkaClient *client, bool is_up) {
  if (atomic_load(&client->is_up) == is_up) return;
  if (is_up) atomic_fetch_add(&client->connections, 1);
  atomic_store(&client->is_up, is_up);
  inbox_post(&client->inbox, NEWS_ANY);
}

// The log callback is given no context, but it runs only on the thread that serves its client.
static _Thread_local KafkaClient *served_client;

// An offset that is reset means that messages were deleted before they were read, so that warning bypasses the rate
// limit.
static void note_log(const rd_kafka_t *handle, int level, const char *facility, const char *line) {
  KafkaClient *client = served_client;
  if (!client || level > LOG_WARNING) return;
  const char *after_thread = strstr(line, "]: ");
  if (strcmp(facility, "OFFSET") == 0) client->quiet_until = 0;
  if (strcmp(facility, "CONFWARN") != 0) note_trouble(client, after_thread ? after_thread + 3 : line);
}

static void note_error(rd_kafka_t *handle, int error, const char *reason, void *context) {
  KafkaClient *client = context;
  if (error == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) kafka_client_note_contact(client, false);
  if (error == RD_KAFKA_RESP_ERR__FATAL) {
    inbox_fail(&client->inbox, "cannot go on with Kafka topic %s: %s", client->topic_name, reason);
  } else {
    note_trouble(client, reason);
  }
}

// Returns how long to wait before the next look.
static int look_up_topic(KafkaClient *client, int *patience_ms) {
  const rd_kafka_metadata_t *metadata = NULL;
  rd_kafka_resp_err_t error = client->kafka.metadata(client->handle, 0, client->topic, &metadata, *patience_ms);
  if (error == RD_KAFKA_RESP_ERR__TIMED_OUT && *patience_ms < MOST_LOOKUP_MS) *patience_ms *= 2;
  if (error) return RETRY_MS;
  error = metadata->topic_cnt == 1 ? metadata->topics[0].err : RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC;
  int count = error ? 0 : metadata->topics[0].partition_cnt;
  client->kafka.metadata_destroy(metadata);
  if (count > 0) {
    client->on_partitions(client, (size_t)count);
  } else if (is_refusal(error)) {
    inbox_fail(&client->inbox, "cannot read Kafka topic %s: %s", client->topic_name, client->kafka.err2str(error));
  } else {
    if (error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) client->on_partitions(client, 0);
    note_trouble(client, "it does not exist yet; waiting for it");
  }
  return count > 0 ? REFRESH_MS : 4 * RETRY_MS;
}

// A producer that has nothing to write would not otherwise learn that its brokers are back.
static int look_for_brokers(KafkaClient *client) {
  const rd_kafka_metadata_t *metadata = NULL;
  if (!atomic_load(&client->is_up) && !client->kafka.metadata(client->handle, 0, NULL, &metadata, LEAST_LOOKUP_MS)) {
    client->kafka.metadata_destroy(metadata);
    kafka_client_note_contact(client, true);
  }
  return 8 * RETRY_MS;
}

static void *serve(void *context) {
  KafkaClient *client = context;
  served_client = client;
  int patience_ms = LEAST_LOOKUP_MS;
  for (int64_t next_look = 0; !atomic_load(&client->is_stopping);) {
    if (clock_steady() >= next_look) {
      int wait_ms = client->on_partitions ? look_up_topic(client, &patience_ms) : look_for_brokers(client);
      next_look = clock_steady() + wait_ms * MILLISECOND;
    }
    int64_t wake_at = client->on_wake ? min_i64(next_look, client->on_wake(client)) : next_look;
    client->kafka.poll(client->handle, (int)(max_i64(wake_at - clock_steady(), 0) / MILLISECOND) + 1);
  }
  return NULL;
}

// The library's own message would show the value, which may be a secret.
static bool set_property(const KafkaClient *client, rd_kafka_conf_t *settings, const Plan *property, Fault *fault) {
  Secret value;
  if (!secret_read(&value, property, fault)) return false;
  rd_kafka_conf_res_t result = client->kafka.conf_set(settings, plan_text(property, "name"), value.text, NULL, 0);
  secret_forget(&value);
  return result == RD_KAFKA_CONF_OK ||
         fault_set(
             fault, REASON_ERROR, "the Kafka property `%s` %s", plan_text(property, "name"),
             result == RD_KAFKA_CONF_UNKNOWN ? "is unknown to librdkafka" : "has a value that librdkafka refuses");
}

// It takes `settings` if it succeeds.
static bool create_handle(KafkaClient *client, rd_kafka_conf_t *settings, Fault *fault) {
  const Kafka *kafka = &client->kafka;
  const Plan *properties = plan_get(client->setup.plan, client->on_delivery ? "producer" : "consumer");
  for (size_t i = 0; i < properties->count; i++) {
    if (!set_property(client, settings, &properties->items[i], fault)) return false;
  }
  kafka->conf_set_opaque(settings, client);
  kafka->conf_set_log_cb(settings, note_log);
  kafka->conf_set_error_cb(settings, note_error);
  if (client->on_delivery) kafka->conf_set_dr_msg_cb(settings, client->on_delivery);
  char cause[256];
  client->handle =
      kafka->new (client->on_delivery ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER, settings, cause, sizeof cause);
  return client->handle || fault_set(fault, REASON_ERROR, "cannot use Kafka topic %s: %s", client->topic_name, cause);
}

bool kafka_client_open(KafkaClient *client, Fault *fault) {
  const Kafka *kafka = &client->kafka;
  client->topic_name = plan_text(client->setup.plan, "topic");
  if (!library_load(&LIBRARY, &client->kafka, fault)) return fault_prefix(fault, "cannot use Kafka: ");
  inbox_init(&client->inbox, client->setup.transports);
  rd_kafka_conf_t *settings = kafka->conf_new();
  if (!create_handle(client, settings, fault)) {
    kafka->conf_destroy(settings);
    return false;
  }
  client->events = kafka->queue_get_main(client->handle);
  kafka->set_log_queue(client->handle, NULL);
  client->topic = kafka->topic_new(client->handle, client->topic_name, NULL);
  if (!client->topic) {
    return fault_set(fault, REASON_ERROR, "cannot use Kafka topic %s: %s", client->topic_name,
                     kafka->err2str(kafka->last_error()));
  }
  atomic_store(&client->is_stopping, false);
  client->is_running = thread_start(&client->thread, serve, client);
  return client->is_running || fault_from_errno(fault, "use Kafka topic", client->topic_name);
}

void kafka_client_wake(KafkaClient *client) { client->kafka.queue_yield(client->events); }

static void stop(KafkaClient *client) {
  atomic_store(&client->is_stopping, true);
  kafka_client_wake(client);
  pthread_join(client->thread, NULL);
  if (!client->on_delivery) return;
  client->kafka.purge(client->handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
  client->kafka.poll(client->handle, 0);
}

void kafka_client_close(KafkaClient *client) {
  if (client->is_running) stop(client);
  if (client->topic) client->kafka.topic_destroy(client->topic);
  if (client->handle) client->kafka.queue_destroy(client->events);
  if (client->handle) client->kafka.destroy(client->handle);
  client->is_running = false;
  client->topic = NULL;
  client->handle = NULL;
}
