// How :grid takes rows, and saves them.
#include "step/window/grid.h"

#include <inttypes.h>

// Adds the row's cell to `cell`.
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

// Counts a cell whose row is in place.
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
  Word *held = cell_at(grid, id, cell);
  if (held->bits) {
    return fault_set(fault, REASON_DUPLICATE, "%s already has this cell",
                     grid->frame_field ? "its frame" : "the grid, which has no `frame`,");
  }
  held->bits = position;
  words_copy(held + 1, arrival.row, input_schema(grid)->words);
  summaries_copy(window_summaries(&grid->window), summary_at(grid, id, cell), arrival.summary);
  extend_frame(grid, keys_payload(&grid->window.keys, id), cell, arrival.row);
  return true;
}

static void take(Window *window, Arrival arrival) {
  Grid *grid = (Grid *)window;
  Fault fault;
  size_t cell = 0;
  if (locate(grid, arrival.row, &cell, &fault)) {
    KeyId id = window_admit(window, arrival, true);
    if (!id) return;
    if (starts_new_frame(grid, id, keys_payload(&window->keys, id), arrival.row)) grid_close_frame(&window->step, id);
    if (place(grid, id, cell, arrival, window->position, &fault)) {
      grid->now = row_time(arrival.row);
      return;
    }
  }
  step_reject(&window->step, 0, arrival.row, &fault);
}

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
  size_t longest = 0, widest = 0, window_cells = 1;
  for (const Dimension *dimension = grid->dimensions; dimension < grid->dimensions + grid->dimension_count;
       dimension++) {
    size_t length = (size_t)(dimension->last - dimension->first) + 1;
    size_t width = min_size(dimension->preceding + dimension->following + 1, length);
    longest = max_size(longest, length);
    widest = max_size(widest, width);
    window_cells *= width;
  }
  grid->counts = ARENA_ARRAY(arena, uint32_t, grid->volume);
  grid->running_counts = ARENA_ARRAY(arena, uint32_t, longest + 1);
  grid->walk = ARENA_ARRAY(arena, Extent, grid->dimension_count);
  rings_init(&grid->line, window_summaries(&grid->window), arena, 1, widest);
  kept_reserve(&grid->window.aggregates.kept, arena, (KeptRoom){1, window_cells, window_cells});
  grid->slabs.rows = ARENA_ARRAY(arena, uint32_t, grid->window.aggregates.kept.is_used ? longest : 0);
}

static void init(Step *step, const StepSetup *setup) {
  Grid *grid = (Grid *)step;
  Window *window = &grid->window;
  window_init(window, setup);
  init_dimensions(grid, setup->arena, plan_get(setup->plan, "dims"));
  init_workspace(grid, setup->arena);
  keys_init(&window->keys, step, setup->arena, sizeof(Frame) + grid->dimension_count * sizeof(Extent));
  window->keys.drop = grid_close_frame;
  uint64_t cells = (uint64_t)window->keys.table.capacity * grid->volume;
  grid->cells = arena_take(setup->arena, cells, (1 + input_schema(grid)->words) * sizeof(Word));
  grid->summaries = summaries_take(window_summaries(window), setup->arena, cells);
  grid->frame_field = schema_find(input_schema(grid), plan_text(setup->plan, "frame"));
}

static void push(Step *step, size_t port, const Word *const *rows, size_t count) {
  window_push((Window *)step, rows, count, true, take);
}

static void advance(Step *step, size_t port, int64_t watermark) {
  Grid *grid = (Grid *)step;
  step_advance(step, grid->window.keys.table.count ? min_i64(watermark, grid->now) : watermark);
}

static void finish(Step *step, size_t port) {
  keys_drop_all(&((Window *)step)->keys);
  window_flush((Window *)step);
}

// A frame is saved as its rows, which are taken again when it is loaded.
static void load_cell(Grid *grid, KeyId id, Archive *archive) {
  Window *window = &grid->window;
  Word position = {0}, *row = step_row(&window->step);  // an output row starts as an input row
  archive_words(archive, &position, 1);
  row_persist(input_schema(grid), row, archive);
  summaries_lift(window_summaries(window), &(const Word *){row}, 1, window->lifted);
  Fault fault;
  size_t cell = 0;
  archive_require(archive, position.bits && locate(grid, row, &cell, &fault) &&
                               place(grid, id, cell, (Arrival){row, window->lifted, 0}, position.bits, &fault));
  summaries_settle(window_summaries(window));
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
    if (held->bits) archive_words(archive, held, 1 + input_schema(grid)->words);
  }
}

static void persist(Step *step, Archive *archive) {
  archive_i64(archive, &((Grid *)step)->now);
  window_persist((Window *)step, archive, persist_key);
}

const StepKind grid_step = {"grid", sizeof(Grid), init, push, advance, finish, .persist = persist};
