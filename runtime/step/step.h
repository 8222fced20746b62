// The interface of a step, and how a step hands rows on.
//
// A step gets rows in time order. A watermark W says that no row older than W will come; a row at W still may. A row
// at time t implies the watermark t. Rows are borrowed for the call: a step copies what it keeps.
//
// These rules hold for each *time line*. Most streams have one line. Below `clock_by` each sender has its own, and the
// rows of a batch may be on any of them. Only steps with keys distinguish lines: step/keys.h finds a row's line from
// its key, and makes it the step's *current line*. The watermarks and ends that a step receives or emits are those of
// the current line. So a step's logic is written for one line, and serves for many.
#ifndef WEIR_STEP_STEP_H
#define WEIR_STEP_STEP_H

#include "base/clock.h"
#include "base/console.h"
#include "row/function.h"

enum { STEP_MAX_INPUTS = 2, STEP_MAX_METERS = 16 };

typedef struct Step Step;

// A sender's id among the keys of the step that gives it a time line. 0 is the line of a stream that has only one.
typedef uint32_t LineId;

typedef struct LineMark {
  LineId line;
  int64_t watermark;
} LineMark;

// The senders of a step with `clock_by`.
typedef struct Senders {
  const struct Keys *keys;
  // The newest time accepted from a sender, or its watermark if the clock has moved that further. `step` owns `keys`.
  int64_t (*newest)(const Step *step, LineId line);
} Senders;

// What the engine does for its steps.
typedef struct StepHost {
  void (*reject)(struct StepHost *host, Step *step, const Schema *schema, const Word *row, const Fault *fault);
  // How far the sources above `step` have come: the newest time accepted, or a watermark that the clock has moved.
  int64_t (*newest)(struct StepHost *host, const Step *step);
  // True once a stop has been asked for and its grace period is over. A step then cuts short any unbounded work.
  bool (*is_overdue)(struct StepHost *host);
  const Console *console;
  const char *spill_directory;  // for rows that overflow a default bound; NULL for $TMPDIR
  int64_t order;                // of the row that is being handed on, where a union needs it: see `schema_with_order`
} StepHost;

typedef struct StepSetup {
  Arena *arena;
  const Plan *plan;  // the step's node
  const Functions *functions;
} StepSetup;

typedef struct StepKind {
  const char *name;
  size_t bytes;  // of the struct that starts with a Step
  // Takes all the memory that the step will ever use. The Step itself is already filled in.
  void (*init)(Step *step, const StepSetup *setup);
  // From 1 to BATCH_ROWS rows.
  void (*push)(Step *step, size_t port, const Word *const *rows, size_t count);
  // The input's watermark has risen. The step calls `step_advance` with its own watermark. If this is NULL, the first
  // input's watermark is passed on.
  void (*advance)(Step *step, size_t port, int64_t watermark);
  // The input has ended, for the current line; `step->inputs[port].ended` is set. Once all inputs have ended, emit
  // everything on that line. A step with keys may get more rows afterwards, on a line that has been reset. May be NULL.
  void (*finish)(Step *step, size_t port);
  // How many rows the port's source may send now. 0 pauses that source, so say 0 only if the other input's progress
  // will make room. NULL for steps with one input.
  size_t (*room)(const Step *step, size_t port);
  // Saves or loads the state (see base/archive.h). NULL if there is none.
  void (*persist)(Step *step, Archive *archive);
  // Frees what the step holds outside the arena. May be NULL.
  void (*close)(Step *step);
  // Time restarts on the current line: the next row may be older than the last. The step emits what waits on time, and
  // keeps its keys. Without this callback, a step with keys is finished and its line is reset.
  void (*restart)(Step *step, size_t port);
  // Hands on output that the step gathers in a batch of its own. It is called after `advance`, `finish` and `restart`,
  // and before the step's watermark passes on. May be NULL.
  void (*flush)(Step *step);
  // The lowest watermark at which `advance` would do something on the current line. If NULL, `keys_due` is used.
  int64_t (*due)(const Step *step);
  // See `step_skip`. May be NULL.
  void (*skip)(Step *step, int64_t duration, bool is_clock_step);
  // Where rows move one at a time, as in lockstep: these rows are about to be pushed, so the step may prefetch what
  // they will touch. May be NULL.
  void (*expect)(Step *step, size_t port, const Word *const *rows, size_t count);
  bool starts_time;  // its output has time lines of its own, so the input's senders, restarts and skips end here
} StepKind;

typedef struct StepInput {
  Step *from;
  const Schema *schema;
  int64_t watermark;  // the last watermark received, which may be behind the last row
  int64_t last_time;  // of the last row
  bool is_resumed;    // state was loaded, and older rows are rejected as late until the input catches up with it
  bool ended;
} StepInput;

