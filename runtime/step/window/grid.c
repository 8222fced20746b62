// :grid. A key's cells are held as rows until its frame ends. Then each cell gets the total of the cells around it.
//
// The total over a box is separable by dimension, so one sliding pass along each dimension gives every cell its
// summary, at a cost that does not depend on the reach. The last dimension goes first, which keeps the row-major order.
// Kept rows slide along the last dimension, a slab at a time. Only the box around a frame's cells is visited.
#include <inttypes.h>

#include "aggregate/summary_queue.h"
#include "step/window/format_1.h"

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
  size_t some_cell;  // any one cell that is present
  Extent box[];      // the bounding box of the frame's cells
} Frame;

// A slab is the cells of a window that share their last coordinate. The kept rows come from the slabs from `low` up to
// `end`.
typedef struct Slabs {
  size_t line;  // the cell whose last coordinate is 0
  size_t low, end;
  uint32_t *rows;  // by slab: how many rows it has
} Slabs;

// A line's `now` is the time of the last row that it took.
typedef struct Grid {
  Window window;
  Dimension *dimensions;
  size_t dimension_count, volume;
  double full_cells;         // the cells of a complete window
  const Field *frame_field;  // NULL if the whole input is one frame
  Word *cells;  // by partition and cell: the row's position in the input or 0, the row, and a word for each `where`
  size_t cell_words;
  // For the frame that is closing:
  Word *summaries;           // by cell
  uint32_t *counts;          // by cell, the rows in its summary
  uint32_t *running_counts;  // along one line of cells
  SummaryQueues line;
  Extent *walk;
  Slabs slabs;
  Word *values;  // a row of values for one cell
} Grid;

static inline const Schema *input_schema(const Grid *grid) { return grid->window.step.inputs[0].schema; }

static inline Word *cell_at(const Grid *grid, KeyId id, size_t cell) {
  return grid->cells + (partition_of(id) * grid->volume + cell) * grid->cell_words;
}

static inline Word *summary_at(const Grid *grid, size_t cell) {
  return summaries_at(&grid->window.aggregates.summaries, grid->summaries, cell);
}

// Walking through a box ----------------------------------------------------------------------------------------------

#define WALK_END SIZE_MAX

// Starts a walk in row-major order, and returns its first cell.
static inline size_t walk_start(const Grid *grid, Extent *box) {
  size_t cell = 0;
  for (size_t d = 0; d < grid->dimension_count; d++) cell += (box[d].at = box[d].low) * grid->dimensions[d].stride;
  return cell;
}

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

// Closing a frame ----------------------------------------------------------------------------------------------------

// Writes the row of values of a cell that is present.
static void read_cell(const Grid *grid, const Word *held, Word *values) {
  const Columns *columns = &grid->window.aggregates.columns;
  for (size_t i = 0; i < columns->copied_count; i++) values[columns->copied_to[i]] = held[1 + columns->copied_from[i]];
  for (size_t i = 0; i < columns->condition_count; i++) {
    values[columns->conditions[i].column.at] = held[1 + grid->window.input_words + i];
  }
  if (columns->position_at) values[columns->position_at] = held[0];
}

// Gives each cell in the box the summary of its own row.
static void summarise_cells(Grid *grid, KeyId id, Extent *box) {
  Summaries *summaries = window_summaries(&grid->window);
  size_t words = grid->window.aggregates.columns.schema.words, used = 0;
  FOR_EACH_CELL(cell, grid, box) {
    const Word *held = cell_at(grid, id, cell);
    grid->counts[cell] = held->bits != 0;
    if (!held->bits) continue;
    read_cell(grid, held, grid->values + used * words);
    summaries_add_row(summaries, summary_at(grid, cell), false, grid->values + used * words);
    used = (used + 1) % grid->window.batch_rows;
    if (!used) summaries_settle(summaries);
  }
  summaries_settle(summaries);
}

// The part of `extent` that the window around coordinate `at` covers.
static Extent reach(const Dimension *dimension, Extent extent, size_t at) {
  return (Extent){at - min_size(dimension->preceding, at - extent.low),
                  min_size(at + dimension->following, extent.high), 0};
}

