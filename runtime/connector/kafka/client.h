// A librdkafka consumer or producer of one topic, with a thread that serves its log and its reports.
//
// All zeros, but for the fields up to `on_wake`, is a closed client. Callbacks get the client as their context.
#ifndef WEIR_CONNECTOR_KAFKA_CLIENT_H
#define WEIR_CONNECTOR_KAFKA_CLIENT_H

#include <librdkafka/rdkafka.h>

#include "connector/inbox.h"

// How often trouble is mentioned while it lasts.
#define NOTE_PERIOD (30 * SECOND)

// clang-format off
#define KAFKA_FUNCTIONS(F) \
  F(conf_new) F(conf_set) F(conf_destroy) F(conf_set_opaque) F(conf_set_log_cb) F(conf_set_error_cb) \
  F(conf_set_dr_msg_cb) F(new) F(destroy) F(set_log_queue) F(poll) F(queue_get_main) F(queue_yield) \
  F(err2str) F(last_error) F(topic_new) F(topic_destroy) F(metadata) F(metadata_destroy) F(queue_new) \
  F(queue_destroy) F(queue_length) F(queue_cb_event_enable) F(consume_start_queue) F(consume_batch_queue) \
  F(consume_stop) F(message_destroy) F(message_errstr) F(produce) F(purge) F(offsets_for_times) \
  F(topic_partition_list_new) F(topic_partition_list_add) F(topic_partition_list_destroy) \
  F(topic_partition_list_find) F(version)
// clang-format on

#define KAFKA_POINTER(function) __typeof__(rd_kafka_##function) *function;  // NOLINT(bugprone-macro-parentheses)
typedef struct Kafka {
  KAFKA_FUNCTIONS(KAFKA_POINTER)
} Kafka;

typedef struct KafkaClient KafkaClient;

struct KafkaClient {
  ConnectorSetup setup;
  void *owner;
  // Set for a producer. It is called on the client's thread.
  void (*on_delivery)(rd_kafka_t *handle, const rd_kafka_message_t *message, void *client);
  // Set for a consumer. It is called on the client's thread after each lookup of the topic, with the number of
  // partitions, or 0 if the topic does not exist.
  void (*on_partitions)(KafkaClient *client, size_t count);
  // Set for a consumer. It is called on the client's thread after `kafka_client_wake`, and at the latest at the time
  // that it last returned, on the steady clock.
  int64_t (*on_wake)(KafkaClient *client);
  const char *topic_name;
  Kafka kafka;
  rd_kafka_t *handle;
  rd_kafka_topic_t *topic;
  rd_kafka_queue_t *events;  // what the thread sleeps on
  Inbox inbox;
  pthread_t thread;
  bool is_running;
  atomic_bool is_stopping;
  atomic_bool is_up;
  atomic_size_t connections;
  int64_t quiet_until;  // rate-limits the thread's warnings, as the library repeats itself many times a second
};

bool kafka_client_open(KafkaClient *client, Fault *fault);
void kafka_client_wake(KafkaClient *client);
void kafka_client_close(KafkaClient *client);

// On the client's thread: the brokers have answered, or have failed to.
void kafka_client_note_contact(KafkaClient *client, bool is_up);

static inline Contact kafka_client_contact(KafkaClient *client) {
  return (Contact){.is_up = atomic_load(&client->is_up), .connections = atomic_load(&client->connections)};
}

#endif