typedef struct StepOutput {
  Step *to;
  size_t port;
  struct StepOutput *next;  // in the order of declaration
} StepOutput;

// A figure for --stats and --metrics: a counter, or the use of something bounded.
typedef struct Meter {
  const char *name;
  uint64_t count;
  const size_t *used;  // NULL for a counter
  size_t bound;
  bool can_spill;  // what exceeds the bound waits in a file
} Meter;

struct Step {
  const StepKind *kind;
  const Plan *plan;
  const char *name;  // unique in its pipeline
  StepHost *host;
  const Schema *schema;  // of its output
  StepInput inputs[STEP_MAX_INPUTS];
  size_t input_count;
  StepOutput *outputs;
  struct Keys *keys;       // set by `keys_init`, or NULL
  const Senders *senders;  // set by a step that gives each sender a time line
  LineId line;             // the current time line
  LineMark *marks;         // senders' watermarks not yet handed on; NULL if the input has one line
  size_t mark_count;
  int64_t watermark;  // of its output, if that has one line
  bool ended;
  bool waits;          // the rows that its gauges count are held until a watermark releases them
  bool keeps_time;     // see `step_empty`
  size_t batch_limit;  // BATCH_ROWS, or 1 in lockstep, where the script's functions may share variables
  Word **made;         // room for rows that the step makes
  size_t made_count, made_capacity;
  uint64_t rows_in, rows_out, rejected;
  Meter meters[STEP_MAX_METERS];
  size_t meter_count;
};

// For `init` ---------------------------------------------------------------------------------------------------------

// Takes the memory for `step_row`. A step that only forwards other steps' rows need not call it.
void step_makes_rows(Step *step, Arena *arena);

// The engine saves counters itself.
uint64_t *step_counter(Step *step, const char *name);

// Adds a gauge. Saved state is loaded into a step only if each saved gauge's value is within the bound of the step's
// gauge of the same name.
Meter *step_gauge(Step *step, const char *name, const size_t *used, size_t bound);

// For the other callbacks --------------------------------------------------------------------------------------------

// Hands on the rows made so far. This is done automatically when a callback returns, and before anything else is handed
// on.
void step_flush(Step *step);

// Room for the next output row, with undefined contents. Fill all of it and call `step_emit`, or abandon it.
static inline Word *step_row(Step *step) { return step->made[step->made_count]; }

static inline void step_emit(Step *step) {
  if (++step->made_count == step->made_capacity) step_flush(step);
}

// Hands on any number of rows that are stored elsewhere than in `made`.
void step_forward(Step *step, const Word *const *rows, size_t count);

// Tells the steps directly below about rows that this step will hand on one at a time; see `expect`.
void step_announce(const Step *step, const Word *const *rows, size_t count);

// Raises the output's watermark. A lower one than before is ignored.
void step_advance(Step *step, int64_t watermark);

// How far an input has come on the current line, between two batches.
static inline int64_t step_input_time(const Step *step, size_t port) {
  const StepInput *input = &step->inputs[port];
  return step->marks ? input->watermark : max_i64(input->watermark, input->last_time);
}

// The newest time known on the current line: the newest that the sources accepted, or a watermark that the clock moved.
int64_t step_newest(const Step *step);

// Rejects a row of input `port`, or with `step_reject_output` one that the step was making.
void step_reject(Step *step, size_t port, const Word *row, const Fault *fault);
void step_reject_output(Step *step, const Word *row, const Fault *fault);

// Rejects a row that is older than the step's state. That happens only if the step resumed from saved state while the
// steps above it started afresh.
void step_reject_as_late(Step *step, size_t port, const Word *row);

// For the steps where time lines start -------------------------------------------------------------------------------

// Raises the watermarks of senders, after the rows that come before them have been handed on.
void step_advance_lines(Step *step, const LineMark *marks, size_t count);

// Ends a sender's line in all steps below, as at the end of input; only then may its id go to another sender. With
// `is_restart`, the line is not ended but may go on from any time. Line 0 can only be restarted.
void step_end_line(Step *step, LineId line, bool is_restart);

// The lowest watermark above `watermark` at which a step below would do something on a sender's line, or TIME_MAX.
int64_t step_line_due(const Step *step, LineId line, int64_t watermark);

// Tells the steps below that the watermark is about to cross time in which weir was not listening, or a jump of the
// machine's clock (`is_clock_step`).
void step_skip(Step *step, int64_t duration, bool is_clock_step);

// For the engine -----------------------------------------------------------------------------------------------------

// Ends the step's output, and with it every step below whose inputs have all ended. No step is told twice.
void step_end(Step *step);

// Makes a step emit what it holds, as at the end of input, without ending the steps below. With `keeps_time`, no row is
// handed on with a time that the input has not reached, so the steps below can go on with the rows of another step.
void step_empty(Step *step, bool keeps_time);

#endif
