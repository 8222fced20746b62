#include "cli/send/player.h"

enum { OPTION_RATE = OPTION_OWN, OPTION_SPEED, OPTION_TIME, OPTION_FORMAT, OPTION_SUBSCRIBERS };

static const struct option OPTIONS[] = {
    ENDPOINT_OPTIONS("push"),
    {"rate", required_argument, NULL, OPTION_RATE},
    {"speed", required_argument, NULL, OPTION_SPEED},
    {"time", required_argument, NULL, OPTION_TIME},
    {"format", required_argument, NULL, OPTION_FORMAT},
    {"subscribers", required_argument, NULL, OPTION_SUBSCRIBERS},
    {0},
};

static const char *apply(void *context, int option) {
  SendCall *call = context;
  switch (option) {
    case OPTION_RATE:
      return parse_number(optarg, &call->rate) ? NULL : "--rate takes messages a second, such as 1000 or 0.5";
    case OPTION_SPEED:
      return parse_number(optarg, &call->speed) ? NULL : "--speed takes a factor, such as 1 or 60";
    case OPTION_SUBSCRIBERS:
      return parse_count(optarg, &call->shared.subscribers) ? NULL : "--subscribers takes a whole number, 1 or more";
    case OPTION_TIME:
      call->time_field = optarg;
      return NULL;
    case OPTION_FORMAT:
      call->shared.format = optarg;
      return strcmp(optarg, "msgpack") == 0 || strcmp(optarg, "json") == 0 ? NULL : "--format is msgpack or json";
    default:
      return endpoint_call_apply(&call->shared, option);
  }
}

// Returns what is wrong, or NULL.
static const char *check_together(const SendCall *call) {
  if (call->shared.operand_count != 2) return "it takes a file, then an endpoint";
  if (call->rate && call->speed) return "--rate and --speed do not go together";
  if (call->time_field && !call->speed) return "--time is for --speed";
  return call->shared.topic_count > 1 ? "it takes one --topic" : NULL;
}

static bool check_ends(const SendCall *call, const Channel *input, const Channel *output, Fault *fault) {
  if (plan_flag(input->plan, "is_live") || !plan_flag(output->plan, "is_live")) {
    return fault_set(fault, REASON_ERROR, "`weir send` takes a file, then an endpoint such as tcp://127.0.0.1:5556");
  }
  if (input->is_stream && plan_flag(output->plan, "needs_topics")) {
    return fault_set(fault, REASON_ERROR, "MQTT needs a topic, as in mqtt://HOST/TOPIC");
  }
  return input->is_stream || !(call->shared.format || call->time_field) ||
         fault_set(fault, REASON_ERROR, "a recording is sent as it is, and takes no --format or --time");
}

// Returns whether any message was left out.
static bool send_from(Station *station, SendCall *call) {
  Channel *input = station_add(station, call->shared.operands[0], true, NULL);
  Channel *output = station_add(station, call->shared.operands[1], false, &call->shared);
  Fault fault;
  if (!output) return false;
  if (!check_ends(call, input, output, &fault)) return station_misuse(station, &fault);
  if (!station_open(station, input) || !station_open(station, output)) return false;
  call->format = plan_text(output->plan, "format");
  Player player = {.call = call,
                   .tap = tap_on(station, input, &call->shared),
                   .output = output,
                   .has_own_topic = plan_flag(output->plan, "has_own_topic")};
  player_begin(&player);
  player.tap.deadline = TIME_MAX;  // --for starts with the first message
  if (input->is_stream) {
    player_play_records(&player);
  } else {
    for (Message message; tap_next(&player.tap, &message);) player_play(&player, &message);
  }
  player_finish(&player);
  return player.tap.refused;
}

static int run(const Command *self, int argc, char **argv) {
  SendCall call = {0};
  if (!command_parse(self, argc, argv, OPTIONS, apply, &call)) return WEIR_MISUSED;
  const char *problem = check_together(&call);
  if (problem) return command_misuse(self, "%s", problem);
  Station station;
  station_begin(&station, &call.shared);
  return station_end(&station, send_from(&station, &call));
}

const Command send_command = {
    .name = "send",
    .summary = "play a file or a recording to a socket, a broker or a server",
    .run = run,
    .help =
        "usage: weir send FILE ENDPOINT [OPTION...]\n"
        "\n"
        "Sends each record of a JSON, CSV or msgpack file as one message, or a recording's messages as\n"
        "they came. It waits for a subscriber, and for a slow one, so none is lost. FILE may be - for stdin.\n"
        "\n" ENDPOINT_KINDS_HELP
        "An http:// or https:// URL gets one request for each message.\n"
        "\n"
        "  --rate N            N messages a second; by default, as fast as they are taken\n"
        "  --speed FACTOR      at the file's own pace, times FACTOR\n"
        "  --time FIELD        the field that gives that pace, if not the one that `weir peek` picks\n"
        "  --format FORMAT     msgpack or json; the default is json for UDP, serial and HTTP, else msgpack\n"
        "  --topic TOPIC       send with this topic\n"
        "  --count N           end after N messages\n"
        "  --for TIME          end after this long\n"
        "  --subscribers N     wait for N subscribers (default 1)\n"
        "  --connect           connect the ZeroMQ socket; by default it binds\n"
        "  --push              use PUSH, not PUB\n" ENDPOINT_OPTIONS_HELP
        "\n"
        "examples:\n"
        "  weir send monday.rec tcp://127.0.0.1:5556 --speed 60\n"
        "  weir send ticks.csv tcp://127.0.0.1:5556 --rate 1000 --topic ticks\n"
        "  weir send readings.jsonl mqtt://127.0.0.1/plant/line1 --format json\n",
};
