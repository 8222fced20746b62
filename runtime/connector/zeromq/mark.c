#include "connector/zeromq/mark.h"

enum { QUEUE_BYTES = 64 << 20, LOWEST_MARK = 4, HIGHEST_MARK = 1024, SIGHTINGS = 4 };

static int mark_for(uint64_t message_bytes) {
  int mark = HIGHEST_MARK;
  while (mark > LOWEST_MARK && (uint64_t)mark * message_bytes > QUEUE_BYTES) mark /= 2;
  return mark;
}

void mark_init(Mark *mark, size_t message_limit, bool is_ipc) {
  int first = is_ipc ? HIGHEST_MARK : mark_for(message_limit);
  *mark = (Mark){.first = first, .now = first, .is_fresh = true};
}

// The monitor may not have heard of a new connection yet. But connections take turns, so if several messages in a row
// are from the known one, no other has filled its queue.
static bool is_alone(const Mark *mark, const Link *link, const zmq_msg_t *last) {
  return link->monitor.is_connecting || (uint32_t)zmq_msg_get(last, ZMQ_SRCFD) == (uint32_t)mark->connection;
}

// A connecting socket keeps one queue through all its connections.
void mark_follow(Mark *mark, Link *link, size_t count, uint64_t largest, const zmq_msg_t *last) {
  uint64_t lone = link->monitor.is_connecting ? 1 : atomic_load_explicit(&link->monitor.lone, memory_order_relaxed);
  if (!lone) {
    mark->is_fresh = false;
    return;
  }
  if (lone != mark->connection) {
    *mark = (Mark){.first = mark->first, .now = mark->first, .connection = lone, .is_fresh = mark->is_fresh};
  }
  mark->count += (int)count;
  mark->largest = max_u64(mark->largest, largest);
  int wanted = mark->count >= mark->now || mark->is_fresh ? mark_for(mark->largest) : mark->now;
  // Before the reader has come to the first report of a lower mark, it can go straight there.
  bool may_jump = mark->is_fresh && wanted < mark->now && mark->count < wanted / 2;
  if (mark->count < mark->now && !may_jump) return;
  if (wanted != mark->now && !is_alone(mark, link, last)) mark->sightings = 0;
  if (wanted != mark->now && !may_jump && ++mark->sightings < SIGHTINGS) return;
  if (wanted != mark->now) {
    mark->now = may_jump ? wanted : wanted > mark->now ? mark->now * 2 : mark->now / 2;
    link_set(link, ZMQ_RCVHWM, mark->now, &(Fault){0});
  }
  *mark = (Mark){.first = mark->first, .now = mark->now, .connection = lone};
}
