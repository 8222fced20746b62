#include "cli/script_call.h"

#include <stdio.h>

#include "metrics/metrics.h"

enum { IN = 256, OUT, REJECTS, STATS, COUNT, STATE, SAVE_EVERY, JOURNAL_SIZE, METRICS, MAX_MEMORY, JSON };

static const struct option OPTIONS[] = {
    {"in", required_argument, NULL, IN},
    {"out", required_argument, NULL, OUT},
    {"rejects", required_argument, NULL, REJECTS},
    {"stats", required_argument, NULL, STATS},
    {"count", required_argument, NULL, COUNT},
    {"state", required_argument, NULL, STATE},
    {"save-every", required_argument, NULL, SAVE_EVERY},
    {"journal-size", required_argument, NULL, JOURNAL_SIZE},
    {"metrics", required_argument, NULL, METRICS},
    {"max-memory", required_argument, NULL, MAX_MEMORY},
    {"json", no_argument, NULL, JSON},
    {0},
};

static const char *add_override(const char **list, size_t *count) {
  if (*count == MAX_OVERRIDES) return "there are too many --in or --out";
  list[(*count)++] = optarg;
  return NULL;
}

static const char *set_save_every(weir_options *options) {
  int64_t period = 0;
  if (!parse_duration(optarg, &period)) return "--save-every takes a duration such as 10s";
  options->save_every_ms = max_i64(period / MILLISECOND, 1);
  return NULL;
}

static const char *apply(void *context, int option) {
  ScriptCall *call = context;
  weir_options *options = &call->options;
  switch (option) {
    case IN:
      return add_override(call->inputs, &call->input_count);
    case OUT:
      return add_override(call->outputs, &call->output_count);
    case COUNT:
      return parse_count(optarg, &options->count) ? NULL : "--count takes a whole number, 1 or more";
    case MAX_MEMORY:
      return parse_bytes(optarg, &options->max_memory) ? NULL : "--max-memory takes a size such as 64M";
    case JOURNAL_SIZE:
      if (parse_bytes(optarg, &options->journal_size) && options->journal_size >= 1 << 20) return NULL;
      return "--journal-size takes a size of at least 1M";
    case SAVE_EVERY:
      return set_save_every(options);
    case REJECTS:
      options->rejects_path = optarg;
      return NULL;
    case STATS:
      options->stats_path = optarg;
      return NULL;
    case STATE:
      options->state_directory = optarg;
      return NULL;
    case METRICS:
      options->metrics_address = optarg;
      return NULL;
    case JSON:
      call->as_json = true;
      return NULL;
    default:
      if (call->path) return "only one script can be given; its own arguments follow `--`";
      call->path = optarg;
      return NULL;
  }
}

static bool is_address(const char *text, Fault *fault) {
  struct addrinfo *address = metrics_resolve(text, fault);
  if (!address) return fault_prefix(fault, "--metrics: ");
  freeaddrinfo(address);
  return true;
}

bool script_call_parse(ScriptCall *call, const Command *command, int argc, char **argv) {
  *call = (ScriptCall){.options = {.inputs = call->inputs, .outputs = call->outputs, .handle_signals = true}};
  if (!command_parse(command, argc, argv, OPTIONS, apply, call)) return false;
  call->options.arguments = (const char *const *)argv + optind;
  Fault fault;
  const char *problem = call->path ? NULL : "no script was given";
  if (!problem && call->options.metrics_address && !is_address(call->options.metrics_address, &fault)) {
    problem = fault.detail;
  }
  if (!problem && call->options.save_every_ms && !call->options.state_directory) problem = "--save-every needs --state";
  if (!problem && call->options.journal_size && !call->options.state_directory)
    problem = "--journal-size needs --state";
  if (problem) command_misuse(command, "%s", problem);
  return !problem;
}

int script_call_end(weir *pipeline, weir_status status) {
  if (status == WEIR_FAILED || status == WEIR_MISUSED) fprintf(stderr, "weir: %s\n", weir_error(pipeline));
  weir_close(pipeline);
  return (int)status;
}
