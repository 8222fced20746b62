// The journal: a log of all that decides a run's results since its last checkpoint.
//
// Before each turn, gatherers (journal/gatherer.h) append what their inlets have, and the turn's clocks are appended
// after that. All of it is stored before the turn runs, and the turn reads its messages from the journal. So a replay
// is the same turn on the same entries, and the messages that no turn has read yet are a queue on disk.
//
// Most turns of an idle run only read the clock. Of a row of such quiet turns, only the first and the last are kept.
#ifndef WEIR_JOURNAL_JOURNAL_H
#define WEIR_JOURNAL_JOURNAL_H

#include "connector/connector.h"
#include "journal/entry.h"
#include "store/log.h"
#include "time/moment.h"

enum { JOURNAL_MAX_INPUTS = 256, JOURNAL_MAX_POISONS = 16 };

// What a feed may ask of its inlet besides messages. All fields are saved as they lie here.
typedef struct InletStatus {
  uint64_t has_more;  // the inlet was not empty when it was last asked
  uint64_t is_up, is_cut_off, connections, lost;
  uint64_t lane_count;
} InletStatus;

// How far one input has been written to a log, and read from it. All fields are saved as they lie here.
typedef struct InputPlace {
  uint64_t name;          // a hash of its first source's name; 0 if the slot is free
  uint64_t next, offset;  // the entry to read next, and how much of that has been read
  uint64_t end;           // the number after its last entry
  uint64_t appended;      // messages, counted from 1 and in 16 bits on disk
  uint64_t taken;         // the count that the next one to be read should have; 0 if unknown
  InletStatus status;     // as far as it has been read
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
  JOURNAL_BROKEN,  // a write or a sync has failed, and a checkpoint may yet cover for it
  JOURNAL_GAP,     // that failed too. Messages pass through its tail, and are not stored
} JournalHealth;

// What the replays of a journal know of those that died before them. It lies in a mapped file, so it costs no call to
// keep it up to date, and it outlasts the process. It names an entry by its number plus one.
typedef struct ReplayTrace {
  uint64_t turn;                                        // that is being replayed; 0 for none
  uint64_t careful_turn;                                // a replay has died in it, so it takes one message at a time
  uint64_t suspect;                                     // the entry that it took last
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
  uint64_t missed;     // messages that it has not stored in this gap
  Fault trouble;       // that broke it
  ReplayTrace *trace;  // NULL except during a replay
  InputPlace inputs[JOURNAL_MAX_INPUTS];
  size_t input_count;

  HeldTurn quiet, current;  // not appended yet: the last quiet turn, and the one under way
  bool was_quiet;           // the turn before
  Moment last_appended;
  unsigned turns_to_absolute;  // Moments are stored as differences, but now and then whole, in case of damage

  uint64_t sync_asked_for;  // the log's end at the last request
  int64_t unsynced_since;   // on the steady clock; TIME_MAX if all that is stored has been asked for
} Journal;

// The memory that it takes for messages of up to `message_limit` bytes.
uint64_t journal_memory(size_t message_limit);

// Opens the folder `journal` in the state directory, and takes the memory. Later calls only widen that memory.
bool journal_open(Journal *journal, const char *state_directory, size_t message_limit, int wake_descriptor,
                  Fault *fault);
void journal_close(Journal *journal);

static inline bool journal_is_open(const Journal *journal) { return journal->log.folder; }

// Whether a run that ended now with no checkpoint would lose no message that is on disk: the next would replay them.
static inline bool journal_can_make_up(const Journal *journal) {
  return journal->coverage != COVERS_SOME && (journal->health == JOURNAL_WHOLE || journal->health == JOURNAL_BROKEN);
}

// Whether its entries are all that the runs took in since the checkpoint. A file says so, as one can be removed even on
// a full disk.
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

// A quiet turn has changed nothing but what follows the clock.
void journal_end_turn(Journal *journal, bool is_quiet);

// Reads an ENTRY_TURN after its kind. `moment` holds that of the turn before.
Action journal_read_turn(Bytes entry, Moment *moment);

// Entries -----------------------------------------------------------------------------------------------------------

// Appends an entry, after any turns that are held. False if there is no room: the disk has failed, and the tail is
// full.
bool journal_append(Journal *journal, const Bytes *parts, size_t part_count);

// The same for one that only a replay needs: it is left out unless the journal is whole.
void journal_note(Journal *journal, const EntryHead *head, Bytes first, Bytes second);

// The disk ----------------------------------------------------------------------------------------------------------

// Whether messages may still queue in it while the pipeline waits.
bool journal_can_queue(const Journal *journal);

// The first entry that some input has yet to read; the log's end if there is none.
uint64_t journal_floor(const Journal *journal);

// The bytes that a checkpoint would free.
uint64_t journal_spent_bytes(const Journal *journal);

// Whether the entries before `end` need no more waiting for: they survive a power cut, or never will.
bool journal_has_settled(const Journal *journal, uint64_t end);

// Starts a sync in the background, unless one that covers all that is appended has been started.
void journal_sync_soon(Journal *journal);

// Frees the tail of what has been read, and syncs when that is due.
void journal_tend(Journal *journal);
void journal_watch(const Journal *journal, Watch *watch);

// Only a checkpoint makes it whole again.
void journal_break(Journal *journal, const Fault *trouble);

// Tries the write or sync that failed in this turn again, at most once a second, and tells the user if that fails too.
// Call it while a sink waits: that may last for days, and no checkpoint can mend the journal until the turn ends.
// Returns whether this call made the journal whole again.
bool journal_retry(Journal *journal, const Console *console);

// Call before a new turn, which a broken journal will not record, and before a checkpoint is taken to mend it.
void journal_stop_retrying(Journal *journal);

#endif
