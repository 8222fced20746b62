#include "connector/mqtt/deliveries.h"

#include "base/varint.h"

void deliveries_init(Deliveries *deliveries, Arena *arena, size_t message_limit) {
  uint64_t bytes = (uint64_t)message_limit + MQTT_MAX_TOPIC_BYTES + sizeof(Delivered);
  *deliveries = (Deliveries){.message_limit = message_limit, .lock = PTHREAD_MUTEX_INITIALIZER};
  deliveries->filling = arena_buffer(arena, bytes);
  deliveries->reading = arena_buffer(arena, bytes);
}

static size_t stored_payload_size(const Deliveries *deliveries, const Delivered *head) {
  return head->payload_size > deliveries->message_limit ? 0 : head->payload_size;
}

bool deliveries_add(Deliveries *deliveries, const Delivered *head, Bytes topic, const char *payload) {
  Buffer *filling = &deliveries->filling;
  size_t payload_size = stored_payload_size(deliveries, head);
  pthread_mutex_lock(&deliveries->lock);
  bool has_room = sizeof *head + topic.size + payload_size <= filling->capacity - filling->size;
  if (has_room) {
    buffer_append(filling, (Bytes){(const char *)head, sizeof *head});
    buffer_append(filling, topic);
    buffer_append(filling, (Bytes){payload, payload_size});
  }
  deliveries->awaits_swap = !has_room;
  pthread_mutex_unlock(&deliveries->lock);
  return has_room;
}

bool deliveries_have_more(Deliveries *deliveries) {
  pthread_mutex_lock(&deliveries->lock);
  bool has_more = deliveries->filling.size > 0;
  pthread_mutex_unlock(&deliveries->lock);
  return has_more;
}

bool deliveries_swap(Deliveries *deliveries) {
  pthread_mutex_lock(&deliveries->lock);
  Buffer filled = deliveries->filling;
  bool is_awaited = deliveries->awaits_swap;
  deliveries->filling = (Buffer){.data = deliveries->reading.data, .capacity = deliveries->reading.capacity};
  deliveries->awaits_swap = false;
  pthread_mutex_unlock(&deliveries->lock);
  deliveries->reading = filled;
  deliveries->unread = buffer_bytes(&filled);
  return is_awaited;
}

Delivered deliveries_take(Deliveries *deliveries, Bytes *topic, Bytes *payload) {
  Delivered head;
  memcpy(&head, bytes_take(&deliveries->unread, sizeof head).data, sizeof head);
  *topic = bytes_take(&deliveries->unread, head.topic_size);
  *payload = bytes_take(&deliveries->unread, stored_payload_size(deliveries, &head));
  return head;
}
