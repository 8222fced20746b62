#include "journal/gatherer.h"

#include <assert.h>
#include <inttypes.h>

// When the queue is full, the inlet is left unread for this long before messages are dropped. The buffers of the peer
// and the network can hold the messages of such a short stall.
#define OVERFLOW_PATIENCE (250 * MILLISECOND)

enum {
  GATHER_MESSAGES = 256,  // as many as a feed takes in a turn
  GATHER_BYTES = 256 * 1024,
  CHUNK_BYTES = 64 * 1024,
  ENTRY_SLACK_BYTES = 64 * 1024 + sizeof(EntryHead),  // a topic, which the `message` limit leaves out, and the head
  QUEUE_BYTES = 1 << 20,                              // or the largest message, if that is more
  IS_RETAINED = 0x80,
};

static bool is_stream(const Gatherer *self) { return self->inner->read; }
static bool is_replaying(const Gatherer *self) { return self->journal && self->journal->trace; }
static bool carries_data(EntryKind kind) { return kind == ENTRY_MESSAGE || kind == ENTRY_CHUNK; }

// Appending -----------------------------------------------------------------------------------------------------------

static inline void begin_entry(const Gatherer *self, EntryHead *head, EntryKind kind, Bytes mark) {
  assert(mark.size <= MARK_MAX_BYTES);
  uint16_t count = (uint16_t)(self->tail->appended + carries_data(kind));
  head_begin(head, kind);
  head_put(head, self->slot);
  memcpy(head->bytes + head->size, &count, sizeof count);
  head->size += sizeof count;
  head->bytes[head->size++] = (char)mark.size;
  if (mark.size) memcpy(head->bytes + head->size, mark.data, mark.size);
  head->size += mark.size;
}

static inline void count_entry(InputPlace *place, uint64_t number, EntryKind kind) {
  if (!place_has_unread(place)) place->next = number;
  place->end = number + 1;
  place->appended += carries_data(kind);
}

// `parts` starts with the head.
static inline bool append(Gatherer *self, const Bytes *parts, size_t count) {
  if (!(self->journal ? journal_append(self->journal, parts, count) : log_append(self->log, parts, count)))
    return false;
  EntryKind kind = (EntryKind)parts[0].data[0];
  count_entry(self->tail, self->log->end - 1, kind);
  if (self->journal && self->journal->health == JOURNAL_GAP) self->journal->missed += carries_data(kind);
  return true;
}

static bool append_number(Gatherer *self, EntryKind kind, uint64_t number) {
  EntryHead head;
  begin_entry(self, &head, kind, (Bytes){0});
  head_put(&head, number);
  return append(self, (Bytes[]){head_bytes(&head)}, 1);
}

static inline bool append_message(Gatherer *self, size_t lane, const Message *message) {
  EntryHead head;
  Bytes parts[1 + MESSAGE_MAX_FRAMES];
  begin_entry(self, &head, ENTRY_MESSAGE, self->inner->mark);
  head_put(&head, lane);
  head.bytes[head.size++] = (char)(message->frame_count | (message->is_retained ? IS_RETAINED : 0));
  for (size_t i = 0; i < message->frame_count; i++) {
    if (i + 1 < message->frame_count) head_put(&head, message->frames[i].size);
    parts[1 + i] = message->frames[i];
  }
  parts[0] = head_bytes(&head);
  return append(self, parts, 1 + message->frame_count);
}

static bool append_receipt(Gatherer *self, size_t lane, Receipt receipt, const Fault *fault) {
  EntryHead head;
  begin_entry(self, &head, ENTRY_RECEIPT, self->inner->mark);
  head_put(&head, lane);
  head_put(&head, receipt);
  head_put(&head, receipt == RECEIPT_REFUSED ? fault->reason : 0);
  return append(self, (Bytes[]){head_bytes(&head), bytes_of(receipt == RECEIPT_REFUSED ? fault->detail : "")}, 2);
}

static bool append_chunk(Gatherer *self) {
  EntryHead head;
  begin_entry(self, &head, ENTRY_CHUNK, self->inner->mark);
  return append(self, (Bytes[]){head_bytes(&head), buffer_bytes(&self->chunk)}, 2);
}

