// :grid. A key's cells are held, each with its summary, until its frame ends.
#ifndef WEIR_STEP_WINDOW_GRID_H
#define WEIR_STEP_WINDOW_GRID_H

#include "aggregate/ring.h"
#include "step/window/window.h"

typedef struct Dimension {
  const Field *field;
  int64_t first, last;
  size_t stride;  // cells from one coordinate to the next
  size_t preceding, following;
} Dimension;

// One dimension of a box: coordinates from 0, both ends included, and where a walk through the box has come to.
typedef struct Extent {
  size_t low, high, at;
} Extent;

typedef struct Frame {
  size_t cell_count;
  size_t some_cell;  // one that is present
  Extent box[];      // around its cells
} Frame;

// Which slabs of a line the kept rows come from.
typedef struct Slabs {
  size_t line;  // the cell at its coordinate 0
  size_t low, end;
  uint32_t *rows;  // of each
} Slabs;

typedef struct Grid {
  Window window;
  Dimension *dimensions;
  size_t dimension_count, volume;
  double full_cells;         // in a window that lacks none
  const Field *frame_field;  // NULL if the whole input is one frame
  int64_t now;               // the time of the last row taken
  Word *cells;               // by partition and cell: the row's position in the input or 0, then the row
  Word *summaries;           // by partition and cell
  // For the frame that is closing:
  uint32_t *counts;          // by cell, the rows in its summary
  uint32_t *running_counts;  // along one line
  Rings line;
  Extent *walk;
  Slabs slabs;
} Grid;

static inline const Schema *input_schema(const Grid *grid) { return grid->window.step.inputs[0].schema; }

static inline Word *cell_at(const Grid *grid, KeyId id, size_t cell) {
  return grid->cells + (partition_of(id) * grid->volume + cell) * (1 + input_schema(grid)->words);
}

static inline Word *summary_at(const Grid *grid, KeyId id, size_t cell) {
  return window_summary_at(&grid->window, grid->summaries, partition_of(id) * grid->volume + cell);
}

// Starts a walk in row-major order, and returns its first cell.
static inline size_t walk_start(const Grid *grid, Extent *box) {
  size_t cell = 0;
  for (size_t d = 0; d < grid->dimension_count; d++) cell += (box[d].at = box[d].low) * grid->dimensions[d].stride;
  return cell;
}

#define WALK_END SIZE_MAX

static inline size_t walk_next(const Grid *grid, Extent *box, size_t cell) {
  for (size_t d = grid->dimension_count; d--;) {
    if (box[d].at++ < box[d].high) return cell + grid->dimensions[d].stride;
    cell -= (box[d].high - box[d].low) * grid->dimensions[d].stride;
    box[d].at = box[d].low;
  }
  return WALK_END;
}

#define FOR_EACH_CELL(cell, grid, box) \
  for (size_t cell = walk_start(grid, box); (cell) != WALK_END; (cell) = walk_next(grid, box, cell))

// Emits the cells of the key's frame, and leaves the frame empty.
void grid_close_frame(Step *step, KeyId id);

#endif
