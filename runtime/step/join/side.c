#include "step/join/side.h"

#include "step/saved.h"

enum { SAVED_BYTES_AT_ONCE = 64 * 1024 };

static size_t slot_bytes(const Side *side) { return side->queue.slot_words * sizeof(Word); }

void side_init(Side *side, Step *step, size_t port, Arena *arena) {
  side->queue = side->spilled = row_queue_of(step->inputs[port].schema);
  side->queue.capacity = plan_size(step->plan, "max_rows");
  side->queue.slots = arena_take(arena, side->queue.capacity, slot_bytes(side));
  side->spilled.capacity = SPILL_MAX_BYTES / slot_bytes(side);
  side->spill.directory = step->host->spill_directory;
  side->can_spill = plan_flag(step->plan, "can_spill");
  step_gauge(step, port ? "right_rows" : "left_rows", &side->count, side->queue.capacity)->can_spill = side->can_spill;
}

QueuedRow *side_add_spilled(Side *side) {
  RowQueue *spilled = &side->spilled;
  size_t slots = min_size(spilled->head + spilled->count + 1, spilled->capacity);
  if (!side->can_spill || spilled->count == spilled->capacity) return NULL;
  if (!spill_reserve(&side->spill, (uint64_t)slots * slot_bytes(side))) return NULL;
  spill_rest(&side->spill, slot_bytes(side));
  spilled->slots = (Word *)side->spill.data;
  side->count++;
  return row_queue_add(spilled);
}

static void move_up(Side *side) {
  memcpy(row_queue_add(&side->queue), row_queue_oldest(&side->spilled), slot_bytes(side));
  row_queue_drop_oldest(&side->spilled);
  spill_rest(&side->spill, slot_bytes(side));
  if (!side->spilled.count) spill_close(&side->spill);
}

static void persist_row(const Side *side, QueuedRow *queued, Archive *archive) {
  bool was_marked = queued->is_marked && !queued->is_newly_marked;
  archive_bool(archive, &was_marked);
  queued->is_marked |= was_marked;
  queued->is_newly_marked = false;
  saved_row_persist(side->queue.schema, queued->row, archive);
}

static void save_row(Side *side) {
  size_t index = side->saved++, queued = side->queue.count;
  side->owed--;
  if (index >= queued) spill_rest(&side->spill, slot_bytes(side));
  persist_row(side, index < queued ? row_queue_at(&side->queue, index) : row_queue_at(&side->spilled, index - queued),
              pieces_archive(&side->pieces));
}

static bool save_next_rows(Pieces *pieces) {
  Side *side = (Side *)((char *)pieces - offsetof(Side, pieces));
  for (size_t bytes = 0; side->owed && bytes < SAVED_BYTES_AT_ONCE; bytes += slot_bytes(side)) save_row(side);
  return side->owed;
}

void side_drop_oldest_slowly(Side *side) {
  if (side->pieces.archive && side->owed && !side->saved) save_row(side);
  if (side->saved) side->saved--;
  side->count--;
  row_queue_drop_oldest(&side->queue);
  if (side->spilled.count) move_up(side);
}

static void load_rows(Side *side, size_t count, Archive *archive) {
  int64_t last = TIME_MIN;
  for (size_t i = 0; i < count && !archive->failed; i++) {
    QueuedRow *queued = side_add(side);
    if (!archive_require(archive, queued) || !queued) return;
    persist_row(side, queued, archive);
    archive_require(archive, last <= row_time(queued->row) && row_time(queued->row) <= side->bound);
    last = row_time(queued->row);
  }
}

// If the previous checkpoint was given up half way, some rows still have `is_newly_marked` from it. That is cleared
// first, or this checkpoint would save them as unmarked.
static void begin_saving(Side *side, const char *name, Archive *archive) {
  for (size_t i = 0; side->owed && i < side->queue.count; i++) row_queue_at(&side->queue, i)->is_newly_marked = false;
  side->saved = 0;
  side->owed = side->count;
  side->pieces.save_next = save_next_rows;
  archive_defer(archive, name, &side->pieces);
}

void side_persist(Side *side, const char *name, Archive *archive) {
  archive_i64(archive, &side->bound);
  size_t count = archive_count(archive, side->count, SIZE_MAX);
  if (!archive->loading) {
    begin_saving(side, name, archive);
  } else if (archive->is_format_1) {
    load_rows(side, count, archive);
  } else if (archive_require(archive, archive_enter(archive, name))) {
    load_rows(side, count, archive);
    archive_leave(archive);
  }
}