// Replaces each summary on the line of cells from `first` by the total of those within its reach.
static void slide_line(Grid *grid, const Dimension *dimension, size_t first, size_t length) {
  uint32_t *before = grid->running_counts;
  for (size_t i = 0; i < length; i++) before[i + 1] = before[i] + grid->counts[first + i * dimension->stride];
  if (!before[length]) return;
  SummaryQueue queue = {0};
  for (size_t i = 0, end = 0; i < length; i++) {
    Extent covered = reach(dimension, (Extent){.high = length - 1}, i);
    if (end - queue.count < covered.low) summary_queue_pop(&grid->line, 0, &queue);
    for (; end <= covered.high; end++) {
      const Word *summary = summary_at(grid, first + end * dimension->stride);
      summary_queue_push(&grid->line, 0, &queue, before[end + 1] > before[end] ? summary : grid->line.summaries->empty);
    }
    summary_queue_total(&grid->line, 0, &queue, 0, summary_at(grid, first + i * dimension->stride));
    grid->counts[first + i * dimension->stride] = before[end] - before[covered.low];
  }
}

static void total_windows(Grid *grid, KeyId id, Extent *box) {
  summarise_cells(grid, id, box);
  for (size_t d = grid->dimension_count; d--;) {
    const Dimension *dimension = &grid->dimensions[d];
    if (!dimension->preceding && !dimension->following) continue;
    memcpy(grid->walk, box, grid->dimension_count * sizeof *box);
    grid->walk[d].high = box[d].low;
    FOR_EACH_CELL(first, grid, grid->walk) slide_line(grid, dimension, first, box[d].high - box[d].low + 1);
  }
}

// One frame closes at a time, so all keys share the kept rows of the first id.
enum { KEPT_ID = 1 };

// Keeps the cells in `walk`, and returns how many there are.
static uint32_t keep_cells(Grid *grid, KeyId id) {
  uint32_t count = 0;
  FOR_EACH_CELL(cell, grid, grid->walk) {
    const Word *held = cell_at(grid, id, cell);
    if (!held->bits) continue;
    read_cell(grid, held, grid->values);
    window_keep_row(&grid->window, KEPT_ID, grid->values);
    count++;
  }
  return count;
}

// Updates the kept rows to be those in the window of `cell`, which is the current cell of the walk through `box`.
static void keep_window(Grid *grid, KeyId id, const Extent *box, size_t cell) {
  Window *window = &grid->window;
  Slabs *slabs = &grid->slabs;
  bool is_custom = window->aggregates.columns.position_at;  // a custom function needs row-major order, not slabs
  size_t last = grid->dimension_count - 1, line = cell - box[last].at;
  for (size_t d = 0; d <= last; d++) grid->walk[d] = reach(&grid->dimensions[d], box[d], box[d].at);
  Extent covered = grid->walk[last];
  if (is_custom || line != slabs->line || covered.low >= slabs->end) {
    window_drop_rows(window, KEPT_ID, window->aggregates.kept.count);
    *slabs = (Slabs){line, covered.low, covered.low, slabs->rows};
  }
  if (is_custom) {
    keep_cells(grid, id);
    return;
  }
  while (slabs->low < covered.low) window_drop_rows(window, KEPT_ID, slabs->rows[slabs->low++]);
  for (; slabs->end <= covered.high; slabs->end++) {
    grid->walk[last].low = grid->walk[last].high = slabs->end;
    slabs->rows[slabs->end] = keep_cells(grid, id);
  }
}

// Emits the cells of the key's frame, and leaves the frame empty.
static void close_frame(Step *step, KeyId id) {
  Grid *grid = (Grid *)step;
  Window *window = &grid->window;
  Frame *frame = keys_payload(&window->keys, id);
  total_windows(grid, id, frame->box);
  grid->slabs.line = WALK_END;
  FOR_EACH_CELL(cell, grid, frame->box) {
    const Word *held = cell_at(grid, id, cell);
    if (!held->bits) continue;
    if (window->keeps_rows) keep_window(grid, id, frame->box, cell);
    Outcome *outcome = window_open_row(window, held + 1);
    outcome->row[0].integer = window_line(window)->now;
    outcome->rows = grid->counts[cell];
    outcome->is_full = grid->counts[cell] == grid->full_cells;
    summaries_copy(window_summaries(window), outcome->summary, summary_at(grid, cell));
    window_emit(window, window_rows(window, KEPT_ID), 0, 0);
  }
  FOR_EACH_CELL(cell, grid, frame->box) cell_at(grid, id, cell)->bits = 0;
  frame->cell_count = 0;
}

// Taking rows --------------------------------------------------------------------------------------------------------

