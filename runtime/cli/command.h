// A subcommand, and the reading of its arguments.
#ifndef WEIR_CLI_COMMAND_H
#define WEIR_CLI_COMMAND_H

#include <getopt.h>

#include "base/bytes.h"
#include "weir.h"

typedef struct Command {
  const char *name;
  const char *summary;  // a few words, for `weir --help`
  const char *help;     // usage, options and examples
  // `argv[0]` is the subcommand's name. Returns the exit status.
  int (*run)(const struct Command *self, int argc, char **argv);
} Command;

extern const Command run_command, check_command;

// Says what is wrong with the call, and returns its exit status.
int command_misuse(const Command *command, const char *format, ...) PRINTF_LIKE(2, 3);

// What `command_next_option` gives besides the values in its table of options.
enum { OPTION_END = -1, OPTION_OPERAND = 1, OPTION_WRONG = '?' };

// `getopt_long`, with operands in their place. It has said what is wrong when it gives OPTION_WRONG. After
// OPTION_END, `optind` is the first argument that follows "--".
int command_next_option(const Command *command, int argc, char **argv, const struct option *options);

// Each is false unless all of the text is such a thing, and more than zero.
bool parse_count(const char *text, uint64_t *count);
bool parse_bytes(const char *text, uint64_t *bytes);          // "64M"
bool parse_duration(const char *text, int64_t *nanoseconds);  // "10s"

#endif
