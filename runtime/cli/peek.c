// Takes the sample. What is in it is worked out by lua/weir/tools/peek.lua.
#include <stdio.h>

#include "cli/tap.h"

#define HINT_AFTER (3 * SECOND)
#define PATIENCE (30 * SECOND)  // for the first message
#define WATCH_FOR (3 * SECOND)  // after the first message

enum { OPTION_SAMPLE = OPTION_OWN, DEFAULT_SAMPLE = 8 << 20, LARGEST_SAMPLE = 32 << 20 };

// The limits without --count. MOST_MESSAGES is for recordings and --for, and takes about a second to analyse.
enum { FEED_MESSAGES = 1000, MOST_MESSAGES = 20000 };

static const struct option OPTIONS[] = {
    ENDPOINT_OPTIONS("pull"), {"sample", required_argument, NULL, OPTION_SAMPLE}, {0}};

typedef struct Peek {
  EndpointCall call;
  uint64_t sample_bytes;
  Station station;
  Tool tool;
  Tap tap;
  Fault fault;
} Peek;

static const char *apply(void *context, int option) {
  Peek *peek = context;
  if (option != OPTION_SAMPLE) return endpoint_call_apply(&peek->call, option);
  bool is_size = parse_bytes(optarg, &peek->sample_bytes) && peek->sample_bytes <= LARGEST_SAMPLE;
  return is_size ? NULL : "--sample takes a size up to 32M";
}

// Without --for, a file or a recording is read as far as the sample goes, and a feed or a pipe for a while.
static bool is_timed_by_default(const Peek *peek) { return !peek->call.duration && !peek->tap.channel->inlet->size; }

static const Plan *sample_file(Peek *peek) {
  Tap *tap = &peek->tap;
  Buffer bytes = station_buffer(&peek->station, peek->sample_bytes);
  if (tap_read(tap, &bytes) && is_timed_by_default(peek)) tap->deadline = clock_steady() + WATCH_FOR;
  while (tap_read(tap, &bytes)) continue;
  if (peek->station.context.has_failed) return NULL;
  return tool_call(&peek->tool, "of_file",
                   PLAN_OF(plan_of_bytes("bytes", buffer_bytes(&bytes)), plan_of_flag("is_cut", !tap->has_ended)),
                   &peek->fault);
}

static bool await_first(Peek *peek, Message *message) {
  Tap *tap = &peek->tap;
  if (!is_timed_by_default(peek)) return tap_next(tap, message);
  tap->deadline = clock_steady() + HINT_AFTER;
  if (!tap_next(tap, message)) {
    if (!station_goes_on(&peek->station)) return false;
    console_say(&peek->station.around.console, "nothing yet from %s; still waiting", channel_text(tap->channel));
    tap->deadline += PATIENCE - HINT_AFTER;
    if (!tap_next(tap, message)) return false;
  }
  tap->deadline = peek->call.count ? TIME_MAX : clock_steady() + WATCH_FOR;
  return true;
}

// Adds a message to the sample, and returns its size in bytes.
static uint64_t keep_message(Peek *peek, const Message *message) {
  Plan frames[MESSAGE_MAX_FRAMES];
  uint64_t bytes = 0;
  for (size_t i = 0; i < message->frame_count; i++) {
    frames[i] = (Plan){PLAN_TEXT, .text = message->frames[i]};
    bytes += message->frames[i].size;
  }
  const Plan *kept =
      PLAN_OF(plan_of_items("frames", frames, message->frame_count), plan_of_int("arrival", message->arrival));
  if (!tool_call(&peek->tool, "add", kept, &peek->fault)) station_fail(&peek->station, &peek->fault);
  return bytes;
}

static const Plan *sample_messages(Peek *peek) {
  Tap *tap = &peek->tap;
  if (!peek->call.count) tap->limit = is_timed_by_default(peek) ? FEED_MESSAGES : MOST_MESSAGES;
  Message message;
  uint64_t bytes = 0;
  for (bool has_one = await_first(peek, &message); has_one;) {
    bytes += keep_message(peek, &message);
    has_one = bytes < peek->sample_bytes && tap_next(tap, &message);
  }
  if (peek->station.context.has_failed) return NULL;
  return tool_call(&peek->tool, "of_messages", PLAN_OF(plan_of_flag("is_cut", !tap->has_ended)), &peek->fault);
}

static bool peek_at(Peek *peek) {
  Station *station = &peek->station;
  const char *text = peek->call.operands[0];
  Channel *input = station_add(station, text, true, &peek->call);
  if (!input || !station_open(station, input)) return false;
  if (!endpoint_tool_open(&peek->tool, "peek", text, true, &peek->call, &peek->fault)) return false;
  peek->tap = tap_on(station, input, &peek->call);
  const Plan *findings = input->is_stream ? sample_file(peek) : sample_messages(peek);
  if (!findings) return false;
  fputs(plan_text(findings, "report"), stderr);
  return command_print(plan_get(findings, "script")->text, &peek->fault);
}

static int run(const Command *self, int argc, char **argv) {
  Peek peek = {.sample_bytes = DEFAULT_SAMPLE};
  if (!command_parse(self, argc, argv, OPTIONS, apply, &peek)) return WEIR_MISUSED;
  if (peek.call.operand_count != 1) return command_misuse(self, "it takes one endpoint or file");
  station_begin(&peek.station, &peek.call);
  if (!peek_at(&peek)) station_fail(&peek.station, &peek.fault);
  tool_close(&peek.tool);
  return station_end(&peek.station, false);
}

const Command peek_command = {
    .name = "peek",
    .summary = "see what is in a feed or a file, and get a script that reads it",
    .run = run,
    .help =
        "usage: weir peek ENDPOINT|FILE [OPTION...]\n"
        "\n"
        "Shows a few messages, their framing and their rate on stderr, and prints a script that reads\n"
        "them on stdout. It watches a feed for 3 s or 1000 messages. FILE may be a recording, or - for stdin.\n"
        "\n" ENDPOINT_KINDS_HELP
        "\n"
        "  --count N           look at N messages\n"
        "  --for TIME          look for this long\n"
        "  --sample SIZE       look at no more than this (default 8M)\n" ENDPOINT_READING_HELP
        "\n"
        "examples:\n"
        "  weir peek readings.csv > readings.lua && weir run readings.lua\n"
        "  weir peek tcp://127.0.0.1:5556 --topic trades --for 1m\n"
        "  weir peek 'mqtts://gateway/plant/#' --with 'username = \"weir\", password = { env = \"PASSWORD\" }'\n",
};
