#include <stdio.h>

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

// The description is one JSON object on a line, and gains a last member.
static void print_with_state(const char *description, bool as_json, const Snapshot *snapshot, const Engine *engine) {
  if (as_json) {
    printf("%.*s,\"state\":[", (int)(strrchr(description, '}') - description), description);
    snapshot_list_fates(snapshot, engine, false, print_json_fate, &(size_t){0});
    puts("]}");
  } else {
    printf("%s\nwhat a restart does with the saved state:\n", description);
    snapshot_list_fates(snapshot, engine, false, print_fate, NULL);
  }
}

// A run may have the state directory, so it is only read.
static weir_status show(weir *pipeline, const ScriptCall *call, weir_status status) {
  const char *description = weir_describe(pipeline, call->as_json), *directory = call->options.state_directory;
  if (!description) return status == WEIR_OK ? WEIR_FAILED : status;
  Snapshot snapshot = {0};
  Fault fault;
  if (directory && !checkpoints_peek(directory, &snapshot, &fault) && status == WEIR_OK) {
    status = session_error(pipeline, WEIR_FAILED, &fault);
  }
  if (snapshot.is_present) {
    snapshot_match(&snapshot, session_engine(pipeline));
    print_with_state(description, call->as_json, &snapshot, session_engine(pipeline));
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
        "  --state DIR         say which of the state saved there the script keeps; a run may be using it\n"
        "\n"
        "It also takes the options of `weir run`, some of which change the total.\n"
        "\n"
        "examples:\n"
        "  weir check spikes.lua\n"
        "  weir check spikes.lua --state /var/lib/weir/spikes --max-memory 64M\n",
};
