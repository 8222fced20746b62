// Walks the leaves of a msgpack value for `unpivot`: those that no field reads, and that have the type of one field.
#ifndef WEIR_CODEC_READ_UNPIVOT_H
#define WEIR_CODEC_READ_UNPIVOT_H

#include "codec/read/record.h"
#include "row/number_text.h"

// A list or map that the walk is inside.
typedef struct LeafLevel {
  uint32_t count, done;
  bool is_map;
  const PathNode *node;  // NULL if no field reads anything in it
  size_t path_size;      // of the path that leads to it, with its dot
} LeafLevel;

typedef struct Unpivot {
  const Field *name, *value;
  const Plan *missing;
  Paths read;  // what the other fields read
  LeafLevel *levels;
  size_t depth;
  Cursor rest;
  // The current leaf.
  bool has_leaf;
  Token token;
  char digits[NUMBER_TEXT_BYTES];
  char *path;
  size_t path_size, path_room;  // `path_size` may exceed `path_room`; the path is then truncated
} Unpivot;

// The caller then adds the paths in `read`, and indexes them.
void unpivot_init(Unpivot *self, const Field *name, const Field *value, const Plan *missing, size_t depth_limit,
                  Arena *arena);

// Goes to the first leaf of a valid msgpack value within the depth limit. A scalar is its own leaf, and is called
// `own_name`.
void unpivot_begin(Unpivot *self, Bytes packed, const char *own_name);
void unpivot_advance(Unpivot *self);

// Stores the leaf and its path.
bool unpivot_store(const Unpivot *self, Word *row, Fault *fault);

// A fast path of `unpivot_store` for up to `most` consecutive leaves, while they are numbers that fit. Each goes into a
// copy of `shared_row`, which must have the name and value fields marked as present. Returns how many were stored, and
// advances past them.
size_t unpivot_take_numbers(Unpivot *self, const Word *shared_row, size_t words, Word *rows, size_t most);

#endif
