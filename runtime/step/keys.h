// State by key: what `by`, `max_keys`, `expire` and `evict` mean, for every step and join that takes them.
//
// For each batch call `keys_prepare`. Then for each row, by its index, call `keys_admit`; or its parts: `keys_enter`,
// `keys_expire`, `keys_find`, `keys_add` and `keys_touch`. Without `by` there is one key, of no words.
//
// Every key is on one time line (see step/step.h). Each line has its own list of keys, oldest first, and its own
// deadlines. The table's list and all that involves time refer to the current line.
//
// A checkpoint saves the keys a few at a time, and must save a key before that key changes. This file does so for the
// keys of a prepared batch and for keys given to `drop` or `on_due`. Before changing any other key, call
// `keys_will_change`.
#ifndef WEIR_STEP_KEYS_H
#define WEIR_STEP_KEYS_H

#include "base/deadlines.h"
#include "base/key_table.h"
#include "row/projection.h"
#include "step/saved.h"
#include "step/step.h"

typedef struct KeyLine {
  int64_t quiet_until;   // up to this time no key expires and no deadline passes
  int64_t watermark;     // the input's, below `clock_by`
  KeyId oldest, newest;  // the ends of its list, while it is not the current line
  DeadlineQueue deadlines;
  uint32_t saved_in;  // the last checkpoint that saved this line, or that began before the line did
  bool is_begun;
  bool has_restarted;  // time has restarted, so its keys' `last_seen` times are no longer valid
} KeyLine;

typedef struct KeyUse {
  KeyId earlier, later;
} KeyUse;

// The checkpoint under way.
typedef struct KeysSaving {
  Pieces keys, lines;
  void (*persist_payload)(Step *step, KeyId id, Archive *archive);
  uint64_t *settled;  // a bit for each id: its key has been saved, or was added after the checkpoint began
  KeyId next_key, last_key;
  LineId next_line;
  uint32_t number;   // of the checkpoint
  bool lacks_times;  // the key being loaded needs a `last_seen`, but was saved without one
} KeysSaving;

typedef struct Keys {
  KeyTable table;  // a key is the cells of the `by` fields, back to back
  Step *step;
  Field *fields;  // as they lie in a key
  size_t field_count;
  Schema schema;      // of a key
  Projection gather;  // from a row to its key
  Word **gathered;    // the keys of a batch; NULL if keys can be read in place in their rows
  KeyLookup *batch;   // as of `keys_prepare`: a key whose id is 0 may have been added since
  uint64_t removals;  // `table.removals` when the batch was prepared
  size_t port;        // the input whose rows are rejected when there is no room
  bool is_join;

  int64_t expire;       // TIME_MAX if keys never expire
  bool keeps_expired;   // the step drops expired keys itself, and `keys_expire` only handles deadlines
  int64_t *last_seen;   // by id; NULL unless keys expire or are evicted
  uint64_t *evicted;    // NULL unless keys are evicted
  KeyUse *uses;         // by id: a ring through 0 in order of use, over all lines; NULL unless evicting with senders
  Deadline *deadlines;  // by id; NULL unless the step has them
  uint64_t deadlines_set;

  KeyLine *line, *lines;   // the current line, and all lines by id
  const Senders *senders;  // NULL if there is one line
  LineId *line_of;         // by id
  Projection to_sender;    // from a key to its sender's key
  Word *sender_key;
  char *line_payloads;
  size_t line_bytes;
  void (*begin_line)(Step *step, void *line);
  void (*persist_line)(Step *step, void *line, Archive *archive);

  KeysSaving saving;

  // Called before a key expires or is evicted, to emit or free what its payload holds. May be NULL.
  void (*drop)(Step *step, KeyId id);
  // Called when time passes a key's deadline, which has been cleared. It may set another, or remove the key.
  void (*on_due)(Step *step, KeyId id, int64_t time);
  // Called for each key that was kept through a restart of time, once the new time is known. May be NULL.
  void (*on_restart)(Step *step, KeyId id, int64_t now);
} Keys;

