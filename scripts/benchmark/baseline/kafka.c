// Bare librdkafka, on the topic `ticks`.
//   kafka serve FILE                fills a mock cluster, prints its address, and serves until it is killed
//   kafka receive BROKERS COUNT
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>
#include <unistd.h>

#include "ticks.h"

// The mock cluster keeps 5 MB of a partition, so it takes many to hold a million ticks.
enum { PARTITIONS = 16 };

static rd_kafka_t *client_create(rd_kafka_type_t type, const char *property, const char *value) {
  char problem[512];
  rd_kafka_conf_t *settings = rd_kafka_conf_new();
  rd_kafka_conf_set(settings, "log_level", "3", NULL, 0);
  // With the defaults, a consumer stalls for a second whenever its queue is full, and for half a second on a fetch.
  if (type == RD_KAFKA_CONSUMER) {
    rd_kafka_conf_set(settings, "queued.min.messages", "10000000", NULL, 0);
    rd_kafka_conf_set(settings, "fetch.wait.max.ms", "10", NULL, 0);
  }
  rd_kafka_conf_set(settings, property, value, NULL, 0);
  rd_kafka_t *client = rd_kafka_new(type, settings, problem, sizeof problem);
  if (!client) errx(1, "%s", problem);
  return client;
}

static void serve(Ticks ticks) {
  rd_kafka_t *producer = client_create(RD_KAFKA_PRODUCER, "test.mock.num.brokers", "1");
  rd_kafka_mock_cluster_t *cluster = rd_kafka_handle_mock_cluster(producer);
  rd_kafka_mock_topic_create(cluster, "ticks", PARTITIONS, 1);
  rd_kafka_topic_t *topic = rd_kafka_topic_new(producer, "ticks", NULL);
  int partition = 0;
  for (const uint8_t *tick = ticks.start; tick < ticks.end; tick += tick_size(tick)) {
    if (rd_kafka_produce(topic, partition, RD_KAFKA_MSG_F_BLOCK, (void *)tick, tick_size(tick), NULL, 0, NULL) != 0) {
      errx(1, "%s", rd_kafka_err2str(rd_kafka_last_error()));
    }
    partition = (partition + 1) % PARTITIONS;
  }
  rd_kafka_flush(producer, -1);
  puts(rd_kafka_mock_cluster_bootstraps(cluster));
  fflush(stdout);
  pause();
}

static void receive(const char *brokers, long count) {
  rd_kafka_t *consumer = client_create(RD_KAFKA_CONSUMER, "bootstrap.servers", brokers);
  rd_kafka_topic_t *topic = rd_kafka_topic_new(consumer, "ticks", NULL);
  rd_kafka_queue_t *queue = rd_kafka_queue_new(consumer);
  for (int i = 0; i < PARTITIONS; i++) rd_kafka_consume_start_queue(topic, i, RD_KAFKA_OFFSET_BEGINNING, queue);
  while (count > 0) {
    rd_kafka_message_t *message = rd_kafka_consume_queue(queue, -1);
    count -= !message->err;
    rd_kafka_message_destroy(message);
  }
}

int main(int argc, char **argv) {
  if (argc == 3 && is(argv[1], "serve")) {
    serve(ticks_map(argv[2]));
  } else if (argc == 4) {
    receive(argv[2], number(argv[3]));
  } else {
    errx(2, "usage: kafka serve FILE | kafka receive BROKERS COUNT");
  }
}
