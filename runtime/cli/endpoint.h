// The files, sockets and brokers that peek, record and send are given. They are the engine's own channels, so a tool
// connects, waits and drains exactly as a run does.
#ifndef WEIR_CLI_ENDPOINT_H
#define WEIR_CLI_ENDPOINT_H

#include "channel/channel.h"
#include "cli/command.h"
#include "script/tool.h"

enum { MOST_TOPICS = 64, MOST_ENDPOINTS = 2 };

// The options that these commands share. A command numbers its own from OPTION_OWN.
enum {
  OPTION_BIND = 256,
  OPTION_CONNECT,
  OPTION_PIPELINE,  // --pull or --push
  OPTION_TOPIC,
  OPTION_WITH,
  OPTION_MAX_MESSAGE,
  OPTION_COUNT,
  OPTION_FOR,
  OPTION_OWN,
};

// clang-format off
#define ENDPOINT_OPTIONS(pipeline)                               \
  {"bind", no_argument, NULL, OPTION_BIND},                      \
  {"connect", no_argument, NULL, OPTION_CONNECT},                \
  {pipeline, no_argument, NULL, OPTION_PIPELINE},                \
  {"topic", required_argument, NULL, OPTION_TOPIC},              \
  {"with", required_argument, NULL, OPTION_WITH},                \
  {"max-message", required_argument, NULL, OPTION_MAX_MESSAGE},  \
  {"count", required_argument, NULL, OPTION_COUNT},              \
  {"for", required_argument, NULL, OPTION_FOR}
// clang-format on

#define ENDPOINT_KINDS_HELP                                                              \
  "An ENDPOINT is tcp://HOST:PORT or ipc://PATH for ZeroMQ, mqtt://HOST[:PORT]/TOPIC,\n" \
  "mqtts://HOST[:PORT]/TOPIC, kafka://HOST:PORT/TOPIC, udp://HOST:PORT, or serial://PATH.\n"

#define ENDPOINT_OPTIONS_HELP                                                       \
  "  --with OPTIONS      other options of the connector, as a script writes them\n" \
  "  --max-message SIZE  the largest message (default 16M)\n"

#define ENDPOINT_READING_HELP                                                          \
  "  --bind              bind the ZeroMQ socket; by default it connects\n"             \
  "  --pull              use PULL, which takes messages from other readers, not SUB\n" \
  "  --topic TOPIC       only this topic; may be repeated\n" ENDPOINT_OPTIONS_HELP

typedef struct EndpointCall {
  const char *operands[MOST_ENDPOINTS];
  size_t operand_count;
  const char *attachment;  // "bind", "connect" or NULL
  const char *with;
  const char *format;  // of the messages that are sent; NULL for the connector's usual one
  bool is_pipeline;
  Plan topics[MOST_TOPICS];
  size_t topic_count;
  uint64_t message_limit, count, subscribers;  // each is 0 if not given
  int64_t duration;
} EndpointCall;

// Takes an operand or a shared option. Returns what is wrong, or NULL.
const char *endpoint_call_apply(EndpointCall *call, int option);

typedef struct Endpoint {
  Tool tool;  // lua/weir/tools/endpoint.lua, which made the channel's plan
  Channel channel;
} Endpoint;

// A tool's endpoints, with the context that a run would give their channels. A failure is kept in that context.
typedef struct Station {
  Arena arena;
  Surroundings around;
  Context context;
  Endpoint endpoints[MOST_ENDPOINTS];
  size_t endpoint_count;
  bool is_misused;
} Station;

// Sets up the station, and makes SIGINT and SIGTERM ask it to stop. `station_end` must follow.
void station_begin(Station *station, const EndpointCall *call);

// Closes everything, prints the failure if there was one, and returns the exit status.
int station_end(Station *station, bool has_rejects);

static inline bool station_goes_on(const Station *station) {
  return !station->context.has_failed && !atomic_load_explicit(&station->around.stop_asked, memory_order_relaxed);
}

// Both keep the first failure, and are always false.
bool station_fail(Station *station, const Fault *fault);
bool station_misuse(Station *station, const Fault *fault);

// Opens the object of that name in lua/weir/tools/ on an endpoint: its `new` gets a weir.EndpointRequest. `call` is
// NULL where the connector's options do not apply.
bool endpoint_tool_open(Tool *tool, const char *name, const char *text, bool is_input, const EndpointCall *call,
                        Fault *fault);

// Makes a channel without opening it. NULL on failure, or if the station has failed before.
Channel *station_add(Station *station, const char *text, bool is_input, const EndpointCall *call);

bool station_open(Station *station, Channel *channel);

// Memory that lasts until the end. If there is none the station fails, and the buffer has no room.
Buffer station_buffer(Station *station, uint64_t capacity);

#endif