static InletStatus status_of(const Gatherer *self, bool has_more) {
  Contact contact = self->inner->contact ? self->inner->contact(self->inner) : (Contact){0};
  return (InletStatus){has_more,     contact.is_up,          contact.is_cut_off, contact.connections,
                       contact.lost, self->inner->lane_count};
}

// Asks each lane whether it is caught up. Returns whether an answer has changed.
static bool sample_lanes(Gatherer *self) {
  bool has_changed = false;
  for (size_t lane = 0; self->caught_up && lane < self->inner->lane_count; lane++) {
    bool is_caught_up = self->inner->is_caught_up(self->inner, lane);
    has_changed |= is_caught_up != self->caught_up[lane];
    self->caught_up[lane] = is_caught_up;
  }
  return has_changed;
}

static void append_status(Gatherer *self, bool has_more) {
  InletStatus status = status_of(self, has_more);
  if (!sample_lanes(self) && self->has_status && memcmp(&status, &self->status, sizeof status) == 0) return;
  EntryHead head;
  begin_entry(self, &head, ENTRY_STATUS, (Bytes){0});
  Word words[sizeof status / sizeof(Word)];
  memcpy(words, &status, sizeof status);
  for (size_t i = 0; i < COUNT_OF(words); i++) head_put(&head, words[i].bits);
  Bytes lanes = {(const char *)self->caught_up, self->caught_up ? self->inner->lane_count : 0};
  self->has_status = append(self, (Bytes[]){head_bytes(&head), lanes}, 2);
  self->status = status;
}

// Gathering -----------------------------------------------------------------------------------------------------------

// Takes the inlet's next receipt, unless one is held already. Returns whether one is held.
static inline bool hold_receipt(Gatherer *self) {
  if (self->is_holding) return true;
  Inlet *inner = self->inner;
  self->chunk.size = 0;
  self->receipt = is_stream(self) ? inner->read(inner, &self->chunk, &self->fault)
                                  : inner->receive(inner, 0, &self->message, &self->fault);
  self->has_failed = self->receipt == RECEIPT_FAILED;
  return self->is_holding = !self->has_failed && self->receipt != RECEIPT_NOTHING && self->receipt != RECEIPT_LATER;
}

static inline bool append_held(Gatherer *self) {
  if (self->overflowed && !append_number(self, ENTRY_OVERFLOW, self->overflowed)) return false;
  self->overflowed = 0;
  if (self->receipt != RECEIPT_DATA) return append_receipt(self, 0, self->receipt, &self->fault);
  return is_stream(self) ? append_chunk(self) : append_message(self, 0, &self->message);
}

// Call when the log has no room for the held receipt. Drops and counts it if the peer cannot wait and the log has been
// full for OVERFLOW_PATIENCE. Returns whether it did.
static bool drop_held(Gatherer *self) {
  int64_t now = clock_steady();
  if (self->full_since == TIME_MAX) self->full_since = now;
  if (!self->drops || self->can_wait || self->receipt == RECEIPT_END || now < self->full_since + OVERFLOW_PATIENCE) {
    return false;
  }
  self->overflowed++;
  return true;
}

// Returns whether the inlet may have more.
static bool gather_receipts(Gatherer *self, uint64_t most, bool is_queueing) {
  uint64_t start = self->log->tail_origin + self->log->tail.size;
  for (uint64_t count = 0; count < most && self->log->tail_origin + self->log->tail.size - start < GATHER_BYTES;
       count++) {
    if (!hold_receipt(self)) return self->receipt == RECEIPT_LATER;
    bool has_room = !is_queueing || !self->journal || journal_can_queue(self->journal);
    if (!(has_room && append_held(self)) && !drop_held(self)) break;
    self->is_holding = false;
    self->has_ended = self->receipt == RECEIPT_END;
    if (self->has_ended) return false;
  }
  return true;
}

