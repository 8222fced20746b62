#include "connector/kafka/ends.h"

#define ASK_EVERY (500 * MILLISECOND)
#define FRESH_FOR SECOND  // beyond two round trips

// Stopping waits for a request in progress, so only every LONG_QUESTION_EVERY-th attempt in a run of failures gets the
// long timeout that a very slow link needs.
enum { PROD_MS = 50, LEAST_PATIENCE_MS = 500, MOST_PATIENCE_MS = 8000, LONG_QUESTION_EVERY = 16 };

static void add_question(KafkaClient *client, rd_kafka_topic_partition_list_t *list, const PartitionEnd *end) {
  client->kafka.topic_partition_list_add(list, client->topic_name, end->partition)->offset = RD_KAFKA_OFFSET_END;
}

// Once a queue has been full, librdkafka before 2.2 looks at it again only a second later, or when something else is to
// be sent to that broker. So this sends an offset request, and ignores the answer.
static void prod(Ends *ends, size_t count, KafkaClient *client) {
  rd_kafka_topic_partition_list_t *list = client->kafka.topic_partition_list_new(1);
  for (PartitionEnd *end = ends->items; end < ends->items + count; end++) {
    if (atomic_exchange(&end->needs_prod, false)) add_question(client, list, end);
  }
  if (list->cnt > 0) client->kafka.offsets_for_times(client->handle, list, PROD_MS);
  client->kafka.topic_partition_list_destroy(list);
}

static int patience_ms(const Ends *ends) {
  if (ends->failures % LONG_QUESTION_EVERY == LONG_QUESTION_EVERY - 1) return MOST_PATIENCE_MS;
  return (int)min_i64(LEAST_PATIENCE_MS + 2 * ends->round_trip / MILLISECOND, MOST_PATIENCE_MS);
}

// Returns whether every partition was answered for.
static bool ask(Ends *ends, size_t count, KafkaClient *client) {
  rd_kafka_topic_partition_list_t *list = client->kafka.topic_partition_list_new((int)count);
  for (size_t i = 0; i < count; i++) add_question(client, list, &ends->items[i]);
  bool is_answered = !client->kafka.offsets_for_times(client->handle, list, patience_ms(ends));
  for (size_t i = 0; is_answered && i < count; i++) {
    const rd_kafka_topic_partition_t *answer =
        client->kafka.topic_partition_list_find(list, client->topic_name, ends->items[i].partition);
    is_answered = !answer->err && answer->offset >= 0;
    if (is_answered) atomic_store(&ends->items[i].offset, answer->offset);
  }
  client->kafka.topic_partition_list_destroy(list);
  return is_answered;
}

// An answer's age counts from when the request was sent, as the process may have been frozen since the broker gave it.
static void refresh(Ends *ends, size_t count, KafkaClient *client) {
  int64_t asked_at = clock_steady();
  bool is_answered = ask(ends, count, client), was_known = ends_are_known(ends, count - 1);
  ends->next_question = asked_at + ASK_EVERY;
  ends->failures = is_answered ? 0 : ends->failures + 1;
  kafka_client_note_contact(client, is_answered);
  if (!is_answered) return;
  atomic_store(&ends->answered, count);
  atomic_store(&ends->fresh_until, asked_at + FRESH_FOR + 2 * ends->round_trip);
  ends->round_trip = min_i64(clock_steady() - asked_at, MOST_PATIENCE_MS * MILLISECOND);
  if (!was_known) inbox_post(&client->inbox, NEWS_ANY);
}

int64_t ends_tend(Ends *ends, size_t count, KafkaClient *client) {
  if (count == 0) return TIME_MAX;
  prod(ends, count, client);
  if (clock_steady() >= ends->next_question) refresh(ends, count, client);
  return ends->next_question;
}
