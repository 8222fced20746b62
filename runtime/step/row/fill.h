// What :interpolate puts in the rows that it adds.
//
// The step remembers, for each key, a `Track`: its last row before the time being filled, and for each fill the last
// value that was not missing. The key's later rows wait in a chain, in a pool that all keys share.
#ifndef WEIR_STEP_ROW_FILL_H
#define WEIR_STEP_ROW_FILL_H

#include "row/projection.h"
#include "step/step.h"

// A place in the pool, from 1. 0 is none.
typedef uint32_t WaitingId;

typedef struct WaitingRow {
  WaitingId next;            // of the same key, or the next free place
  uint32_t key : 31;         // its key's id
  uint32_t is_previous : 1;  // the row comes from the option `previous`
  Word row[];
} WaitingRow;

typedef struct Track {
  WaitingId first, last;
  Word words[];  // the row, then each fill's memory
} Track;

typedef struct Filler {
  Step *step;
  Word *pool;
  size_t waiting_words;  // of a WaitingRow with its row
  struct Fill *fills;
  size_t fill_count;
  size_t track_bytes;
  int64_t gap, unit;
  const Field *time_field;  // in the output; may be NULL
  Projection key;           // from an input row to an output row
  Word *blank;              // an output row with every optional field missing
  struct SavedFill *saved;  // the fills with a memory in the state being loaded
  size_t saved_count;
} Filler;

void filler_init(Filler *filler, Step *step, const StepSetup *setup, size_t pool_rows);

static inline WaitingRow *filler_waiting(const Filler *filler, WaitingId id) {
  return (WaitingRow *)(filler->pool + (id - 1) * filler->waiting_words);
}

// Makes `row` the track's last row. `row` must already have been removed from the chain of waiting rows.
void filler_remember(const Filler *filler, Track *track, const Word *row);

// Whether no row still to come, at `watermark` or later, could change a fill. The track must have a waiting row.
bool filler_is_ready(const Filler *filler, Track *track, int64_t watermark);

// The earliest time, from `watermark` on, after which a linear fill no longer waits for a value; TIME_MAX if none does.
int64_t filler_awaits_until(const Filler *filler, Track *track, int64_t watermark);

// The step's next output row, with its time and key alone.
Word *filler_start_row(const Filler *filler, const Track *track, int64_t time);

// Emits the added row at `time`, which lies between the track's last row and its first waiting row. If a fill's
// function fails, the row is rejected instead.
void filler_emit(const Filler *filler, Track *track, int64_t time);

// Saves or loads which fields have a memory. Call it before any `filler_persist`.
void filler_persist_names(Filler *filler, Archive *archive);

// Saves or loads a track, without its waiting rows. A fill that an edit has added starts from the track's last row.
void filler_persist(const Filler *filler, Track *track, Archive *archive);

#endif
