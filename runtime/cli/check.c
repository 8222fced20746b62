#include <stdio.h>

#include "cli/script_call.h"

static int check(const Command *self, int argc, char **argv) {
  ScriptCall call;
  if (!script_call_parse(&call, self, argc, argv)) return WEIR_MISUSED;
  call.options.plan_only = true;
  weir *pipeline = NULL;
  weir_status status = weir_open(call.path, &call.options, &pipeline);
  // A plan that is too large is shown too: it says where the memory goes.
  const char *description = weir_describe(pipeline, call.as_json);
  if (description) fputs(description, stdout);
  fflush(stdout);
  return script_call_end(pipeline, status == WEIR_OK && !description ? WEIR_FAILED : status);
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
        "\n"
        "It also takes the options of `weir run`, which can change the total: --state most of all.\n"
        "\n"
        "examples:\n"
        "  weir check spikes.lua\n"
        "  weir check spikes.lua --state /var/lib/weir/spikes --max-memory 64M\n",
};