// Normally the inlet is read only once the feed has taken all that was gathered, so that a slow pipeline slows its peer
// down. It is read further ahead only at a stop, or if the peer would drop messages while the pipeline is behind.
static bool wants_to_gather(const Gatherer *self, bool is_held) {
  if (self->is_direct || self->has_ended || self->has_failed) return false;
  if (!is_held && !place_has_unread(self->place)) return true;
  return self->is_closing || (self->drops && (is_held || !self->was_read || self->is_catching_up));
}

bool gatherer_fill(Gatherer *self, uint64_t most, bool is_held) {
  bool has_unread = place_has_unread(self->place);
  if (!has_unread && !is_held) {
    self->is_catching_up = false;
    self->full_since = TIME_MAX;
  }
  if (!wants_to_gather(self, is_held)) return false;
  bool is_queueing = is_held || has_unread;
  uint64_t end = self->tail->end;
  // While the feed works through a queue, a turn gathers half as many messages as it reads, so that the queue shrinks.
  uint64_t share = has_unread && self->was_read && !is_held ? GATHER_MESSAGES / 2 : GATHER_MESSAGES;
  if (self->overflowed && !is_queueing && append_number(self, ENTRY_OVERFLOW, self->overflowed)) self->overflowed = 0;
  append_status(self, gather_receipts(self, min_u64(most, share), is_queueing));
  self->is_catching_up |= is_queueing;
  return self->tail->end != end;
}

void gatherer_tend(Gatherer *self) {
  Inlet *inner = self->inner;
  if (!self->journal) log_forget(self->log, place_has_unread(self->place) ? self->place->next : self->log->end);
  if (!inner->defers_acks || self->is_holding || !inner->awaits_confirmation(inner)) return;
  if (journal_has_settled(self->journal, self->tail->end)) {
    inner->confirm(inner);
  } else {
    journal_sync_soon(self->journal);
  }
}

void gatherer_watch(Gatherer *self, Watch *watch, bool is_held) {
  if (self->is_direct) return;
  bool has_unread = place_has_unread(self->place);
  if (!is_held && (has_unread ? self->was_read : self->overflowed || self->has_failed)) watch_until(watch, 0);
  if (!wants_to_gather(self, is_held)) return;
  if (self->is_holding && (is_held || has_unread)) {
    if (!self->can_wait) watch_until(watch, self->full_since + OVERFLOW_PATIENCE);
  } else if (self->status.has_more) {
    watch_until(watch, 0);
  } else if (self->inner->watch) {
    self->inner->watch(self->inner, watch);
  }
}

bool gatherer_holds_unstored(const Gatherer *self) {
  bool is_stored = self->journal && self->journal->health == JOURNAL_WHOLE;
  return self->overflowed || (self->is_holding && !self->can_wait) || (!is_stored && place_has_unread(self->place));
}

// Reading -------------------------------------------------------------------------------------------------------------

size_t gatherer_parse(Bytes bytes, InputEntry *entry) {
  entry->kind = (EntryKind)*bytes_take(&bytes, 1).data;
  size_t slot = (size_t)varint_take(&bytes);
  Bytes fixed = bytes_take(&bytes, sizeof entry->count + 1);
  if (fixed.size <= sizeof entry->count) return SIZE_MAX;
  memcpy(&entry->count, fixed.data, sizeof entry->count);
  entry->mark = bytes_take(&bytes, (unsigned char)fixed.data[sizeof entry->count]);
  entry->body = bytes;
  return slot;
}

// `body` is what follows the lane.
static inline void parse_message(Bytes body, Bytes *frames, Message *message) {
  unsigned char flags = body.size ? (unsigned char)*bytes_take(&body, 1).data : 1;
  size_t count = min_size(max_size(flags & ~IS_RETAINED, 1), MESSAGE_MAX_FRAMES);
  for (size_t i = 0; i + 1 < count; i++) frames[i].size = (size_t)varint_take(&body);
  for (size_t i = 0; i + 1 < count; i++) frames[i] = bytes_take(&body, frames[i].size);
  frames[count - 1] = body;
  *message = (Message){.frames = frames, .frame_count = count, .is_retained = flags & IS_RETAINED};
}

