// The journal: a log of all that decides a run's results since its last checkpoint.
//
// Before each turn, gatherers (journal/gatherer.h) append what their inlets have, and the turn's clocks are appended
// after that. All of it is stored before the turn runs, and the turn reads its messages from the journal. So a replay
// is the same turn on the same entries, and the messages that no turn has read yet are a queue on disk.
//
// Most turns of an idle run only read the clock. Where such quiet turns follow one another, only the first and the last
// are recorded.
#ifndef WEIR_JOURNAL_JOURNAL_H
#define WEIR_JOURNAL_JOURNAL_H

#include "connector/connector.h"
#include "journal/entry.h"
#include "store/log.h"
#include "time/moment.h"

enum { JOURNAL_MAX_INPUTS = 256, JOURNAL_MAX_POISONS = 16 };

// What a feed may ask of its inlet besides messages. Its fields are stored in this order, which must not change.
typedef struct InletStatus {
  uint64_t has_more;  // the inlet was not empty when it was last asked
  uint64_t is_up, is_cut_off, connections, lost;
  uint64_t lane_count;
} InletStatus;

// How far one input has been written to a log, and read from it. Checkpoints hold this struct byte for byte, so its
// layout must not change.
typedef struct InputPlace {
  uint64_t name;          // a hash of its first source's name; 0 if the slot is free
  uint64_t next, offset;  // the entry to read next, and how much of that has been read
  uint64_t end;           // the number after its last entry
  uint64_t appended;      // how many messages have been appended; each entry stores the low 16 bits of this
  uint64_t taken;         // the count that the next message read should have, or some were lost; 0 if unknown
  InletStatus status;     // from the last ENTRY_STATUS that has been read
} InputPlace;

static inline bool place_has_unread(const InputPlace *place) { return place->next < place->end; }

// Which of a pipeline's sources are journaled.
typedef enum Coverage {
  COVERS_NONE,
  COVERS_SOME,     // not all of them, so a replay cannot be exact
  COVERS_READING,  // all, but some are files or Kafka topics, which are read directly (see journal/gatherer.h)
  COVERS_ALL,
} Coverage;

typedef enum JournalHealth {
  JOURNAL_OFF,  // it records no turns: no source is journaled, a replay is under way, or the run is ending
  JOURNAL_WHOLE,
  JOURNAL_BROKEN,  // a write or a sync has failed; a retry or a checkpoint may still make it whole
  JOURNAL_GAP,     // that checkpoint failed too. Messages pass through the log's memory, and are not stored
} JournalHealth;

// Where earlier replays of this journal died, so that a message which kills the process can be found and skipped. It
// lies in a mapped file, so updating it takes no system call, and it outlasts the process. Entries are given as their
// number plus one, so that 0 means none.
typedef struct ReplayTrace {
  uint64_t turn;                                        // the turn that is being replayed
  uint64_t careful_turn;                                // a replay died in it, so it takes one message at a time
  uint64_t suspect;                                     // the last message that the careful turn took
  uint64_t poison_count, poisons[JOURNAL_MAX_POISONS];  // entries at which a second replay has died
} ReplayTrace;

static inline bool trace_has_poison(const ReplayTrace *trace, uint64_t entry) {
  for (size_t i = 0; i < min_u64(trace->poison_count, JOURNAL_MAX_POISONS); i++) {
    if (trace->poisons[i] == entry) return true;
  }
  return false;
}

typedef struct HeldTurn {
  bool is_held;
  Action action;
  Moment moment;
} HeldTurn;

typedef struct Journal {
  Arena arena;  // for the log's tail, which a reload may have to widen
  Log log;
  uint64_t size;
  JournalHealth health;
  Coverage coverage;   // of the running pipeline
  bool can_retry;      // it is broken, but has missed no turn yet
  int64_t retry_at;    // on the steady clock; 0 until a retry has failed
  uint64_t missed;     // messages that have passed without being stored, in JOURNAL_GAP
  Fault trouble;       // the failure that broke it
  ReplayTrace *trace;  // NULL except during a replay
  InputPlace inputs[JOURNAL_MAX_INPUTS];
  size_t input_count;

  HeldTurn quiet, current;  // not appended yet: the last quiet turn, and the one under way
  bool was_quiet;           // the previous turn was quiet
  Moment last_appended;
  unsigned turns_to_absolute;  // until a Moment is stored whole, not as a difference; this limits damage

  uint64_t sync_asked_for;  // the log's end at the last request
  int64_t unsynced_since;   // on the steady clock; TIME_MAX if a sync has been requested for all that is stored
} Journal;

