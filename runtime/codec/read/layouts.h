// Finds the paths in msgpack records without parsing them.
//
// A feed repeats a few layouts: the same keys in the same order, and mostly values of the same sizes. This cache learns
// them from records that `paths_find` has walked. A record that has a known layout is then checked with a few wide
// compares, and its values lie at known offsets. The result is always the one that `paths_find` gives.
#ifndef WEIR_CODEC_READ_LAYOUTS_H
#define WEIR_CODEC_READ_LAYOUTS_H

#include "codec/read/batch.h"

typedef struct Layouts Layouts;

Layouts *layouts_create(const Paths *paths, size_t depth_limit, Arena *arena);

// Adds up to `most` consecutive records to the empty batch. It stops at a record that is not valid msgpack, or that
// could be a list of records. It reads up to 64 bytes past the cursor's end.
void layouts_find(Layouts *layouts, Batch *batch, Cursor records, size_t most);

#endif
