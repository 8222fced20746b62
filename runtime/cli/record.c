#include <sys/stat.h>
#include <unistd.h>

#include "cli/tap.h"
#include "connector/recording.h"

enum { OPTION_FORCE = OPTION_OWN };

static const struct option OPTIONS[] = {ENDPOINT_OPTIONS("pull"), {"force", no_argument, NULL, OPTION_FORCE}, {0}};

typedef struct RecordCall {
  EndpointCall shared;
  bool may_overwrite;
} RecordCall;

static const char *apply(void *context, int option) {
  RecordCall *call = context;
  if (option != OPTION_FORCE) return endpoint_call_apply(&call->shared, option);
  call->may_overwrite = true;
  return NULL;
}

// A recording cannot be made again, so one is never replaced by accident.
static bool check_ends(const RecordCall *call, const Channel *input, const Channel *output, Fault *fault) {
  const char *path = call->shared.operands[1];
  struct stat file;
  if (input->is_stream)
    return fault_set(fault, REASON_ERROR, "%s is no socket or broker to record", channel_text(input));
  if (plan_flag(output->plan, "is_live"))
    return fault_set(fault, REASON_ERROR, "%s is no file to record into", channel_text(output));
  if (strcmp(path, "-") == 0) {
    return !isatty(STDOUT_FILENO) || fault_set(fault, REASON_ERROR, "a recording is not for a terminal");
  }
  return call->may_overwrite || stat(path, &file) != 0 || !S_ISREG(file.st_mode) || file.st_size == 0 ||
         fault_set(fault, REASON_ERROR, "%s exists; --force replaces it", path);
}

static void copy_messages(Tap *tap, Buffer *entry) {
  const Console *console = &tap->station->around.console;
  recording_append_header(entry);
  channel_write(tap->output, buffer_bytes(entry));
  console_say(console, "recording %s into %s", channel_text(tap->channel), channel_text(tap->output));
  for (Message message; tap_next(tap, &message);) {
    buffer_truncate(entry, 0);
    recording_append(entry, &message);  // the connector has refused any that would not fit
    channel_write(tap->output, buffer_bytes(entry));
  }
  channel_flush(tap->output);
  Fault fault;
  Outlet *file = tap->output->outlet;
  if (!file->sync(file, &fault)) station_fail(tap->station, &fault);
  if (!tap->station->context.has_failed) tap_report(tap, "recorded", tap->taken);
}

// Returns whether any message was left out.
static bool record_at(Station *station, const RecordCall *call) {
  Channel *input = station_add(station, call->shared.operands[0], true, &call->shared);
  Channel *output = station_add(station, call->shared.operands[1], false, NULL);
  Fault fault;
  if (!output) return false;
  if (!check_ends(call, input, output, &fault)) return station_misuse(station, &fault);
  Buffer entry = station_buffer(station, (uint64_t)station->context.message_limit + RECORDING_ENTRY_OVERHEAD);
  if (!entry.data || !station_open(station, input) || !station_open(station, output)) return false;
  Tap tap = tap_on(station, input, &call->shared);
  tap.output = output;
  copy_messages(&tap, &entry);
  return tap.refused;
}

static int record(const Command *self, int argc, char **argv) {
  RecordCall call = {0};
  if (!command_parse(self, argc, argv, OPTIONS, apply, &call)) return WEIR_MISUSED;
  if (call.shared.operand_count != 2) return command_misuse(self, "it takes an endpoint, then a file");
  Station station;
  station_begin(&station, &call.shared);
  return station_end(&station, record_at(&station, &call));
}

const Command record_command = {
    .name = "record",
    .summary = "save a feed's messages with their arrival times",
    .run = record,
    .help =
        "usage: weir record ENDPOINT FILE [OPTION...]\n"
        "\n"
        "Saves every frame of every message, until SIGINT or SIGTERM. `weir run --in NAME=FILE`\n"
        "then gives the results of the live run, and `weir send` plays it. FILE may be - for stdout.\n"
        "\n" ENDPOINT_KINDS_HELP
        "\n"
        "  --count N           end after N messages\n"
        "  --for TIME          end after this long\n"
        "  --force             replace FILE if it exists\n" ENDPOINT_READING_HELP
        "\n"
        "examples:\n"
        "  weir record tcp://127.0.0.1:5556 monday.rec --for 8h\n"
        "  weir record 'mqtt://gateway/plant/#' plant.rec --count 10000\n"
        "  weir run spikes.lua --in ticks=monday.rec\n",
};