// Adds the index of the row's cell to `*cell`. Fails if a coordinate is missing or out of bounds.
static bool locate(const Grid *grid, const Word *row, size_t *cell, Fault *fault) {
  for (size_t d = 0; d < grid->dimension_count; d++) {
    const Dimension *dimension = &grid->dimensions[d];
    const Field *field = dimension->field;
    int64_t value = row[field->at].integer;
    if (field_is_missing(field, row)) return fault_set(fault, REASON_MISSING, "a cell needs `%s`", field->name);
    if (value < dimension->first || value > dimension->last) {
      return fault_set(fault, REASON_RANGE,
                       "`%s` is %" PRId64 ", outside its bounds in `dims`, %" PRId64 " to %" PRId64, field->name, value,
                       dimension->first, dimension->last);
    }
    *cell += (size_t)(value - dimension->first) * dimension->stride;
  }
  return true;
}

static bool starts_new_frame(const Grid *grid, KeyId id, const Frame *frame, const Word *row) {
  const Field *field = grid->frame_field;
  if (!field || !frame->cell_count) return false;
  const Word *other = cell_at(grid, id, frame->some_cell) + 1;
  return field_is_missing(field, row) != field_is_missing(field, other) ||
         cell_compare(field, row + field->at, other + field->at) != 0;
}

// Counts a cell whose row has been stored, and grows the frame's box to include it.
static void extend_frame(const Grid *grid, Frame *frame, size_t cell, const Word *row) {
  for (size_t d = 0; d < grid->dimension_count; d++) {
    const Dimension *dimension = &grid->dimensions[d];
    size_t at = (size_t)(row[dimension->field->at].integer - dimension->first);
    Extent *extent = &frame->box[d];
    extent->low = frame->cell_count ? min_size(extent->low, at) : at;
    extent->high = frame->cell_count ? max_size(extent->high, at) : at;
  }
  frame->some_cell = cell;
  frame->cell_count++;
}

static bool place(Grid *grid, KeyId id, size_t cell, Arrival arrival, uint64_t position, Fault *fault) {
  const Columns *columns = &grid->window.aggregates.columns;
  Word *held = cell_at(grid, id, cell);
  if (held->bits) {
    return fault_set(fault, REASON_DUPLICATE, "%s already has this cell",
                     grid->frame_field ? "its frame" : "the grid, which has no `frame`,");
  }
  held->bits = position;
  words_copy(held + 1, arrival.row, grid->window.input_words);
  for (size_t i = 0; i < columns->condition_count; i++) {
    held[1 + grid->window.input_words + i] = arrival.values[columns->conditions[i].column.at];
  }
  extend_frame(grid, keys_payload(&grid->window.keys, id), cell, arrival.row);
  return true;
}

static void take(Window *window, Arrival arrival) {
  Grid *grid = (Grid *)window;
  Fault fault;
  size_t cell = 0;
  if (locate(grid, arrival.row, &cell, &fault)) {
    KeyId id = window_admit(window, keys_find(&window->keys, arrival.index), arrival, true);
    if (!id) return;
    if (starts_new_frame(grid, id, keys_payload(&window->keys, id), arrival.row)) close_frame(&window->step, id);
    if (place(grid, id, cell, arrival, window_line(window)->position, &fault)) {
      window_line(window)->now = row_time(arrival.row);
      return;
    }
  }
  step_reject(&window->step, 0, arrival.row, &fault);
}

// The step -----------------------------------------------------------------------------------------------------------

static void init_dimensions(Grid *grid, Arena *arena, const Plan *plans) {
  grid->dimension_count = plans->count;
  grid->dimensions = ARENA_ARRAY(arena, Dimension, plans->count);
  grid->volume = 1;
  grid->full_cells = 1;
  for (size_t d = plans->count; d--;) {
    const Plan *plan = &plans->items[d];
    Dimension *dimension = &grid->dimensions[d];
    *dimension = (Dimension){schema_find(input_schema(grid), plan_text(plan, "field")),
                             plan_int(plan, "first", 0),
                             plan_int(plan, "last", 0),
                             grid->volume,
                             plan_size(plan, "preceding"),
                             plan_size(plan, "following")};
    grid->volume *= (size_t)(dimension->last - dimension->first) + 1;
    grid->full_cells *= (double)dimension->preceding + (double)dimension->following + 1;
  }
}

