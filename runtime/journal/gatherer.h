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
  InputPlace *tail;  // counts what is appended. It is `place`, except in a replay, while that is still catching up
  size_t slot;
  bool is_direct;
  bool drops;     // the peer drops messages if weir does not read them in time
  bool can_wait;  // but it keeps those that it has sent until weir acknowledges them
  bool is_live;
  Buffer *unread;  // the feed's buffer of a stream's bytes; those at its end are not decoded yet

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
  bool is_skipping;  // until the next ENTRY_RESTART
  bool was_read;     // in this turn
  bool has_loaded;   // the inlet is at the place that the checkpoint names
  Bytes frames[MESSAGE_MAX_FRAMES];

  Log queue;             // without a journal, `log` points to it
  InputPlace own_place;  // `place` without a journal, and `tail` in a replay
} Gatherer;

// `plan` is the channel's `gatherer`; see lua/weir/channels.lua. A journaled gatherer needs `gatherer_attach` before
// use.
Gatherer *gatherer_wrap(const ConnectorSetup *setup, const Plan *plan, Journal *journal, Inlet *inner);
void gatherer_attach(Gatherer *self, size_t slot);

// Reads at most `most` messages from the inlet into the log, if the feed is ready for more or the peer would drop them.
// With `is_held` the pipeline is waiting in the midst of a turn. Returns whether it appended anything.
bool gatherer_fill(Gatherer *self, uint64_t most, bool is_held);

// Lets the coming turn read the entries before `end`. A direct gatherer appends its entries during the turn, so they
// come after the ENTRY_TURN; in a replay it reads those before `replay_end`.
void gatherer_begin_turn(Gatherer *self, uint64_t end, uint64_t replay_end);

// Lets the inlet acknowledge its messages once the journal has synced them. Without a journal, frees those that the
// feed has read.
void gatherer_tend(Gatherer *self);

void gatherer_watch(Gatherer *self, Watch *watch, bool is_held);

// Whether it holds messages that would be lost if it were closed now.
bool gatherer_holds_unstored(const Gatherer *self);

// Takes apart an entry of an input, and returns its slot.
size_t gatherer_parse(Bytes bytes, InputEntry *entry);

// A replay calls these four in this order: the second for each of this input's entries before it runs any turn, and the
// third as it reaches each. After the second the inlet is past all that the journal holds, so it may be read while the
// replay goes on.
void gatherer_begin_replay(Gatherer *self);
void gatherer_survey_entry(Gatherer *self, const InputEntry *entry);
void gatherer_replay_entry(Gatherer *self, uint64_t number, const InputEntry *entry);
void gatherer_end_replay(Gatherer *self);

// Call once in a run, before the inlet is read. If the inlet is a stream that cannot continue where it stopped, this
// notes in the journal that it starts anew, so that half a record is not joined to the new bytes.
void gatherer_resume(Gatherer *self);

// Call once the feed has read a stream's end. Returns whether that was the end of an earlier run's pipe, which the pipe
// of a later run follows.
bool gatherer_goes_on(Gatherer *self);

// Call when the feed cannot read on. If this is a replay of a pipe, it skips the rest of that pipe and returns true:
// otherwise each later run would fail at the same bytes.
bool gatherer_skip_old_pipe(Gatherer *self);

#endif
