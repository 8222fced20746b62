#include "connector/zeromq/mark.h"

enum { QUEUE_BYTES = 64 << 20, LOWEST_MARK = 4, HIGHEST_MARK = 1024, SIGHTINGS = 4 };
enum { READS_PER_COMMAND_CHECK = 100 };  // libzmq looks at its own threads' commands this often while it has messages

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
  return last && (link->monitor.is_connecting || (uint32_t)zmq.msg_get(last, ZMQ_SRCFD) == (uint32_t)mark->connection);
}

// libzmq 4.3 sends a new mark to the far end of every queue, also of one whose connection has ended and whose far end
// it has just freed, and then crashes. Such a dead queue is gone once the live connection alone has given twice its
// mark: libzmq's I/O thread must have run meanwhile, and this thread has then processed its commands.
static int sightings_needed(const Mark *mark, uint64_t handshakes) {
  bool is_clear = handshakes <= 1 || handshakes == mark->cleared_at;
  return is_clear ? SIGHTINGS : 2 * mark->now + 2 * READS_PER_COMMAND_CHECK;
}

// A connecting socket keeps one queue through all its connections.
void mark_follow(Mark *mark, Link *link, size_t count, uint64_t largest, const zmq_msg_t *last) {
  uint64_t lone = link->monitor.is_connecting ? 1 : atomic_load_explicit(&link->monitor.lone, memory_order_relaxed);
  if (!lone) {
    mark->is_fresh = false;
    mark->sightings = 0;
    return;
  }
  if (lone != mark->connection) {
    *mark = (Mark){.first = mark->first, .now = mark->first, .connection = lone, .is_fresh = mark->is_fresh};
  }
  mark->count = (int)min_size((size_t)mark->count + count, HIGHEST_MARK);
  mark->largest = max_u64(mark->largest, largest);
  int wanted = mark->count >= mark->now || mark->is_fresh ? mark_for(mark->largest) : mark->now;
  uint64_t handshakes = atomic_load_explicit(&link->monitor.handshakes, memory_order_relaxed);
  // A new connection can jump straight to a lower mark, as long as it has given fewer messages than half of that mark,
  // where the reader would first report its progress.
  bool may_jump = mark->is_fresh && handshakes <= 1 && wanted < mark->now && mark->count < wanted / 2;
  if (mark->count < mark->now && !may_jump) return;
  if (wanted != mark->now) {
    mark->sightings = is_alone(mark, link, last) ? mark->sightings + 1 : 0;
    if (mark->sightings < (may_jump ? 1 : sightings_needed(mark, handshakes))) return;
    mark->now = may_jump ? wanted : wanted > mark->now ? mark->now * 2 : mark->now / 2;
    mark->cleared_at = handshakes;
    link_set(link, ZMQ_RCVHWM, mark->now, &(Fault){0});
  }
  *mark = (Mark){.first = mark->first, .now = mark->now, .connection = lone, .cleared_at = mark->cleared_at};
}