typedef struct KeysSetup {
  const Schema *schema;  // of the rows
  const Plan *by;        // a list of names
  size_t capacity, payload_bytes;
  const Plan *expire;  // a duration; NULL or nil if keys never expire
  bool evicts;
  const char *gauge;  // its name; "keys" if NULL
  size_t port;
  bool is_join;  // keys are read by step/join/join_key.h, so none has a missing part
} KeysSetup;

// For `init` ----------------------------------------------------------------------------------------------------------

// Reads `by`, `max_keys`, `expire`, `evict` and `senders` from the step's plan; the fields are those of its first
// input.
void keys_init(Keys *keys, Step *step, Arena *arena, size_t payload_bytes);

// For keys that are all on one line, whatever the step's input has.
void keys_init_as(Keys *keys, Step *step, Arena *arena, const KeysSetup *setup);

// Gives each line a payload. `begin` is called with the zeroed payload when the line is first used, and again after the
// line has ended. `persist` may read only that payload. Either may be NULL.
void keys_use_lines(Keys *keys, Arena *arena, size_t bytes, void (*begin)(Step *step, void *line),
                    void (*persist)(Step *step, void *line, Archive *archive));

void keys_use_deadlines(Keys *keys, Arena *arena, void (*on_due)(Step *step, KeyId id, int64_t time));

// Finding keys --------------------------------------------------------------------------------------------------------

// Looks up the keys of a batch, in one tight loop. The rows must not change while the prepared batch is in use.
void keys_prepare(Keys *keys, const Word *const *rows, size_t count);

KeyId keys_search(const Keys *keys, const KeyLookup *prepared);

static inline KeyId keys_find(const Keys *keys, size_t index) {
  const KeyLookup *prepared = &keys->batch[index];
  if (__builtin_expect(prepared->id && keys->removals == keys->table.removals, 1)) return prepared->id;
  return keys_search(keys, prepared);
}

static inline void *keys_payload(const Keys *keys, KeyId id) { return key_table_payload(&keys->table, id); }

// Lines ---------------------------------------------------------------------------------------------------------------

// Makes a line the current one.
void keys_go_to_line(Keys *keys, LineId id);

// The line of the sender that a key's fields name; 0 if the source knows no such sender.
LineId keys_sender_of(Keys *keys, const Word *key);

// Makes the line of a row of the batch the current one.
static inline void keys_enter(Keys *keys, size_t index) {
  if (__builtin_expect(!keys->senders, 1)) return;
  KeyId id = keys_find(keys, index);
  keys_go_to_line(keys, id ? keys->line_of[id] : keys_sender_of(keys, keys->batch[index].key));
}

static inline void *keys_line_at(const Keys *keys, LineId id) { return keys->line_payloads + id * keys->line_bytes; }

// The current line's payload.
static inline void *keys_line(const Keys *keys) { return keys_line_at(keys, keys->step->line); }

// Removes the current line's keys, and begins it anew.
void keys_reset_line(Keys *keys);

// Keeps the current line's keys, but forgets their times and deadlines.
void keys_restart_line(Keys *keys);

// Adding and removing -------------------------------------------------------------------------------------------------

// Adds a new key, with a zeroed payload. If the table is full, it evicts another key if that is allowed, or else
// rejects the row as `max_keys` and returns 0.
KeyId keys_insert(Keys *keys, const KeyLookup *key, const Word *row);

// The same for a row of the batch that `keys_find` did not find.
static inline KeyId keys_add(Keys *keys, size_t index, const Word *row) {
  return keys_insert(keys, &keys->batch[index], row);
}

static inline bool keys_are_full(const Keys *keys) { return keys->table.count == keys->table.capacity; }

// Rejects a row as `max_keys`.
void keys_reject(const Keys *keys, const Word *row);

// Removes a key of the current line. `keys_drop` calls `drop` first.
void keys_remove(Keys *keys, KeyId id);
void keys_drop(Keys *keys, KeyId id);

// The same for all keys of the current line, oldest first.
void keys_clear(Keys *keys);
void keys_drop_all(Keys *keys);