static inline void finish_entry(Gatherer *self) {
  self->has_entry = false;
  self->place->next++;
  self->place->offset = 0;
  if (carries_data(self->entry.kind)) self->place->taken = (uint64_t)self->entry.count + 1;
}

static void apply_status(Gatherer *self, Bytes body) {
  Word words[sizeof(InletStatus) / sizeof(Word)];
  for (size_t i = 0; i < COUNT_OF(words); i++) words[i].bits = varint_take(&body);
  memcpy(&self->place->status, words, sizeof words);
  if (!self->caught_up) return;
  self->inlet.lane_count = min_size(body.size, self->inlet.max_lanes);
  for (size_t lane = 0; lane < self->inlet.lane_count; lane++) self->caught_up[lane] = body.data[lane];
}

// Finds the next entry that this turn may read, and applies any status before it.
static inline bool peek(Gatherer *self) {
  InputPlace *place = self->place;
  uint64_t end = min_u64(self->visible_end, place->end);
  while (!self->has_entry && place->next < end) {
    Bytes bytes;
    log_seek(&self->reader, place->next);
    if (!log_read(&self->reader, end, &bytes)) {
      if (!self->reader.error) place->next = end;
      break;
    }
    place->next = self->reader.next;
    if (!bytes.size || !entry_is_of_input((EntryKind)bytes.data[0]) ||
        gatherer_parse(bytes, &self->entry) != self->slot)
      continue;
    if (self->journal && self->journal->current.is_held) journal_keep_turn(self->journal);
    if (self->entry.kind == ENTRY_STATUS) {
      apply_status(self, self->entry.body);
    } else {
      place->next--;
      self->has_entry = true;
    }
  }
  return self->has_entry;
}

static Receipt refuse_damaged(Gatherer *self, Fault *fault) {
  self->place->taken++;
  fault_set(fault, REASON_MALFORMED, "it was damaged on disk, in the journal in %s", self->log->folder);
  return RECEIPT_REFUSED;
}

static Receipt refuse_overflow(Gatherer *self, Fault *fault) {
  Bytes body = self->entry.body;
  if (++self->place->offset >= varint_take(&body)) finish_entry(self);
  fault_set(fault, REASON_OVERFLOW, "it came while the pipeline was held back and its queue was full; %s",
            self->journal ? "raise --journal-size" : "with --state, such messages wait on disk");
  return RECEIPT_REFUSED;
}

// Returns whether two replays have died at the next message. In a turn that takes one message at a time, it also notes
// that message in the trace, in case this replay dies at it.
static bool is_poison(const Gatherer *self, ReplayTrace *trace, Fault *fault) {
  if (trace->turn == trace->careful_turn) trace->suspect = self->place->next + 1;
  return trace_has_poison(trace, self->place->next + 1) &&
         !fault_set(fault, REASON_ERROR, "weir died at this message, and so did two replays of it");
}

static Receipt give_receipt(Gatherer *self, Bytes body, Fault *fault) {
  Receipt receipt = (Receipt)min_u64(varint_take(&body), RECEIPT_END);
  Reason reason = (Reason)min_u64(varint_take(&body), REASON_COUNT - 1);
  fault_set(fault, reason, "%.*s", (int)body.size, body.data);
  finish_entry(self);
  return receipt;
}

static Receipt give_bytes(Gatherer *self, Buffer *into) {
  Bytes rest = self->entry.body;
  bytes_take(&rest, self->place->offset);
  Bytes part = bytes_take(&rest, into->capacity - into->size);
  buffer_append(into, part);
  self->place->offset += part.size;
  if (rest.size == 0) finish_entry(self);
  return RECEIPT_DATA;
}

static Receipt read_again(Gatherer *self, Message *message, Buffer *into, Fault *fault) {
  Bytes body = self->entry.body;
  finish_entry(self);
  if (!into) return self->inner->receive(self->inner, 0, message, fault);
  Buffer same = *into;
  same.capacity = (size_t)min_u64(into->capacity, into->size + varint_take(&body));
  Receipt receipt = self->inner->read(self->inner, &same, fault);
  into->size = same.size;
  return receipt;
}

