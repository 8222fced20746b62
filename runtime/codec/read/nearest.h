// Picks, from the names that the input has, the one that a script most likely meant.
#ifndef WEIR_CODEC_READ_NEAREST_H
#define WEIR_CODEC_READ_NEAREST_H

#include "base/bytes.h"

typedef struct Nearest {
  Bytes wanted;
  Bytes name;    // the best name so far; NULL data if none is near enough
  size_t edits;  // a better name must need fewer edits than this
} Nearest;

Nearest nearest_to(Bytes wanted);
void nearest_offer(Nearest *nearest, Bytes name);

#endif
