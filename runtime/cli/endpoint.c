#include "cli/endpoint.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

// Higher than a script's default, as these tools are used on feeds whose message sizes are not known yet.
enum { DEFAULT_MESSAGE_LIMIT = 16 << 20, HIGHEST_MESSAGE_LIMIT = 256 << 20 };

const char *endpoint_call_apply(EndpointCall *call, int option) {
  switch (option) {
    case OPTION_BIND:
    case OPTION_CONNECT:
      call->attachment = option == OPTION_BIND ? "bind" : "connect";
      return NULL;
    case OPTION_PIPELINE:
      call->is_pipeline = true;
      return NULL;
    case OPTION_WITH:
      if (call->with) return "--with is given twice; put commas between the options";
      call->with = optarg;
      return NULL;
    case OPTION_TOPIC:
      if (call->topic_count == MOST_TOPICS) return "there are too many --topic";
      call->topics[call->topic_count++] = plan_of_text(NULL, optarg);
      return NULL;
    case OPTION_MAX_MESSAGE:
      if (parse_bytes(optarg, &call->message_limit) && call->message_limit <= HIGHEST_MESSAGE_LIMIT) return NULL;
      return "--max-message takes a size up to 256M";
    case OPTION_COUNT:
      return parse_count(optarg, &call->count) ? NULL : "--count takes a whole number, 1 or more";
    case OPTION_FOR:
      return parse_duration(optarg, &call->duration) ? NULL : "--for takes a duration such as 10s";
    default:
      if (call->operand_count == MOST_ENDPOINTS) return "there are too many arguments";
      call->operands[call->operand_count++] = optarg;
      return NULL;
  }
}

// It is global because a signal handler takes no context. A process runs only one command.
static Surroundings *stoppable;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

static void ask_to_stop(int number) {
  int saved = errno;
  atomic_store(&stoppable->stop_asked, true);
  eventfd_write(stoppable->wake_descriptor, 1);  // NOLINT(bugprone-signal-handler,cert-sig30-c): it is a write
  errno = saved;
}

static void handle_stop_signals(void (*handler)(int)) {
  struct sigaction action = {.sa_handler = handler};
  sigaction(SIGINT, &action, NULL);
  sigaction(SIGTERM, &action, NULL);
}

static void create_transports(void *context) {
  Station *station = context;
  station->around.transports = transports_create(&station->arena, station->around.wake_descriptor);
}

static void ignore_wait(void *owner, bool has_begun) {}

void station_begin(Station *station, const EndpointCall *call) {
  *station = (Station){.around = {.wake_descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                  .on_send = ignore_wait,
                                  .on_block = ignore_wait}};
  station->context = (Context){.host.console = &station->around.console,
                               .around = &station->around,
                               .message_limit = call->message_limit ? call->message_limit : DEFAULT_MESSAGE_LIMIT};
  if (station->around.wake_descriptor < 0 || arena_try(&station->arena, create_transports, station)) {
    Fault fault;
    fault_set(&fault, REASON_ERROR, "cannot start: %s", strerror(errno));
    station_fail(station, &fault);
  }
  stoppable = &station->around;
  handle_stop_signals(ask_to_stop);
}

int station_end(Station *station, bool has_rejects) {
  for (Endpoint *endpoint = station->endpoints; endpoint < station->endpoints + station->endpoint_count; endpoint++) {
    channel_close(&endpoint->channel);
    tool_close(&endpoint->tool);
  }
  if (station->around.transports) transports_close(station->around.transports);
  handle_stop_signals(SIG_IGN);
  stoppable = NULL;
  if (station->around.wake_descriptor >= 0) close(station->around.wake_descriptor);
  arena_release(&station->arena);
  if (!station->context.has_failed) return has_rejects && station_goes_on(station) ? WEIR_REJECTED : WEIR_OK;
  return command_fail(station->is_misused ? WEIR_MISUSED : WEIR_FAILED, &station->context.failure);
}

bool station_fail(Station *station, const Fault *fault) {
  if (!station->context.has_failed) station->context.failure = *fault;
  station->context.has_failed = true;
  return false;
}

bool station_misuse(Station *station, const Fault *fault) {
  if (!station->context.has_failed) station->is_misused = true;
  return station_fail(station, fault);
}

bool endpoint_tool_open(Tool *tool, const char *name, const char *text, bool is_input, const EndpointCall *call,
                        Fault *fault) {
  static const EndpointCall plain = {0};
  if (!call) call = &plain;
  return tool_open(tool, name,
                   PLAN_OF(plan_of_text("text", text), plan_of_flag("is_input", is_input),
                           plan_of_text("attachment", call->attachment), plan_of_text("with", call->with),
                           plan_of_text("format", call->format), plan_of_flag("is_pipeline", call->is_pipeline),
                           plan_of_items("topics", call->topics, call->topic_count),
                           plan_of_int("subscribers", (int64_t)call->subscribers)),
                   fault);
}

Channel *station_add(Station *station, const char *text, bool is_input, const EndpointCall *call) {
  if (station->context.has_failed) return NULL;
  Endpoint *endpoint = &station->endpoints[station->endpoint_count++];
  Fault fault;
  bool is_known = endpoint_tool_open(&endpoint->tool, "endpoint", text, is_input, call, &fault);
  const Plan *plan = is_known ? tool_call(&endpoint->tool, "channel", NULL, &fault) : NULL;
  endpoint->channel = (Channel){.plan = plan, .context = &station->context};
  if (plan && channel_renew(&endpoint->channel, &fault)) return &endpoint->channel;
  station_misuse(station, &fault);
  return NULL;
}

bool station_open(Station *station, Channel *channel) {
  Fault fault;
  return channel_open(channel, false, &fault) || station_fail(station, &fault);
}

typedef struct BufferOrder {
  Arena *arena;
  uint64_t capacity;
  Buffer buffer;
} BufferOrder;

static void take_buffer(void *context) {
  BufferOrder *order = context;
  order->buffer = arena_buffer(order->arena, order->capacity);
}

Buffer station_buffer(Station *station, uint64_t capacity) {
  BufferOrder order = {.arena = &station->arena, .capacity = capacity};
  if (arena_try(order.arena, take_buffer, &order)) station_fail(station, &(Fault){REASON_ERROR, "not enough memory"});
  return order.buffer;
}