// Makes a key the last to be evicted.
void keys_note_use(Keys *keys, KeyId id);

// Time ----------------------------------------------------------------------------------------------------------------

void keys_pass_time(Keys *keys, int64_t now);

// In order of time: calls `on_due` for each deadline before `now`, and drops each key whose last row is more than
// `expire` before it. At equal times deadlines go first.
static inline void keys_expire(Keys *keys, int64_t now) {
  if (now > keys->line->quiet_until) keys_pass_time(keys, now);
}

// The lowest time for which `keys_expire` would do something; TIME_MAX if there is none.
int64_t keys_due(const Keys *keys);

// The `advance` of a step whose only time-dependent work is its keys' deadlines and expiry.
void keys_advance(Step *step, size_t port, int64_t watermark);

// The `finish` of such a step, if it has nothing else to emit: handles the deadlines up to and at the newest time.
void keys_reach_newest(Step *step, size_t port);

// Records that a key has taken a row.
static inline void keys_touch(Keys *keys, KeyId id, int64_t now) {
  if (!keys->last_seen) return;
  keys->last_seen[id] = now;
  key_table_touch(&keys->table, id);
  if (keys->uses) keys_note_use(keys, id);
}

// Enters the row's line, expires, finds or adds, and touches. Returns 0 if the row was rejected.
static inline KeyId keys_admit(Keys *keys, size_t index, const Word *row) {
  keys_enter(keys, index);
  keys_expire(keys, row_time(row));
  KeyId id = keys_find(keys, index);
  if (!id) id = keys_add(keys, index, row);
  if (id) keys_touch(keys, id, row_time(row));
  return id;
}

// Replaces a key's deadline. Equal times go by `order`, which must not repeat among them.
static inline void keys_set_deadline_ordered(Keys *keys, KeyId id, int64_t time, uint64_t order) {
  deadlines_set(keys->deadlines, &keys->line->deadlines, id, time, order);
  keys->line->quiet_until = min_i64(keys->line->quiet_until, time);
}

// Equal times go in the order in which they were set.
static inline void keys_set_deadline(Keys *keys, KeyId id, int64_t time) {
  keys_set_deadline_ordered(keys, id, time, ++keys->deadlines_set);
}

static inline bool keys_has_deadline(const Keys *keys, KeyId id) {
  return keys->deadlines && keys->deadlines[id].is_set;
}

static inline void keys_clear_deadline(Keys *keys, KeyId id) {
  if (keys_has_deadline(keys, id)) deadlines_clear(keys->deadlines, &keys->line->deadlines, id);
}

// For a key that is being loaded, whose waiting time an edit may have changed: moves its deadline, if it has one, but
// not to before the input's time. The deadline keeps its order among deadlines of equal time.
void keys_move_deadline(Keys *keys, KeyId id, int64_t time);

// The key with the current line's earliest deadline, or 0.
static inline KeyId keys_first_due(const Keys *keys) { return keys->line->deadlines.first; }

// Saving (keys_persist.c, keys_saving.c) ------------------------------------------------------------------------------

// Saves or loads the lines and the keys, calling `persist_payload` for each key.
//
// When saving, the calls of `persist_payload` come later and in any order, so they may read only the key's own state.
// When loading, they come in any order with the key's line current, and the lists are in order on return. With
// `saving.lacks_times`, `persist_payload` may set `last_seen`, which is otherwise the input's time.
void keys_persist(Keys *keys, Archive *archive, void (*persist_payload)(Step *step, KeyId id, Archive *archive));

void keys_save_key(Keys *keys, KeyId id);
void keys_save_line(Keys *keys, LineId id);

static inline void keys_will_change(Keys *keys, KeyId id) {
  if (__builtin_expect(keys->saving.keys.archive != NULL, 0)) keys_save_key(keys, id);
}

// Marks a key as needing no further saving in the checkpoint under way.
static inline void keys_settle(Keys *keys, KeyId id) { keys->saving.settled[id / 64] |= UINT64_C(1) << id % 64; }

#endif
