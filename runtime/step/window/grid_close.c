// How a frame of a :grid closes.
//
// A box's total is a total of totals of lines, so one sliding pass along each dimension gives every cell its summary,
// at a cost that does not depend on the reach. The last dimension goes first, which keeps the row-major order. Kept
// rows slide along the last dimension, a slab at a time. Only the box around a frame's cells is visited.
#include "step/window/grid.h"

// What the window of coordinate `at` covers of `extent`.
static Extent reach(const Dimension *dimension, Extent extent, size_t at) {
  return (Extent){at - min_size(dimension->preceding, at - extent.low),
                  min_size(at + dimension->following, extent.high), 0};
}

// Replaces each summary on the line from `first` by the total of those within its reach.
static void slide_line(Grid *grid, KeyId id, const Dimension *dimension, size_t first, size_t length) {
  uint32_t *before = grid->running_counts;
  for (size_t i = 0; i < length; i++) before[i + 1] = before[i] + grid->counts[first + i * dimension->stride];
  if (!before[length]) return;
  Ring ring = {0};
  for (size_t i = 0, end = 0; i < length; i++) {
    Extent covered = reach(dimension, (Extent){.high = length - 1}, i);
    if (end - ring.count < covered.low) ring_pop(&grid->line, 0, &ring);
    for (; end <= covered.high; end++) {
      const Word *summary = summary_at(grid, id, first + end * dimension->stride);
      ring_push(&grid->line, 0, &ring, before[end + 1] > before[end] ? summary : grid->line.summaries->empty);
    }
    ring_total(&grid->line, 0, &ring, summary_at(grid, id, first + i * dimension->stride));
    grid->counts[first + i * dimension->stride] = before[end] - before[covered.low];
  }
}

static void total_windows(Grid *grid, KeyId id, Extent *box) {
  FOR_EACH_CELL(cell, grid, box) grid->counts[cell] = cell_at(grid, id, cell)->bits != 0;
  for (size_t d = grid->dimension_count; d--;) {
    const Dimension *dimension = &grid->dimensions[d];
    if (!dimension->preceding && !dimension->following) continue;
    memcpy(grid->walk, box, grid->dimension_count * sizeof *box);
    grid->walk[d].high = box[d].low;
    FOR_EACH_CELL(first, grid, grid->walk) slide_line(grid, id, dimension, first, box[d].high - box[d].low + 1);
  }
}

// Keeps the cells in `walk`, and returns how many there are. One frame closes at a time, so one partition serves all.
static uint32_t keep_cells(Grid *grid, KeyId id) {
  uint32_t count = 0;
  FOR_EACH_CELL(cell, grid, grid->walk) {
    const Word *held = cell_at(grid, id, cell);
    if (!held->bits) continue;
    kept_add(&grid->window.aggregates.kept, 0, held + 1, held->bits);
    count++;
  }
  return count;
}

// Makes the kept rows those in the window of `cell`, where the walk through `box` stands.
static void keep_window(Grid *grid, KeyId id, const Extent *box, size_t cell) {
  Kept *kept = &grid->window.aggregates.kept;
  Slabs *slabs = &grid->slabs;
  size_t last = grid->dimension_count - 1, line = cell - box[last].at;
  for (size_t d = 0; d <= last; d++) grid->walk[d] = reach(&grid->dimensions[d], box[d], box[d].at);
  Extent covered = grid->walk[last];
  if (kept->holds_rows || line != slabs->line || covered.low >= slabs->end) {
    kept_clear(kept, 0);
    *slabs = (Slabs){line, covered.low, covered.low, slabs->rows};
  }
  if (kept->holds_rows) {  // a function sees the order, which slabs would change
    keep_cells(grid, id);
    return;
  }
  while (slabs->low < covered.low) kept_drop(kept, 0, slabs->rows[slabs->low++]);
  for (; slabs->end <= covered.high; slabs->end++) {
    grid->walk[last].low = grid->walk[last].high = slabs->end;
    slabs->rows[slabs->end] = keep_cells(grid, id);
  }
}

void grid_close_frame(Step *step, KeyId id) {
  Grid *grid = (Grid *)step;
  Window *window = &grid->window;
  Frame *frame = keys_payload(&window->keys, id);
  total_windows(grid, id, frame->box);
  grid->slabs.line = WALK_END;
  FOR_EACH_CELL(cell, grid, frame->box) {
    const Word *held = cell_at(grid, id, cell);
    if (!held->bits) continue;
    if (window->aggregates.kept.is_used) keep_window(grid, id, frame->box, cell);
    Outcome *outcome = window_open_row(window, held + 1);
    outcome->row[0].integer = grid->now;
    outcome->rows = grid->counts[cell];
    outcome->is_full = grid->counts[cell] == grid->full_cells;
    summaries_copy(window_summaries(window), outcome->summary, summary_at(grid, id, cell));
    window_emit(window, 1, NULL);  // the key of partition 0
  }
  FOR_EACH_CELL(cell, grid, frame->box) cell_at(grid, id, cell)->bits = 0;
  frame->cell_count = 0;
}
