// What :interpolate puts in the rows that it adds.
//
// The step remembers, for each key, a `Track`: its last row before the time being filled, and for each fill the last
// value that was not missing. The key's later rows wait in a ring.
#ifndef WEIR_STEP_ROW_FILL_H
#define WEIR_STEP_ROW_FILL_H

#include "row/projection.h"
#include "step/row/ring.h"
#include "step/step.h"

typedef struct Track {
  RingChain waiting;
  Word words[];  // the row, then each fill's memory
} Track;

typedef struct Filler {
  Step *step;
  const RowRing *ring;
  struct Fill *fills;
  size_t fill_count;
  size_t track_bytes;
  int64_t gap, unit;
  const Field *time_field;  // in the output; may be NULL
  Projection key;           // from an input row to an output row
  Word *blank;              // an output row with every value missing that can be
} Filler;

void filler_init(Filler *filler, Step *step, const StepSetup *setup, const RowRing *ring);

// Makes `row` the track's last one. It must have left the chain of waiting rows.
void filler_remember(const Filler *filler, Track *track, const Word *row);

// Whether no row still to come, at `watermark` or later, could change a fill. The track must have a waiting row.
bool filler_is_ready(const Filler *filler, Track *track, int64_t watermark);

// The step's next output row, with its time and key alone.
Word *filler_start_row(const Filler *filler, const Track *track, int64_t time);

// Emits the row at `time`, which lies between the track's last row and its first waiting one, or rejects it.
void filler_emit(const Filler *filler, Track *track, int64_t time);

void filler_persist(const Filler *filler, Track *track, Archive *archive);

#endif
