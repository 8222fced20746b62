// The values of one field, in order, for each partition of a window: in lists where those are short, else in trees.
//
// Adding a row's value writes a note, which the caller keeps and gives back to remove it.
#ifndef WEIR_AGGREGATE_ORDERING_H
#define WEIR_AGGREGATE_ORDERING_H

#include "aggregate/value_list.h"
#include "aggregate/value_tree.h"

// How many rows a window keeps, at most.
typedef struct KeptRoom {
  size_t partitions;
  uint64_t rows;     // over all partitions
  size_t rows_each;  // 0 if any one may take them all
} KeptRoom;

typedef struct Ordering {
  Field field;
  bool has_mode;  // which only a tree knows
  size_t note_words;
  Word *lists;  // `list_words` for each partition; NULL if it has trees
  size_t list_words;
  Forest forest;
  ValueTree *trees;
} Ordering;

// Set `field` and `has_mode` first.
void ordering_reserve(Ordering *ordering, Arena *arena, KeptRoom room);

// A missing value is only noted.
void ordering_add(Ordering *ordering, size_t partition, const Word *row, Word *note);
void ordering_remove(Ordering *ordering, size_t partition, const Word *note);
void ordering_clear(Ordering *ordering, size_t partition);

// Writes the noted value to the field's cell.
void ordering_recall(const Ordering *ordering, const Word *note, Word *row);

uint32_t ordering_distinct(const Ordering *ordering, size_t partition);

// These two need a partition that is not empty. The first needs numbers, and the second `has_mode`.
double ordering_quantile(const Ordering *ordering, size_t partition, double fraction);
const Word *ordering_mode(const Ordering *ordering, size_t partition);

#endif