// The memory that it takes for messages of up to `message_limit` bytes.
uint64_t journal_memory(size_t message_limit);

// Opens the folder `journal` in the state directory, and takes the memory. Later calls only widen that memory.
bool journal_open(Journal *journal, const char *state_directory, size_t message_limit, int wake_descriptor,
                  Fault *fault);
void journal_close(Journal *journal);

static inline bool journal_is_open(const Journal *journal) { return journal->log.folder; }

// Whether the run could end now without a checkpoint, and the next run would make up for that by replaying the messages
// that are on disk.
static inline bool journal_can_make_up(const Journal *journal) {
  return journal->coverage != COVERS_SOME && (journal->health == JOURNAL_WHOLE || journal->health == JOURNAL_BROKEN);
}

// Whether the journal holds all the input since the checkpoint. An empty file, `complete`, marks that. Removing a file
// works even on a full disk, where writing a note of the gap would not.
bool journal_is_complete(const Journal *journal);
bool journal_set_complete(Journal *journal, bool is_complete, Fault *fault);

// Saves or loads how far each input has been read.
void journal_persist_inputs(Journal *journal, Archive *archive);

// Turns -------------------------------------------------------------------------------------------------------------

void journal_begin_turn(Journal *journal, Action action, const Moment *moment);

// Appends the turn under way, if that has not been done: it has turned out not to be quiet.
void journal_keep_turn(Journal *journal);

// Stores all that has been appended. Call it before any output.
void journal_store(Journal *journal);

static inline void journal_commit(Journal *journal) {
  if (journal->health != JOURNAL_WHOLE) return;
  if (journal->current.is_held) journal_keep_turn(journal);
  if (journal->log.stored < journal->log.end) journal_store(journal);
}

// Ends the turn under way. `is_quiet` means that it changed nothing, except what moves with the clock alone.
void journal_end_turn(Journal *journal, bool is_quiet);

// Decodes an ENTRY_TURN, without its first byte. `moment` must hold the previous turn's Moment, and gets this turn's.
Action journal_read_turn(Bytes entry, Moment *moment);

// Entries -----------------------------------------------------------------------------------------------------------

// Appends an entry, after any turns that are held. False if there is no room: the disk has failed, and the tail is
// full.
bool journal_append(Journal *journal, const Bytes *parts, size_t part_count);

// The same for an entry that only a replay reads. It is left out during a replay, and unless the journal is whole.
void journal_note(Journal *journal, const EntryHead *head, Bytes first, Bytes second);

// The disk ----------------------------------------------------------------------------------------------------------

// Whether messages may still queue in it while the pipeline waits.
bool journal_can_queue(const Journal *journal);

// The first entry that some input has yet to read; the log's end if there is none.
uint64_t journal_floor(const Journal *journal);

// The bytes that a checkpoint would free.
uint64_t journal_spent_bytes(const Journal *journal);

// Whether an inlet may acknowledge the entries before `end`: they are synced, or the journal has a gap and they never
// will be.
bool journal_has_settled(const Journal *journal, uint64_t end);

// Starts a sync in the background, unless one that covers all that is appended has been started.
void journal_sync_soon(Journal *journal);

// Checks for a failed sync, frees the memory of the entries that have been read, and starts a sync when one is due.
void journal_tend(Journal *journal);
void journal_watch(const Journal *journal, Watch *watch);

// Stops the recording of turns because of `trouble`. Only a checkpoint makes the journal whole again after this call.
void journal_break(Journal *journal, const Fault *trouble);

// Tries the write or sync that failed in this turn again, at most once a second, and tells the user if that fails too.
// Call it while a sink waits: that may last for days, and no checkpoint can mend the journal until the turn ends.
// Returns whether this call made the journal whole again.
bool journal_retry(Journal *journal, const Console *console);

// Call before a new turn, which a broken journal will not record, and before a checkpoint is taken to mend it.
void journal_stop_retrying(Journal *journal);

#endif