static Receipt give_nothing(const Gatherer *self, Fault *fault) {
  if (self->has_failed && !place_has_unread(self->place)) {
    *fault = self->fault;
    return RECEIPT_FAILED;
  }
  return self->place->status.has_more ? RECEIPT_LATER : RECEIPT_NOTHING;
}

// Gives an entry other than a plain message. RECEIPT_NOTHING means that it has nothing for the feed, and is skipped.
static Receipt give_other(Gatherer *self, Message *message, Buffer *into, Fault *fault) {
  Bytes body = self->entry.body;
  EntryKind kind = self->entry.kind;
  self->is_skipping &= kind != ENTRY_RESTART;
  if (self->is_skipping) {
    finish_entry(self);
    return RECEIPT_NOTHING;
  }
  if (kind == ENTRY_CHUNK && into) return give_bytes(self, into);
  if (kind == ENTRY_OVERFLOW && !into) return refuse_overflow(self, fault);
  if (kind == ENTRY_REREAD && self->is_direct) return read_again(self, message, into, fault);
  if (kind == ENTRY_RECEIPT) {
    varint_take(&body);
    return give_receipt(self, body, fault);
  }
  finish_entry(self);
  if (kind != ENTRY_RESTART || !into || !(self->is_live || into->size)) return RECEIPT_NOTHING;
  fault_set(fault, REASON_MALFORMED, "weir stopped before the rest of this record had come");
  return RECEIPT_REFUSED;
}

static size_t lane_of(const InputEntry *entry) {
  Bytes body = entry->body;
  return entry->kind == ENTRY_MESSAGE || entry->kind == ENTRY_RECEIPT ? (size_t)varint_take(&body) : 0;
}

// The next receipt in the log. A stream's bytes go to `into`, which is NULL for messages.
static inline __attribute__((always_inline)) Receipt give(Gatherer *self, size_t lane, Message *message, Buffer *into,
                                                          Fault *fault) {
  self->was_read = true;
  ReplayTrace *trace = self->journal ? self->journal->trace : NULL;
  if (trace && trace->turn == trace->careful_turn && trace->suspect) return RECEIPT_LATER;
  while (peek(self) && (!self->caught_up || lane_of(&self->entry) == lane)) {
    const InputEntry *entry = &self->entry;
    if (self->journal && self->journal->current.is_held) journal_keep_turn(self->journal);
    uint16_t missed = (uint16_t)(entry->count - self->place->taken + !carries_data(entry->kind));
    if (missed && self->place->taken) return refuse_damaged(self, fault);
    if (trace && carries_data(entry->kind) && is_poison(self, trace, fault)) {
      finish_entry(self);
      return RECEIPT_REFUSED;
    }
    if (entry->kind == ENTRY_MESSAGE && message) {
      Bytes body = entry->body;
      varint_take(&body);
      parse_message(body, self->frames, message);
      finish_entry(self);
      return RECEIPT_DATA;
    }
    Receipt receipt = give_other(self, message, into, fault);
    if (receipt != RECEIPT_NOTHING) return receipt;
  }
  return give_nothing(self, fault);
}

// Direct reading ------------------------------------------------------------------------------------------------------

static bool is_recording(const Gatherer *self) { return self->journal->health == JOURNAL_WHOLE; }

// Marks the entries that were just appended as read. The feed got their contents directly; only a replay reads them.
static void pass_own_entries(Gatherer *self) {
  self->place->next = self->place->end;
  self->place->taken = self->place->appended + 1;
  self->inlet.position = self->inner->position;
}

static Receipt receive_directly(Gatherer *self, size_t lane, Message *message, Fault *fault) {
  Receipt receipt = self->inner->receive(self->inner, lane, message, fault);
  if (receipt == RECEIPT_NOTHING || receipt == RECEIPT_FAILED || !is_recording(self)) return receipt;
  if (!self->is_live) {
    append_number(self, ENTRY_REREAD, 0);
  } else if (receipt == RECEIPT_DATA) {
    append_message(self, lane, message);
  } else {
    append_receipt(self, lane, receipt, fault);
  }
  pass_own_entries(self);
  return receipt;
}

