// The arguments of `weir run` and `weir check`, which are nearly the same.
#ifndef WEIR_CLI_SCRIPT_CALL_H
#define WEIR_CLI_SCRIPT_CALL_H

#include "cli/command.h"

enum { MAX_OVERRIDES = 256 };

typedef struct ScriptCall {
  const char *path;
  weir_options options;  // points into the call itself
  const char *inputs[MAX_OVERRIDES + 1], *outputs[MAX_OVERRIDES + 1];
  size_t input_count, output_count;
  bool as_json;
} ScriptCall;

// Returns false after printing a usage error.
bool script_call_parse(ScriptCall *call, const Command *command, int argc, char **argv);

// Prints the error if the status is a failure, closes the pipeline, and returns the status.
int script_call_end(weir *pipeline, weir_status status);

#endif
