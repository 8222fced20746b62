#include "journal/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "store/folder.h"

// With the time that a sync takes, this keeps a message within a second of being safe from a power cut.
#define SYNC_PERIOD (750 * MILLISECOND)
#define RETRY_PERIOD SECOND

enum {
  TAIL_SLACK_BYTES = 512 * 1024,  // beside the largest message: its topic, and the small entries of a turn
  ABSOLUTE_EVERY = 64,
  IS_ABSOLUTE = 0x80,  // added to a turn's Action
  MOMENT_FIELDS = sizeof(Moment) / sizeof(int64_t),
};

static const char COMPLETE[] = "complete";

uint64_t journal_memory(size_t message_limit) { return (uint64_t)message_limit + TAIL_SLACK_BYTES; }

typedef struct Widening {
  Arena arena;
  Log *log;
  uint64_t bytes;
} Widening;

static void widen_tail(void *context) {
  Widening *job = context;
  if (!job->log->tail.data) {
    log_init(job->log, &job->arena, job->bytes);
    return;
  }
  Buffer wider = arena_buffer(&job->arena, job->bytes);
  buffer_append(&wider, buffer_bytes(&job->log->tail));
  job->log->tail = wider;
}

bool journal_open(Journal *journal, const char *state_directory, size_t message_limit, int wake_descriptor,
                  Fault *fault) {
  Widening job = {.log = &journal->log, .bytes = journal_memory(message_limit)};
  if (job.bytes > journal->log.tail.capacity) {
    if (arena_try(&job.arena, widen_tail, &job))
      return fault_set(fault, REASON_ERROR, "not enough memory for the journal");
    arena_commit(&job.arena);
    arena_release(&journal->arena);
    journal->arena = job.arena;
  }
  if (journal_is_open(journal)) return true;
  journal->unsynced_since = TIME_MAX;
  return log_open(&journal->log, path_in(state_directory, "journal").text, journal->size, wake_descriptor, fault);
}

void journal_close(Journal *journal) {
  log_close(&journal->log);
  arena_release(&journal->arena);
  journal->log.tail = (Buffer){0};
}

bool journal_is_complete(const Journal *journal) {
  return faccessat(journal->log.folder_descriptor, COMPLETE, F_OK, 0) == 0;
}

bool journal_set_complete(Journal *journal, bool is_complete, Fault *fault) {
  if (is_complete == journal_is_complete(journal)) return true;
  if (is_complete) return folder_put(journal->log.folder, COMPLETE, bytes_of(""), fault);
  int folder = journal->log.folder_descriptor;
  return (unlinkat(folder, COMPLETE, 0) == 0 && fsync(folder) == 0) ||
         fault_from_errno(fault, "write to", journal->log.folder);
}

void journal_persist_inputs(Journal *journal, Archive *archive) {
  journal->input_count = archive_count(archive, journal->input_count, JOURNAL_MAX_INPUTS);
  archive_words(archive, (Word *)journal->inputs, journal->input_count * sizeof(InputPlace) / sizeof(Word));
}

void journal_break(Journal *journal, const Fault *trouble) {
  if (journal->health != JOURNAL_WHOLE) return;
  journal->health = JOURNAL_BROKEN;
  journal->trouble = *trouble;
  journal->quiet.is_held = journal->current.is_held = false;
}

static void break_by_disk(Journal *journal, const Fault *trouble) {
  journal->can_retry |= journal->health == JOURNAL_WHOLE;
  journal_break(journal, trouble);
}

void journal_stop_retrying(Journal *journal) {
  journal->can_retry = false;
  journal->retry_at = 0;
}

bool journal_retry(Journal *journal, const Console *console) {
  if (!journal->can_retry || clock_steady() < journal->retry_at) return false;
  bool is_first = journal->retry_at == 0;
  journal->retry_at = clock_steady() + RETRY_PERIOD;
  Fault fault;
  log_check_sync(&journal->log, &fault);
  if (!log_store(&journal->log, &fault) || !log_sync(&journal->log, &fault)) {
    if (is_first)
      console_say(console, "the journal cannot be written, and weir will keep trying: %s", journal->trouble.detail);
    return false;
  }
  if (!is_first) console_say(console, "the journal is written again");
  journal->health = JOURNAL_WHOLE;
  journal_stop_retrying(journal);
  return true;
}

void journal_store(Journal *journal) {
  Fault fault;
  if (journal->health != JOURNAL_WHOLE || journal->log.stored == journal->log.end) return;
  if (!log_store(&journal->log, &fault)) break_by_disk(journal, &fault);
  if (journal->unsynced_since == TIME_MAX) journal->unsynced_since = clock_steady();
}

static bool append(Journal *journal, const Bytes *parts, size_t part_count) {
  if (log_append(&journal->log, parts, part_count)) return true;
  journal_store(journal);
  return log_append(&journal->log, parts, part_count);
}

// Turns ---------------------------------------------------------------------------------------------------------------
//
// A Moment is a mask of the fields that have changed, then a number for each of those. The clocks move together, so
// that number is the field's change less the change of the one before it, with its sign in the lowest bit.

