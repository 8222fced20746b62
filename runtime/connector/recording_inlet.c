// Reads the messages of a recording from a file.
#include <inttypes.h>

#include "connector/catalog.h"
#include "connector/recording.h"
#include "connector/recording_layout.h"
#include "connector/support.h"

// The bytes read at a time: few enough that they are still in the cache when they are decoded.
enum { READ_BYTES = 64 * 1024 };

typedef struct RecordingInlet {
  Inlet inlet;
  ConnectorSetup setup;
  Inlet *file;
  Buffer held;
  size_t at;  // in `held`, of the first byte that is not used up
  bool is_over;
  Bytes frames[MESSAGE_MAX_FRAMES];
} RecordingInlet;

static const char *path_of(const RecordingInlet *self) { return plan_text(self->setup.plan, "path"); }
static size_t unused(const RecordingInlet *self) { return self->held.size - self->at; }

// Reads until `size` unused bytes are held.
static Receipt hold(RecordingInlet *self, size_t size, Fault *fault) {
  while (unused(self) < size) {
    buffer_drop_front(&self->held, self->at);
    self->at = 0;
    Buffer room = self->held;
    room.capacity = min_size(room.capacity, max_size(size, READ_BYTES));
    Receipt receipt = self->file->read(self->file, &room, fault);
    self->held.size = room.size;
    if (receipt == RECEIPT_END || receipt == RECEIPT_FAILED) return receipt;
  }
  return RECEIPT_DATA;
}

static Receipt skip(RecordingInlet *self, uint64_t size, Fault *fault) {
  while (size > unused(self)) {
    size -= unused(self);
    self->at = self->held.size;
    Receipt receipt = hold(self, 1, fault);
    if (receipt != RECEIPT_DATA) return receipt;
  }
  self->at += (size_t)size;
  return RECEIPT_DATA;
}

static bool open_recording(Inlet *inlet, Fault *fault) {
  RecordingInlet *self = (RecordingInlet *)inlet;
  self->held.size = self->at = 0;
  self->is_over = false;
  if (!self->file->open(self->file, fault)) return false;
  Receipt receipt = hold(self, HEADER_BYTES, fault);
  if (receipt == RECEIPT_FAILED) return false;
  if (receipt == RECEIPT_END || !recording_starts(buffer_bytes(&self->held))) {
    return fault_set(fault, REASON_ERROR, "%s does not start with the whole header of a recording", path_of(self));
  }
  uint32_t version = u32_at(self->held.data + MAGIC_BYTES);
  inlet->position = self->at = HEADER_BYTES;
  inlet->size = self->file->size;
  return version == VERSION ||
         fault_set(fault, REASON_ERROR, "%s is a recording of version %" PRIu32 ", and this weir reads version %d",
                   path_of(self), version, VERSION);
}

static bool parse_body(RecordingInlet *self, Bytes body, Message *message) {
  if (body.size <= sizeof message->arrival) return false;
  *message = (Message){.frames = self->frames};
  memcpy(&message->arrival, body.data, sizeof message->arrival);
  Bytes rest = {body.data + sizeof message->arrival, body.size - sizeof message->arrival};
  while (message->frame_count < MESSAGE_MAX_FRAMES && bytes_take_part(&rest, &self->frames[message->frame_count])) {
    message->frame_count++;
  }
  return rest.size == 0;
}

static Receipt refuse(RecordingInlet *self, const char *trouble, const char *outcome, Fault *fault) {
  fault_set(fault, REASON_MALFORMED, "%s is %s at byte %" PRIu64 "; %s", path_of(self), trouble, self->inlet.position,
            outcome);
  return RECEIPT_REFUSED;
}

static Receipt take_entry(RecordingInlet *self, size_t size, Message *message, Fault *fault) {
  const char *entry = self->held.data + self->at;
  Bytes body = {entry + BODY_AT, size};
  self->at += BODY_AT + size;
  if ((uint32_t)checksum_of(body, 0) != u32_at(entry + CHECKSUM_AT) || !parse_body(self, body, message)) {
    return refuse(self, "damaged", "one message is lost", fault);
  }
  size_t bytes = size - sizeof message->arrival - message->frame_count * sizeof(uint32_t);
  return bytes <= self->setup.message_limit ? RECEIPT_DATA : refuse_oversize(fault, bytes, self->setup.message_limit);
}

// Gives RECEIPT_END also if the file ends within the entry.
static Receipt read_entry(RecordingInlet *self, Message *message, Fault *fault) {
  Receipt receipt = hold(self, BODY_AT, fault);
  if (receipt != RECEIPT_DATA) return receipt;
  uint32_t size = u32_at(self->held.data + self->at);
  if (size != (uint32_t)~u32_at(self->held.data + self->at + FLIPPED_SIZE_AT)) {
    self->is_over = true;
    return refuse(self, "damaged", "nothing after that can be read", fault);
  }
  if (size > self->held.capacity - BODY_AT) {
    receipt = skip(self, (uint64_t)BODY_AT + size, fault);
    return receipt == RECEIPT_DATA ? refuse_oversize(fault, size, self->setup.message_limit) : receipt;
  }
  receipt = hold(self, BODY_AT + size, fault);
  return receipt == RECEIPT_DATA ? take_entry(self, size, message, fault) : receipt;
}

static Receipt receive(Inlet *inlet, size_t lane, Message *message, Fault *fault) {
  RecordingInlet *self = (RecordingInlet *)inlet;
  if (self->is_over) return RECEIPT_END;
  Receipt receipt = read_entry(self, message, fault);
  if (receipt == RECEIPT_END && self->file->position > inlet->position) {
    self->is_over = true;
    return refuse(self, "cut off", "the messages before that were read", fault);
  }
  inlet->position = self->file->position - unused(self);
  return receipt;
}

static void persist_recording(Inlet *inlet, Archive *archive, size_t unread) {
  RecordingInlet *self = (RecordingInlet *)inlet;
  self->file->persist(self->file, archive, (size_t)(self->file->position - inlet->position));
  if (!archive->loading) return;
  self->held.size = self->at = 0;
  inlet->position = self->file->position;
}

static void close_recording(Inlet *inlet) {
  Inlet *file = ((RecordingInlet *)inlet)->file;
  file->close(file);
}

Inlet *recording_inlet_create(const ConnectorSetup *setup) {
  RecordingInlet *self = ARENA_NEW(setup->arena, RecordingInlet);
  self->inlet =
      (Inlet){.open = open_recording, .receive = receive, .persist = persist_recording, .close = close_recording};
  self->setup = setup_keep(setup);
  self->file = file_inlet_create(setup);
  self->held = arena_buffer(setup->arena, max_size(setup->message_limit + RECORDING_ENTRY_OVERHEAD, READ_BYTES));
  return &self->inlet;
}