static Receipt read_directly(Gatherer *self, Buffer *into, Fault *fault) {
  size_t before = into->size;
  Receipt receipt = self->inner->read(self->inner, into, fault);
  if (receipt == RECEIPT_NOTHING || receipt == RECEIPT_FAILED || !is_recording(self)) return receipt;
  if (receipt == RECEIPT_DATA) {
    append_number(self, ENTRY_REREAD, into->size - before);
  } else {
    append_receipt(self, 0, receipt, fault);
  }
  pass_own_entries(self);
  return receipt;
}

void gatherer_begin_turn(Gatherer *self, uint64_t end, uint64_t replay_end) {
  self->was_read = false;
  self->visible_end = self->is_direct ? replay_end : end;
  if (!self->is_direct || is_replaying(self)) return;
  if (is_recording(self)) {
    append_status(self, false);
  } else {
    sample_lanes(self);
  }
  self->place->status = status_of(self, false);
  self->inlet.lane_count = self->inner->lane_count;
  self->has_entry = false;
  pass_own_entries(self);
}

// Replaying -----------------------------------------------------------------------------------------------------------

void gatherer_begin_replay(Gatherer *self) {
  self->own_place = (InputPlace){.next = self->log->end, .end = self->log->end, .appended = self->place->appended};
  self->tail = &self->own_place;
}

void gatherer_survey_entry(Gatherer *self, const InputEntry *entry) {
  self->tail->appended = entry->count;
  bool has_mark = carries_data(entry->kind) || entry->kind == ENTRY_RECEIPT;
  if (!has_mark || !self->has_loaded || !self->inner->replayed) return;
  Bytes body = entry->body;
  Bytes frames[MESSAGE_MAX_FRAMES];
  Message message;
  size_t lane = lane_of(entry);
  varint_take(&body);
  if (entry->kind == ENTRY_MESSAGE) parse_message(body, frames, &message);
  if (lane >= self->inner->max_lanes) return;
  self->inner->replayed(self->inner, lane, entry->kind == ENTRY_MESSAGE ? &message : NULL, entry->mark);
}

void gatherer_replay_entry(Gatherer *self, uint64_t number, const InputEntry *entry) {
  count_entry(self->place, number, entry->kind);
  self->place->appended = entry->count;
  if (self->is_direct && entry->kind == ENTRY_STATUS) apply_status(self, entry->body);
}

void gatherer_end_replay(Gatherer *self) {
  InputPlace *place = self->place, *tail = self->tail;
  self->tail = place;
  if (!place_has_unread(tail)) return;
  if (!place_has_unread(place)) place->next = tail->next;
  place->end = tail->end;
  place->appended = tail->appended;
}

void gatherer_resume(Gatherer *self) {
  bool was_read_before = self->tail->appended || self->tail->end;
  if (is_stream(self) && !inlet_has_place(self->inner) && was_read_before) append_number(self, ENTRY_RESTART, 0);
}

bool gatherer_goes_on(Gatherer *self) { return !self->is_direct && peek(self); }

bool gatherer_skip_old_pipe(Gatherer *self) { return self->is_skipping = is_replaying(self) && self->inner->is_pipe; }

// The Inlet that the feed sees ----------------------------------------------------------------------------------------

static Receipt receive(Inlet *inlet, size_t lane, Message *message, Fault *fault) {
  Gatherer *self = (Gatherer *)inlet;
  if (self->is_direct && !is_replaying(self)) return receive_directly(self, lane, message, fault);
  return give(self, lane, message, NULL, fault);
}

static Receipt read_bytes(Inlet *inlet, Buffer *into, Fault *fault) {
  Gatherer *self = (Gatherer *)inlet;
  if (self->is_direct && !is_replaying(self)) return read_directly(self, into, fault);
  return give(self, 0, NULL, into, fault);
}

static bool is_caught_up(Inlet *inlet, size_t lane) { return ((Gatherer *)inlet)->caught_up[lane]; }

