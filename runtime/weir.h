// weir, a stream-processing runtime, as a C library. docs/embedding.md is the guide.
//
// A pipeline belongs to the thread that opened it; only `weir_stop` and `weir_reload` may be called from elsewhere.
// Pipelines share nothing. Unless `handle_signals` asks it to, the library sets no signal handler and never exits.
#ifndef WEIR_H
#define WEIR_H

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WEIR_API __attribute__((visibility("default")))

typedef struct weir weir;

// The first four are also the exit statuses of `weir run`.
typedef enum weir_status {
  WEIR_OK = 0,
  WEIR_FAILED = 1,    // a failure while running; see `weir_error`
  WEIR_MISUSED = 2,   // a bad script or call; see `weir_error`
  WEIR_REJECTED = 3,  // finite input was read to its end, but rows were rejected
  WEIR_RUNNING = 4,   // from `weir_poll`: the run goes on
} weir_status;

// What a callback is given lasts for that call only. Within it, call only `weir_stop` and `weir_reload` on its
// pipeline.
typedef struct weir_message {
  const char *sink;
  const char *topic;  // not terminated; NULL if there is none
  size_t topic_size;
  const char *data;  // one row, or one batch, in the sink's format
  size_t size;
} weir_message;

typedef struct weir_reject {
  const char *at, *reason, *detail;
  const char *record;  // JSON, not terminated
  size_t record_size;
} weir_reject;

// Zero is the default of every option. What the pointers refer to must last until `weir_close`.
typedef struct weir_options {
  const char *const *arguments;  // the script's `arg`; this list and the next two end with NULL
  const char *const *inputs;     // "NAME=FILE": read that source or table from a file
  const char *const *outputs;    // "NAME=FILE": write that sink to a file
  const char *rejects_path, *stats_path;
  const char *state_directory;
  const char *metrics_address;
  int64_t save_every_ms;  // 0 is as the journal needs, or 10 s where a source is not journaled
  uint64_t count;         // end after this many messages
  uint64_t max_memory;    // refuse a script that needs more bytes

  bool plan_only;  // load and size the script, but open nothing: for `weir_describe`
  bool push;       // sources open no connector, and take their messages from `weir_push`
  // For tests: the machine's clock has no say. Arrival time and timers move only by `weir_advance`, and `idle`,
  // `max_ahead` and a batch's `wait` do nothing.
  bool manual_clock;
  // For one pipeline at a time: SIGINT and SIGTERM stop, and SIGHUP reloads. SIGRTMIN, which stays taken, enforces the
  // `call` limit, and exits the process if a call cannot be interrupted (docs/functions.md).
  bool handle_signals;
  // "msgpack", "json" or "csv" for all that is pushed or given to `on_message`, which is then a row at a time. It
  // takes the place of the script's `format`, `compression`, framing, `topic` filter and `batch`.
  const char *format;

  void (*on_message)(void *context, const weir_message *message);  // if set, sinks open no connector
  void (*on_reject)(void *context, const weir_reject *reject);
  void (*on_note)(void *context, const char *line);  // if set, takes the place of stderr
  // Takes the place of `poll` while a sink waits for its peer, so that the program's own loop can go on. It may return
  // early, and is then called again. While the last output leaves, it is called every 100 ms with no time to wait.
  void (*on_wait)(void *context, struct pollfd *descriptors, size_t count, int timeout_ms);
  void *context;
  uint64_t journal_size;  // 0 is 256M
} weir_options;

WEIR_API const char *weir_version(void);

// Loads a script, commits its memory, resumes any saved state and opens its connectors. `options` may be NULL.
// `*pipeline` is set even on failure, for `weir_error` and `weir_close`; it is NULL only if memory has run out.
WEIR_API weir_status weir_open(const char *script_path, const weir_options *options, weir **pipeline);

// Why the last call failed, in one line that is safe to print.
WEIR_API const char *weir_error(const weir *pipeline);

// What `weir check` prints, or NULL on failure. It lasts until the next call on the pipeline.
WEIR_API const char *weir_describe(weir *pipeline, bool as_json);

// Gives a source one message, which is decoded before the call returns. Its rows go through the steps when a batch is
// full, or at the next `weir_poll`. A bad message is a reject, not a failure.
WEIR_API weir_status weir_push(weir *pipeline, const char *source, const void *data, size_t size);

// The same, for a message with a topic.
WEIR_API weir_status weir_push_topic(weir *pipeline, const char *source, const char *topic, const void *data,
                                     size_t size);

// Moves a source's watermark to `time`, in the unit of its time field. For a source with arrival time, or for NULL, it
// moves the clock, in ms.
WEIR_API weir_status weir_advance(weir *pipeline, const char *source, int64_t time);

// Does the work that is ready, for a short while at most. If there is none, first waits for some for up to
// `timeout_ms` (-1: without limit). Returns WEIR_RUNNING until the run has ended, and from then on how it ended.
// A sink with `when_full = "wait"` holds up this call, or any other that moves rows, for as long as its peer is slow or
// away: see `on_wait`.
WEIR_API weir_status weir_poll(weir *pipeline, int timeout_ms);

// For a program with a loop of its own: after each `weir_poll(pipeline, 0)`, wait on these descriptors for at most
// `*timeout_ms`. Returns how many there are; at most `capacity` are written.
WEIR_API size_t weir_descriptors(weir *pipeline, struct pollfd *descriptors, size_t capacity, int *timeout_ms);

// Ends all input, emits what is still open, and returns how the run ended.
WEIR_API weir_status weir_finish(weir *pipeline);

// As SIGTERM and SIGHUP: both take effect in `weir_poll`. They are safe in a signal handler and from any thread.
WEIR_API void weir_stop(weir *pipeline);
WEIR_API void weir_reload(weir *pipeline);

// What --stats writes, as JSON. It lasts until the next call on the pipeline.
WEIR_API const char *weir_stats(weir *pipeline);

// The part of the input files that has been read, from 0 to 1; negative if their size is not known.
WEIR_API double weir_progress(const weir *pipeline);

// Frees everything. A run that has not ended is abandoned, as in a crash. NULL is ignored.
WEIR_API void weir_close(weir *pipeline);

#ifdef __cplusplus
}
#endif

#endif
