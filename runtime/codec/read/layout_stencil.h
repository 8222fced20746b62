// Reads a run of msgpack records that share one layout, field by field rather than record by record.
//
// Most values keep their tag, and with it their size. So a record is a few stretches of fixed length, each checked
// against a pattern, with a value of any size between them. One loop finds where the stretches start; then each field
// has a tight loop of its own. A record that does not fit is left to the tree of steps.
#ifndef WEIR_CODEC_READ_LAYOUT_STENCIL_H
#define WEIR_CODEC_READ_LAYOUT_STENCIL_H

#include "codec/read/layout_step.h"

// A layout that needs more has no stencil.
enum { STENCIL_STRETCHES = 24, STENCIL_PATTERNS = 128 };

enum { STENCIL_RECORDS = 64 };

typedef uint64_t Wide __attribute__((vector_size(16), aligned(8)));

typedef struct Pattern {
  Wide bytes, mask;
} Pattern;

typedef struct Stretch {
  Pattern *patterns, *patterns_end;
  size_t size;
  bool ends_in_value;                       // which is not part of its size
  const char *starts[STENCIL_RECORDS + 1];  // in each record of the run
} Stretch;

typedef struct Column {
  const LayoutStep *step;
  const Stretch *stretch;
  size_t offset;
} Column;

typedef struct Stencil {
  const LayoutStep *last_step;  // of its layout; NULL if it has none
  const Reader *reader;
  ptrdiff_t credit;  // what it has saved lately, in records
  size_t reach;      // the records to look for next, which are fewer after one was left
  Column *columns, *columns_end;
  Stretch *last_stretch;
  Stretch stretches[STENCIL_STRETCHES];
  Pattern patterns[STENCIL_PATTERNS];
} Stencil;

Stencil *stencil_create(const Reader *reader);

// Makes it fit a record that the tree has just read, and all that it has fitted of that layout.
void stencil_cut(Stencil *stencil, LayoutStep *last_step, Cursor record);

// Reads up to `most` records, or until one does not fit, and returns how many. A stencil that keeps missing gives up.
size_t stencil_read(Stencil *stencil, Cursor *records, size_t most, const Input *input, Word *rows);

#endif
