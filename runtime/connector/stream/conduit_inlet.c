// Reads a conduit, as bytes or as lines.
#include <errno.h>
#include <unistd.h>

#include "connector/stream/conduit.h"
#include "connector/support.h"

typedef struct ConduitInlet {
  Inlet inlet;
  Conduit *conduit;
  bool has_given;  // any bytes since the conduit came up
  // Only for lines:
  Buffer held;
  size_t line_start, searched;  // in `held`: the next line, and how far it is known to have no end
  uint64_t dropped;             // the bytes of that line which had no room
  Bytes line;
} ConduitInlet;

static Conduit *conduit_of(Inlet *inlet) { return ((ConduitInlet *)inlet)->conduit; }

// Returns whether it appended anything. Breaks the conduit at the end of its bytes.
static bool read_some(Conduit *conduit, Buffer *into) {
  if (conduit->state != CONDUIT_UP) return false;
  // Asked before the read, so that all which the other end wrote is read first.
  bool is_gone = conduit_is_gone(conduit);
  ssize_t got = read(conduit->descriptor, into->data + into->size, into->capacity - into->size);
  if (got > 0) {
    into->size += (size_t)got;
  } else if (got == 0 || is_gone || (errno != EAGAIN && errno != EINTR)) {
    conduit_break(conduit);
  }
  return got > 0;
}

static Receipt refuse_torn(Fault *why) {
  why->reason = REASON_MALFORMED;
  fault_prefix(why, "the record was cut short: ");
  return RECEIPT_REFUSED;
}

// Each time that the conduit is made again, its bytes are a new input, with a header of their own.
static Receipt read_bytes(Inlet *inlet, Buffer *into, Fault *fault) {
  ConduitInlet *self = (ConduitInlet *)inlet;
  if (into->size == into->capacity) return RECEIPT_DATA;
  if (read_some(self->conduit, into)) {
    self->has_given = true;
    return RECEIPT_DATA;
  }
  Ending ending = conduit_advance(self->conduit, fault);
  if (ending == ENDING_NOT_YET || !self->has_given) return RECEIPT_NOTHING;
  self->has_given = false;
  return ending == ENDING_CLEAN ? RECEIPT_BREAK : refuse_torn(fault);
}

// Takes the next whole line from what is held. It may be empty.
static bool take_line(ConduitInlet *self) {
  const char *data = self->held.data;
  size_t end = self->held.size;
  for (const char *ending = "\n\r"; *ending; ending++) {
    const char *found = memchr(data + self->searched, *ending, end - self->searched);
    if (found) end = (size_t)(found - data);
  }
  self->searched = end;
  if (end == self->held.size) return false;
  self->line = (Bytes){data + self->line_start, end - self->line_start};
  self->line_start = ++self->searched;
  return true;
}

// Keeps only the unfinished line, or not even that if it is over the limit already.
static void make_room(ConduitInlet *self) {
  buffer_drop_front(&self->held, self->line_start);
  if (self->held.size == self->held.capacity) {
    self->dropped += self->held.size;
    self->held.size = 0;
  }
  self->line_start = 0;
  self->searched = self->held.size;
}

static Receipt await_line(ConduitInlet *self, Fault *fault) {
  if (conduit_advance(self->conduit, fault) == ENDING_NOT_YET) return RECEIPT_NOTHING;
  bool is_torn = self->held.size || self->dropped;
  self->held.size = self->searched = self->dropped = 0;
  return is_torn ? refuse_torn(fault) : RECEIPT_NOTHING;
}

static Receipt receive_line(Inlet *inlet, size_t lane, Message *message, Fault *fault) {
  enum { MOST_READS = 16 };  // so that a flood with no line end does not hold up the loop
  ConduitInlet *self = (ConduitInlet *)inlet;
  for (int reads = 0; reads < MOST_READS;) {
    if (!take_line(self)) {
      make_room(self);
      if (!read_some(self->conduit, &self->held)) return await_line(self, fault);
      reads++;
      continue;
    }
    uint64_t size = self->dropped + self->line.size;
    bool is_skipped = size == 0 || self->conduit->starts_within_line;
    self->dropped = 0;
    self->conduit->starts_within_line = false;
    if (is_skipped) continue;
    if (size > self->line.size) return refuse_oversize(fault, size, self->conduit->setup.message_limit);
    *message = (Message){.frames = &self->line, .frame_count = 1};
    return RECEIPT_DATA;
  }
  return RECEIPT_LATER;
}

static bool open_inlet(Inlet *inlet, Fault *fault) { return conduit_open(conduit_of(inlet), fault); }
static void watch_inlet(Inlet *inlet, Watch *watch) { conduit_watch(conduit_of(inlet), watch, POLLIN); }
static Contact contact(Inlet *inlet) { return conduit_contact(conduit_of(inlet)); }
static void close_inlet(Inlet *inlet) { conduit_close(conduit_of(inlet), 0); }

static ConduitInlet *create(const ConnectorSetup *setup, Conduit *conduit) {
  ConduitInlet *self = ARENA_NEW(setup->arena, ConduitInlet);
  self->inlet = (Inlet){.open = open_inlet, .watch = watch_inlet, .contact = contact, .close = close_inlet};
  self->conduit = conduit;
  return self;
}

Inlet *conduit_inlet_create(const ConnectorSetup *setup, Conduit *conduit) {
  ConduitInlet *self = create(setup, conduit);
  self->inlet.read = read_bytes;
  return &self->inlet;
}

Inlet *conduit_line_inlet_create(const ConnectorSetup *setup, Conduit *conduit) {
  ConduitInlet *self = create(setup, conduit);
  self->inlet.receive = receive_line;
  self->held = arena_buffer(setup->arena, (uint64_t)setup->message_limit + 1);
  return &self->inlet;
}