static void init_workspace(Grid *grid, Arena *arena) {
  Window *window = &grid->window;
  size_t longest = 0, widest = 0, window_cells = 1;
  for (size_t d = 0; d < grid->dimension_count; d++) {
    const Dimension *dimension = &grid->dimensions[d];
    size_t length = (size_t)(dimension->last - dimension->first) + 1;
    size_t width = min_size(dimension->preceding + dimension->following + 1, length);
    longest = max_size(longest, length);
    widest = max_size(widest, width);
    window_cells *= width;
  }
  grid->summaries = summaries_take(window_summaries(window), arena, grid->volume);
  grid->counts = ARENA_ARRAY(arena, uint32_t, grid->volume);
  grid->running_counts = ARENA_ARRAY(arena, uint32_t, longest + 1);
  grid->walk = ARENA_ARRAY(arena, Extent, grid->dimension_count);
  grid->values = arena_take(arena, window->batch_rows, window->aggregates.columns.schema.words * sizeof(Word));
  summary_queues_init(&grid->line, window_summaries(window), arena, 1, widest);
  window_keep(window, arena, (RowRoom){1, window_cells, window_cells}, true);
  grid->slabs.rows = ARENA_ARRAY(arena, uint32_t, window->keeps_rows ? longest : 0);
}

static void init(Step *step, const StepSetup *setup) {
  Grid *grid = (Grid *)step;
  Window *window = &grid->window;
  window_init(window, setup, KEEPING_WHAT_IS_NEEDED);
  init_dimensions(grid, setup->arena, plan_get(setup->plan, "dims"));
  init_workspace(grid, setup->arena);
  keys_init(&window->keys, step, setup->arena, sizeof(Frame) + grid->dimension_count * sizeof(Extent));
  keys_use_lines(&window->keys, setup->arena, sizeof(WindowLine), window_begin_line, window_persist_line);
  window->keys.drop = close_frame;
  window->reads_positions = true;
  grid->cell_words = 1 + window->input_words + window->aggregates.columns.condition_count;
  grid->cells =
      arena_take(setup->arena, (uint64_t)window->keys.table.capacity * grid->volume, grid->cell_words * sizeof(Word));
  if (plan_has(setup->plan, "frame"))
    grid->frame_field = schema_find(input_schema(grid), plan_text(setup->plan, "frame"));
}

static void push(Step *step, size_t port, const Word *const *rows, size_t count) {
  window_push((Window *)step, rows, count, take, NULL);
}

static void advance(Step *step, size_t port, int64_t watermark) {
  bool has_frames = key_table_oldest(&step->keys->table) != 0;
  step_advance(step, has_frames ? min_i64(watermark, window_line((Window *)step)->now) : watermark);
}

static void finish(Step *step, size_t port) { keys_drop_all(step->keys); }

// A frame is saved as its rows, which are taken again when it is loaded. So every aggregate is exact after an edit. If
// a new `where` function fails on a row, that row counts as filtered out.
static void load_cell(Grid *grid, KeyId id, Archive *archive) {
  const Columns *columns = &grid->window.aggregates.columns;
  Word position = {0}, *row = step_row(&grid->window.step);  // scratch: an output row has room for an input row
  archive_words(archive, &position, 1);
  saved_row_persist(input_schema(grid), row, archive);
  Fault fault;
  size_t cell = 0;
  if (!archive_require(archive, position.bits && locate(grid, row, &cell, &fault))) return;
  if (!columns_read(columns, &(const Word *){row}, 1, &fault)) {
    for (size_t i = 0; i < columns->condition_count; i++) columns->batch[columns->conditions[i].column.at].bits = true;
  }
  archive_require(archive, place(grid, id, cell, (Arrival){row, columns->batch, 0}, position.bits, &fault));
}

static void persist_key(Step *step, KeyId id, Archive *archive) {
  Grid *grid = (Grid *)step;
  Frame *frame = keys_payload(&grid->window.keys, id);
  size_t count = archive_count(archive, frame->cell_count, grid->volume);
  if (!archive_require(archive, count > 0)) return;
  if (archive->loading) {
    while (frame->cell_count < count && !archive->failed) load_cell(grid, id, archive);
    return;
  }
  FOR_EACH_CELL(cell, grid, frame->box) {
    Word *held = cell_at(grid, id, cell);
    if (held->bits) archive_words(archive, held, 1 + grid->window.input_words);
  }
}

static void persist(Step *step, Archive *archive) {
  if (archive->is_format_1) {
    format_1_load_keys((Window *)step, archive, persist_key);
  } else {
    keys_persist(step->keys, archive, persist_key);
  }
}

const StepKind grid_step = {
    "grid", sizeof(Grid), init, push, advance, finish, .persist = persist, .flush = window_flush};
