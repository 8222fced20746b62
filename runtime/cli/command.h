// A subcommand, and the reading of its arguments.
#ifndef WEIR_CLI_COMMAND_H
#define WEIR_CLI_COMMAND_H

#include <getopt.h>

#include "base/fault.h"
#include "weir.h"

typedef struct Command {
  const char *name;
  const char *summary;    // a few words, for `weir --help`
  const char *help;       // usage, options and examples
  bool passes_arguments;  // the arguments after "--" are the script's, not operands
  // `argv[0]` is the subcommand's name. Returns the exit status.
  int (*run)(const struct Command *self, int argc, char **argv);
} Command;

extern const Command run_command, check_command, peek_command, record_command, send_command, top_command,
    rejects_command, keygen_command;

// Prints a usage error, and returns the exit status for it.
int command_misuse(const Command *command, const char *format, ...) PRINTF_LIKE(2, 3);

// Prints why a command has failed, and returns `status`.
int command_fail(weir_status status, const Fault *fault);

// Writes all of `text` to stdout, and flushes it.
bool command_print(Bytes text, Fault *fault);

// Takes a value from the table of options, or OPTION_OPERAND, with its text in `optarg`. Returns what is wrong, or
// NULL.
typedef const char *OptionTaker(void *context, int option);
enum { OPTION_OPERAND = 1 };

// For a command with one operand, which goes to the `const char *` that `context` points to.
OptionTaker command_take_operand;

// Returns false after printing a usage error. Afterwards `optind` is the first argument that follows "--"; those are
// operands too, unless the command `passes_arguments`.
bool command_parse(const Command *command, int argc, char **argv, const struct option *options, OptionTaker *take,
                   void *context);

// Each returns false unless the whole text is a valid value greater than zero.
bool parse_count(const char *text, uint64_t *count);
bool parse_number(const char *text, double *number);
bool parse_bytes(const char *text, uint64_t *bytes);          // "64M"
bool parse_duration(const char *text, int64_t *nanoseconds);  // "10s"

#endif
