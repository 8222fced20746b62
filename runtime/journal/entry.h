// What the journal's entries say. Each starts with its kind, in one byte. Numbers are varints unless a width is given.
#ifndef WEIR_JOURNAL_ENTRY_H
#define WEIR_JOURNAL_ENTRY_H

#include "base/varint.h"

// These values are stored, so new kinds go at the end of each group.
typedef enum EntryKind {
  // Written at each checkpoint and each start. It holds whether all earlier output is complete and synced (1 byte), the
  // script's fingerprint, and then each output's position, preceded by its size. A position is the hash of the output's
  // name, and then a file's length or the number of messages that a spool has taken.
  ENTRY_BEGIN,
  // A turn of the loop, which may read the inputs' entries before this one. Its Action, then its Moment.
  ENTRY_TURN,
  // These follow the turn in which they happened.
  ENTRY_TIMEOUT,      // a call ran past its limit: the function, the call's number, and the reject's detail
  ENTRY_DELIVERY,     // a channel's sends had another outcome from here on: the channel, the send, a Delivery, a detail
  ENTRY_UNDELIVERED,  // a peer refused a message that it had taken: the channel, the detail's size, that, the message
  ENTRY_FLUSHED,      // all output so far has been written

  // What an inlet gave. The kind is followed by the input's slot, the count of its messages so far (2 bytes, which
  // shows how many were damaged), and the size (1 byte) and bytes of the inlet's mark.
  ENTRY_MESSAGE = 32,  // its lane, its frames (1 byte, plus 128 if retained), the sizes of all but the last, the frames
  ENTRY_CHUNK,         // the next bytes of a stream
  ENTRY_RECEIPT,       // its lane, a Receipt that brings no data, a Reason, a detail
  ENTRY_REREAD,        // a file gave a message or this many bytes, which a replay reads from it again
  ENTRY_OVERFLOW,      // this many messages had no room
  ENTRY_STATUS,        // an InletStatus, then for an inlet with lanes a byte for each: whether it is caught up
  ENTRY_RESTART,       // weir was started again, and a stream that cannot go back has begun anew
} EntryKind;

static inline bool entry_is_of_input(EntryKind kind) { return kind >= ENTRY_MESSAGE; }

// What a turn does. See engine/loop.h.
typedef enum Action { ACTION_TURN, ACTION_TAKE_IN, ACTION_HALT_NONE, ACTION_HALT_FINITE, ACTION_HALT_ALL } Action;

// The start of an entry, as it is put together.
typedef struct EntryHead {
  size_t size;
  char bytes[512];
} EntryHead;

static inline void head_put(EntryHead *head, uint64_t number) {
  head->size = (size_t)(varint_put(head->bytes + head->size, number) - head->bytes);
}

static inline void head_begin(EntryHead *head, EntryKind kind) {
  head->bytes[0] = (char)kind;
  head->size = 1;
}

static inline Bytes head_bytes(const EntryHead *head) { return (Bytes){head->bytes, head->size}; }

#endif
