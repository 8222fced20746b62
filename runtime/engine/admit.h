// Judges a source's staged rows by their times, and lets through those that the watermark has reached.
#ifndef WEIR_ENGINE_ADMIT_H
#define WEIR_ENGINE_ADMIT_H

#include "engine/source.h"

// Fills the empty ready list. Stops when that is full, or at a row that cannot be judged before more have been read.
void admit_rows(Source *source);

#endif