static void append_turn(Journal *journal, HeldTurn *turn) {
  if (!turn->is_held) return;
  turn->is_held = false;
  bool is_absolute = journal->turns_to_absolute == 0;
  journal->turns_to_absolute = is_absolute ? ABSOLUTE_EVERY : journal->turns_to_absolute - 1;
  uint64_t before[MOMENT_FIELDS] = {0}, fields[MOMENT_FIELDS], mask = 0, last_change = 0;
  if (!is_absolute) memcpy(before, &journal->last_appended, sizeof before);
  memcpy(fields, &turn->moment, sizeof fields);
  for (size_t i = 0; i < MOMENT_FIELDS; i++) mask |= (uint64_t)(fields[i] != before[i]) << i;
  EntryHead head;
  head_begin(&head, ENTRY_TURN);
  head.bytes[head.size++] = (char)(turn->action | (is_absolute ? IS_ABSOLUTE : 0));
  head_put(&head, mask);
  for (size_t i = 0; i < MOMENT_FIELDS; i++) {
    if (!(mask >> i & 1)) continue;
    uint64_t change = fields[i] - before[i], difference = change - last_change;
    head_put(&head, difference << 1 ^ (0 - (difference >> 63)));
    last_change = change;
  }
  journal->last_appended = turn->moment;
  append(journal, (Bytes[]){head_bytes(&head)}, 1);
}

Action journal_read_turn(Bytes entry, Moment *moment) {
  unsigned char action = entry.size ? (unsigned char)*bytes_take(&entry, 1).data : 0;
  uint64_t fields[MOMENT_FIELDS] = {0}, mask = varint_take(&entry), last_change = 0;
  if (!(action & IS_ABSOLUTE)) memcpy(fields, moment, sizeof fields);
  for (size_t i = 0; i < MOMENT_FIELDS; i++) {
    if (!(mask >> i & 1)) continue;
    uint64_t folded = varint_take(&entry);
    last_change += folded >> 1 ^ (0 - (folded & 1));
    fields[i] += last_change;
  }
  memcpy(moment, fields, sizeof fields);
  return (Action)(action & ~IS_ABSOLUTE);
}

void journal_keep_turn(Journal *journal) {
  append_turn(journal, &journal->quiet);
  append_turn(journal, &journal->current);
}

void journal_begin_turn(Journal *journal, Action action, const Moment *moment) {
  if (journal->health != JOURNAL_WHOLE) return;
  journal->current = (HeldTurn){true, action, *moment};
  journal->current.moment.steady = 0;  // it decides no result
  if (action != ACTION_TURN || moment_has_news(&journal->last_appended, moment)) journal_keep_turn(journal);
}

void journal_end_turn(Journal *journal, bool is_quiet) {
  is_quiet &= journal->current.is_held;
  if (!is_quiet) {
    journal_commit(journal);
  } else if (!journal->was_quiet) {
    journal_keep_turn(journal);
  } else {
    journal->quiet = journal->current;
    journal->current.is_held = false;
  }
  journal->was_quiet = is_quiet;
}

// Entries -------------------------------------------------------------------------------------------------------------

bool journal_append(Journal *journal, const Bytes *parts, size_t part_count) {
  if (journal->quiet.is_held || journal->current.is_held) journal_keep_turn(journal);
  return append(journal, parts, part_count);
}

void journal_note(Journal *journal, const EntryHead *head, Bytes first, Bytes second) {
  if (journal->health != JOURNAL_WHOLE || journal->trace) return;
  journal_append(journal, (Bytes[]){head_bytes(head), first, second}, 3);
}

// The disk ------------------------------------------------------------------------------------------------------------

// Queued messages may fill seven eighths of the journal. The rest is kept for recording the turns that process them.
bool journal_can_queue(const Journal *journal) {
  return journal->health != JOURNAL_WHOLE || log_bytes(&journal->log) < journal->size - journal->size / 8;
}

uint64_t journal_floor(const Journal *journal) {
  uint64_t floor = journal->log.end;
  for (const InputPlace *place = journal->inputs; place < journal->inputs + journal->input_count; place++) {
    if (place_has_unread(place)) floor = min_u64(floor, place->next);
  }
  return floor;
}

uint64_t journal_spent_bytes(const Journal *journal) {
  const Log *log = &journal->log;
  uint64_t floor = journal_floor(journal), bytes = log->disk_bytes;
  if (floor >= log->tail_first) return bytes;
  for (size_t i = log->segment_count; i > 0; i--) {
    bytes -= log->segments[i - 1].bytes;
    if (log->segments[i - 1].first <= floor) break;
  }
  return bytes;
}

bool journal_has_settled(const Journal *journal, uint64_t end) {
  if (journal->health == JOURNAL_GAP) return true;
  return journal->health != JOURNAL_BROKEN && max_u64(atomic_load(&journal->log.synced), journal->log.first) >= end;
}

void journal_sync_soon(Journal *journal) {
  journal_store(journal);
  if (journal->health != JOURNAL_WHOLE || journal->sync_asked_for == journal->log.stored) return;
  journal->sync_asked_for = journal->log.stored;
  journal->unsynced_since = TIME_MAX;
  log_sync_soon(&journal->log);
}

void journal_tend(Journal *journal) {
  if (journal->health == JOURNAL_OFF) return;
  Fault fault;
  if (!log_check_sync(&journal->log, &fault)) break_by_disk(journal, &fault);
  uint64_t floor = journal_floor(journal);
  log_release(&journal->log, journal->health == JOURNAL_WHOLE ? min_u64(floor, journal->log.stored) : floor);
  if (clock_steady() >= time_add(journal->unsynced_since, SYNC_PERIOD)) journal_sync_soon(journal);
}

void journal_watch(const Journal *journal, Watch *watch) {
  if (journal->health == JOURNAL_WHOLE) watch_until(watch, time_add(journal->unsynced_since, SYNC_PERIOD));
  if (journal->can_retry) watch_until(watch, journal->retry_at);
}
