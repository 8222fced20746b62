// Picks, from the names that the input has, the one that a script most likely meant.
#ifndef WEIR_CODEC_READ_NEAREST_H
#define WEIR_CODEC_READ_NEAREST_H

#include "base/bytes.h"

typedef struct Nearest {
  Bytes wanted;
  Bytes name;    // no data while none is near
  size_t edits;  // that a better name must stay under
} Nearest;

Nearest nearest_to(Bytes wanted);
void nearest_offer(Nearest *nearest, Bytes name);

#endif
