// A gatherer stands between an inlet and its feed, and passes what the inlet gives through a log: the journal, or
// without one a queue in memory. So the feed's input can be replayed, and a peer that drops what is not read can be
// read on while the pipeline waits.
//
// Most inlets are gathered: read ahead into the log, before a turn. Files and Kafka lose nothing by waiting, and their
// feeds choose what to read, so those are read directly, and the journal notes what each read gave.
//
// Each turn: `gatherer_fill`, `gatherer_begin_turn`, the feed's reading, `gatherer_tend`.
#ifndef WEIR_JOURNAL_GATHERER_H
#define WEIR_JOURNAL_GATHERER_H

#include "journal/journal.h"
#include "store/log_reader.h"

// An input's entry, after its slot.
typedef struct InputEntry {
  EntryKind kind;
  uint16_t count;
  Bytes mark, body;
} InputEntry;

typedef struct Gatherer {
  Inlet inlet;  // what the feed sees
  Inlet *inner;
  Journal *journal;  // NULL for a queue in memory
  Log *log;
  InputPlace *place;
  size_t slot;
  bool is_direct;
  bool drops;     // the peer drops what is not read
  bool can_wait;  // but not what it has sent and weir has not acknowledged
  bool is_live;
  Buffer *unread;  // a stream's bytes that the feed has read, of which it has not decoded the last

  // Gathering.
  InletStatus status;  // as last appended
  bool has_status;
  bool *caught_up;  // by lane, as the feed sees it
  Message message;  // from the inlet; with `is_holding`, the log had no room for it
  Buffer chunk;     // the same for a stream
  Receipt receipt;
  Fault fault;
  bool is_holding, has_ended, has_failed, is_catching_up;
  bool is_closing;      // the run stops, so all that the inlet still has goes to the journal
  int64_t full_since;   // on the steady clock; TIME_MAX while there is room
  uint64_t overflowed;  // messages that are dropped, and not noted in the log yet

  // Reading.
  LogReader reader;
  uint64_t visible_end;  // this turn reads the entries before this one
  InputEntry entry;      // the one at `place->next`, with `has_entry`
  bool has_entry;
  bool was_read;    // in this turn
  bool has_loaded;  // the inlet is at the place that the checkpoint names
  Bytes frames[MESSAGE_MAX_FRAMES];

  Log queue;  // these two serve without a journal
  InputPlace own_place;
} Gatherer;

// `plan` is the channel's `gatherer`; see lua/weir/channels.lua. A journaled gatherer needs `gatherer_attach` before
// use.
Gatherer *gatherer_wrap(const ConnectorSetup *setup, const Plan *plan, Journal *journal, Inlet *inner);
void gatherer_attach(Gatherer *self, size_t slot);

// Reads at most `most` messages from the inlet into the log, if the feed is ready for more or the peer would drop them.
// With `is_held` the pipeline is waiting in the midst of a turn. Returns whether it appended anything.
bool gatherer_fill(Gatherer *self, uint64_t most, bool is_held);

// The turn may read the entries before `end`. In a replay, a direct gatherer's lie after the turn's, before
// `replay_end`.
void gatherer_begin_turn(Gatherer *self, uint64_t end, uint64_t replay_end);

// Lets the inlet acknowledge what is safe.
void gatherer_tend(Gatherer *self);

void gatherer_watch(Gatherer *self, Watch *watch, bool is_held);

// Whether it holds messages that would be lost if it were closed now.
bool gatherer_holds_unstored(const Gatherer *self);

// Takes apart an entry of an input, and returns its slot.
size_t gatherer_parse(Bytes bytes, InputEntry *entry);

// A replay has come to one of this input's entries: does what gathering it did.
void gatherer_replay_entry(Gatherer *self, uint64_t number, const InputEntry *entry);

// Follows the replay at the start of a run.
void gatherer_resume(Gatherer *self);

#endif
