// Fits a receiving socket's high-water mark to the size of its messages. libzmq counts only messages, so a fixed mark
// either lets large ones fill the memory or slows small ones down.
//
// A mark cannot be set freely on a live connection. The reader reports its progress only at multiples of half the mark,
// and a writer that is full waits for such a report; after a jump, none may ever come. It is safe to double or halve a
// power of two once the connection has given that many messages since the last change. A change reaches all of a
// socket's connections, and a new one on a bound socket starts at the first mark. So the mark moves only while there is
// just one connection, and others keep the mark that they have.
#ifndef WEIR_CONNECTOR_ZEROMQ_MARK_H
#define WEIR_CONNECTOR_ZEROMQ_MARK_H

#include "connector/zeromq/library.h"
#include "connector/zeromq/link.h"

typedef struct Mark {
  int first, now;
  uint64_t connection;  // the connection whose mark is `now`, in the form of the monitor's `lone`
  int count;            // messages since the last change, or the last look
  uint64_t largest;     // the size of the largest of those messages
  int sightings;        // consecutive checks at which that connection alone was giving messages
  uint64_t cleared_at;  // the monitor's count of handshakes when the mark last moved
  bool is_fresh;        // `count` covers every message that the connection has given
} Mark;

// The first mark is safe for messages up to the limit. On ipc:// it is the highest, as libzmq drops what is in transit
// there if a sender closes while the queue is full.
void mark_init(Mark *mark, size_t message_limit, bool is_ipc);

// Whether the next run of messages should be just one, as the mark is about to move.
static inline bool mark_is_looking(const Mark *mark) { return mark->sightings > 0; }

// Takes note of messages that were just received from the link. `last` is a frame of the last one, or NULL if a
// receive has failed since: the connection may then have ended.
void mark_follow(Mark *mark, Link *link, size_t count, uint64_t largest, const zmq_msg_t *last);

#endif
