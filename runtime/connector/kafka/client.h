// A librdkafka consumer or producer of one topic, with a thread that serves its log and its reports.
//
// All zeros, but for the first five fields, is a closed client. Callbacks get the client as their context.
#ifndef WEIR_CONNECTOR_KAFKA_CLIENT_H
#define WEIR_CONNECTOR_KAFKA_CLIENT_H

#include <librdkafka/rdkafka.h>

#include "connector/inbox.h"

// clang-format off
#define KAFKA_FUNCTIONS(F) \
  F(conf_new) F(conf_set) F(conf_destroy) F(conf_set_opaque) F(conf_set_log_cb) F(conf_set_error_cb) \
  F(conf_set_dr_msg_cb) F(new) F(destroy) F(set_log_queue) F(poll) F(queue_get_main) F(queue_yield) \
  F(err2str) F(last_error) F(topic_new) F(topic_destroy) F(metadata) F(metadata_destroy) F(queue_new) \
  F(queue_destroy) F(queue_length) F(queue_cb_event_enable) F(consume_start_queue) F(consume_batch_queue) \
  F(consume_stop) F(message_destroy) F(message_errstr) F(produce) F(purge) F(offsets_for_times) \
  F(topic_partition_list_new) F(topic_partition_list_add) F(topic_partition_list_destroy)
// clang-format on

#define KAFKA_POINTER(function) __typeof__(rd_kafka_##function) *function;  // NOLINT(bugprone-macro-parentheses)
typedef struct Kafka {
  KAFKA_FUNCTIONS(KAFKA_POINTER)
} Kafka;

typedef struct KafkaClient KafkaClient;

struct KafkaClient {
  ConnectorSetup setup;
  void *owner;
  // A producer has this. It is called on the client's thread.
  void (*on_delivery)(rd_kafka_t *handle, const rd_kafka_message_t *message, void *client);
  // A consumer has this. It is called on the client's thread whenever that has looked the topic up.
  void (*on_partitions)(KafkaClient *client, size_t count);
  // It also has this, which is called there after `kafka_client_wake`, and at other times.
  void (*on_wake)(KafkaClient *client);
  const char *topic_name;
  Kafka kafka;
  rd_kafka_t *handle;
  rd_kafka_topic_t *topic;
  rd_kafka_queue_t *events;  // what the thread sleeps on
  Inbox inbox;
  pthread_t thread;
  bool is_running;
  atomic_bool is_stopping;
  int64_t quiet_until;  // the thread's own: the library repeats itself many times a second
};

bool kafka_client_open(KafkaClient *client, Fault *fault);
void kafka_client_wake(KafkaClient *client);
void kafka_client_close(KafkaClient *client);

#endif
