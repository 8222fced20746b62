// Overflow space for rows that exceed a default bound: a private file, mapped at an address that never changes.
//
// The file has no name, so it disappears when weir exits. The kernel writes its pages out when memory is short, and
// `spill_rest` keeps them out of weir's resident set. To begin, set `directory` in a Spill that is all zeros.
#ifndef WEIR_BASE_SPILL_H
#define WEIR_BASE_SPILL_H

#include "base/bytes.h"

enum { SPILL_MAX_BYTES = 256 << 20 };

typedef struct Spill {
  const char *directory;  // NULL for $TMPDIR
  char *data;             // NULL until the first `spill_reserve` succeeds
  size_t size;            // the bytes at `data` that may be used. They start as zeros
  size_t touched;         // bytes, since the pages were last given back
  int descriptor;         // open while `data` is set
  int error;              // why the last `spill_reserve` failed: EFBIG at SPILL_MAX_BYTES, or an errno of the file's
} Spill;

// Makes the first `bytes` usable. Their disk space is taken at once, so that using them cannot fail later.
bool spill_reserve(Spill *spill, uint64_t bytes);

// Records that about `bytes` have been read or written. Now and then this hands the pages back to the kernel, which
// changes neither their contents nor their address.
void spill_rest(Spill *spill, size_t bytes);

// Drops the file and all that it holds. The Spill can be used again.
void spill_close(Spill *spill);

// Opens an empty private file with no name, in `directory` or else in $TMPDIR. Returns -1 and sets errno if it cannot.
int spill_open_file(const char *directory);

#endif