static void watch_direct(Inlet *inlet, Watch *watch) {
  Inlet *inner = ((Gatherer *)inlet)->inner;
  inner->watch(inner, watch);
}

static Contact contact(Inlet *inlet) {
  const InletStatus *status = &((Gatherer *)inlet)->place->status;
  return (Contact){.is_up = status->is_up,
                   .is_cut_off = status->is_cut_off,
                   .connections = status->connections,
                   .lost = status->lost};
}

// A replay must start with the same bytes read but not decoded. For a file only their number is saved, and they are
// read again. The feed saves those of other streams.
static void persist_unread(Gatherer *self, Archive *archive, size_t unread) {
  Buffer *bytes = self->unread;
  Buffer again = {.data = bytes->data, .capacity = archive_count(archive, unread, bytes->capacity)};
  if (!archive->loading) return;
  if (again.capacity) self->inner->read(self->inner, &again, &(Fault){0});
  bytes->size = again.size;
}

static void persist(Inlet *inlet, Archive *archive, size_t unread) {
  Gatherer *self = (Gatherer *)inlet;
  if (self->inner->persist) self->inner->persist(self->inner, archive, self->is_direct ? unread : 0);
  self->has_loaded |= archive->loading;
  self->has_status = false;  // so the status is appended again, for a replay that starts at this checkpoint
  if (!is_stream(self) || !self->is_direct || !archive_enter(archive, "unread")) return;
  persist_unread(self, archive, unread);
  archive_leave(archive);
}

static bool open_inner(Inlet *inlet, Fault *fault) {
  Inlet *inner = ((Gatherer *)inlet)->inner;
  bool is_open = inner->open(inner, fault);
  inlet->lane_count = inner->lane_count;
  inlet->size = inner->size;
  return is_open;
}

static void close_inner(Inlet *inlet) {
  Gatherer *self = (Gatherer *)inlet;
  log_reader_close(&self->reader);
  self->inner->close(self->inner);
}

void gatherer_attach(Gatherer *self, size_t slot) {
  self->slot = slot;
  self->place = self->tail = &self->journal->inputs[slot];
}

Gatherer *gatherer_wrap(const ConnectorSetup *setup, const Plan *plan, Journal *journal, Inlet *inner) {
  Gatherer *self = ARENA_NEW(setup->arena, Gatherer);
  self->inner = inner;
  self->journal = plan_flag(plan, "is_journaled") ? journal : NULL;
  self->log = self->journal ? &journal->log : &self->queue;
  self->place = self->tail = &self->own_place;
  self->is_direct = plan_flag(plan, "is_direct");
  self->drops = plan_flag(plan, "drops");
  self->can_wait = plan_flag(plan, "can_wait");
  self->is_live = plan_flag(plan, "is_live");
  self->full_since = TIME_MAX;
  inner->defers_acks = self->journal && inner->confirm;
  self->inlet = (Inlet){.open = open_inner,
                        .receive = inner->receive ? receive : NULL,
                        .read = inner->read ? read_bytes : NULL,
                        .is_caught_up = inner->is_caught_up ? is_caught_up : NULL,
                        .watch = self->is_direct && inner->watch ? watch_direct : NULL,
                        .contact = inner->contact ? contact : NULL,
                        .persist = inner->persist || inner->read ? persist : NULL,
                        .close = close_inner,
                        .lane_count = inner->lane_count,
                        .max_lanes = inner->max_lanes};
  bool holds_messages = inner->receive && (self->is_live || !self->is_direct);
  uint64_t largest = (holds_messages ? setup->message_limit : CHUNK_BYTES) + (uint64_t)ENTRY_SLACK_BYTES;
  if (!self->journal) log_init(&self->queue, setup->arena, max_u64(largest + LOG_MAX_HEAD_BYTES, QUEUE_BYTES));
  log_reader_init(&self->reader, setup->arena, self->log, largest);
  if (inner->read && !self->is_direct) self->chunk = arena_buffer(setup->arena, CHUNK_BYTES);
  if (inner->is_caught_up) self->caught_up = ARENA_ARRAY(setup->arena, bool, inner->max_lanes);
  return self;
}
