#include <inttypes.h>
#include <stdio.h>

#include "base/spill.h"
#include "cli/script_call.h"
#include "codec/write/json_text.h"
#include "library/session.h"

enum { LINE_BYTES = JSON_TEXT_GROWTH * sizeof(Fault) };

static void print_fate(void *context, Bytes step_name, Fate fate, const char *text) {
  char line[LINE_BYTES];
  Buffer escaped = {.data = line, .capacity = sizeof line};
  console_escape(&escaped, bytes_of(text));
  printf("  %.*s\n", (int)escaped.size, escaped.data);
}

// Text that is not UTF-8, such as a name from a damaged file, is null.
static void print_json_text(const char *before, Bytes text) {
  char line[LINE_BYTES];
  const char *end = json_put_string(line, (Bytes){text.data, min_size(text.size, sizeof(Fault) - 2)});
  printf("%s%.*s", before, end ? (int)(end - line) : 4, end ? line : "null");
}

static void print_json_fate(void *count, Bytes step_name, Fate fate, const char *text) {
  static const char *const names[] = {"kept", "kept in part", "afresh", "dropped"};
  print_json_text((*(size_t *)count)++ ? ",{\"step\":" : "{\"step\":", step_name);
  print_json_text(",\"fate\":", bytes_of(names[fate]));
  print_json_text(",\"text\":", bytes_of(text));
  putchar('}');
}

// The most that a run writes into its state directory.
typedef struct Disk {
  uint64_t journal, queues, checkpoints;
  uint64_t spills;  // apart from the total, as they are only used where a default bound is full
} Disk;

static Disk disk_of(const weir *session) {
  const Engine *engine = session_engine(session);
  Disk disk = {.journal = journaling_coverage(engine) == COVERS_NONE ? 0 : session->journal.size};
  for (size_t i = 0; i < engine->channel_count; i++)
    disk.queues += (uint64_t)plan_int(engine->channels[i].plan, "disk", 0);
  uint64_t checkpoint = session->pipeline->tables.capacity;
  for (size_t i = 0; i < engine->step_count; i++) {
    const Step *step = engine->steps[i];
    if (!step->kind->persist) continue;
    checkpoint += engine->step_bytes[i];
    for (size_t m = 0; m < step->meter_count; m++) disk.spills += step->meters[m].can_spill ? SPILL_MAX_BYTES : 0;
  }
  disk.checkpoints = 2 * checkpoint;
  return disk;
}

static uint64_t total_of(Disk disk) { return disk.journal + disk.queues + disk.checkpoints; }

static void print_size(const char *label, uint64_t bytes) {
  enum { LINE_WIDTH = 100 };  // as in lua/weir/describe.lua
  if (bytes) printf("%s%*s\n", label, LINE_WIDTH - (int)strlen(label), size_text(bytes).text);
}

static void print_text(const weir *session, const char *description, const Snapshot *snapshot) {
  Disk disk = disk_of(session);
  printf("%s\n", description);
  print_size("disk in the state directory, at most", total_of(disk));
  print_size("  the journal", disk.journal);
  print_size("  spools and kept rejects", disk.queues);
  print_size("  two checkpoints, if every bound and `lua_memory` are full", disk.checkpoints);
  print_size("apart from that, for rows that overflow a default `buffer` or `max_rows`", disk.spills);
  if (!snapshot->is_present) return;
  puts("\nwhat a restart does with the saved state:");
  snapshot_list_fates(snapshot, session_engine(session), false, print_fate, NULL);
}

// The description is one JSON object on a line, and gains more members.
static void print_json(const weir *session, const char *description, const Snapshot *snapshot) {
  Disk disk = disk_of(session);
  printf("%.*s,\"disk\":%" PRIu64 ",\"spill_disk\":%" PRIu64, (int)(strrchr(description, '}') - description),
         description, total_of(disk), disk.spills);
  if (snapshot->is_present) {
    fputs(",\"state\":[", stdout);
    snapshot_list_fates(snapshot, session_engine(session), false, print_json_fate, &(size_t){0});
    putchar(']');
  }
  puts("}");
}

// A running pipeline may own the state directory, so it is only read here.
static weir_status show(weir *pipeline, const ScriptCall *call, weir_status status) {
  const char *description = weir_describe(pipeline, call->as_json), *directory = call->options.state_directory;
  if (!description) return status == WEIR_OK ? WEIR_FAILED : status;
  Snapshot snapshot = {0};
  Fault fault;
  if (directory && !checkpoints_peek(directory, &snapshot, &fault) && status == WEIR_OK) {
    status = session_error(pipeline, WEIR_FAILED, &fault);
  }
  if (snapshot.is_present) snapshot_match(&snapshot, session_engine(pipeline));
  if (directory) {
    (call->as_json ? print_json : print_text)(pipeline, description, &snapshot);
  } else {
    fputs(description, stdout);
  }
  snapshot_free(&snapshot);
  return status;
}

static int check(const Command *self, int argc, char **argv) {
  ScriptCall call;
  if (!script_call_parse(&call, self, argc, argv)) return WEIR_MISUSED;
  call.options.plan_only = true;
  weir *pipeline = NULL;
  weir_status status = weir_open(call.path, &call.options, &pipeline);
  // A plan that is too large is shown too: it says where the memory goes.
  status = show(pipeline, &call, status);
  fflush(stdout);
  return script_call_end(pipeline, status);
}

const Command check_command = {
    .name = "check",
    .summary = "show a script's plan and its memory",
    .passes_arguments = true,
    .run = check,
    .help =
        "usage: weir check SCRIPT [OPTION...] [-- ARG...]\n"
        "\n"
        "Finds the mistakes in a script, and shows each step with its fields and bytes. It reads\n"
        "static tables, but opens no socket and writes no file.\n"
        "\n"
        "  --json              print JSON; `memory` is the bytes that a run commits\n"
        "  --max-memory SIZE   exit with status 2 if a run needs more\n"
        "  --state DIR         show the disk that a run takes, and which saved state it keeps\n"
        "\n"
        "It also takes the options of `weir run`, some of which change the total.\n"
        "\n"
        "examples:\n"
        "  weir check spikes.lua\n"
        "  weir check spikes.lua --state /var/lib/weir/spikes --max-memory 64M\n",
};
