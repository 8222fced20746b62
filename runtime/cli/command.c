#include "cli/command.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/clock.h"
#include "base/console.h"
#include "codec/read/nearest.h"
#include "connector/support.h"

int command_misuse(const Command *command, const char *format, ...) {
  char problem[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(problem, sizeof problem, format, arguments);
  va_end(arguments);
  console_say(&(Console){0}, "%s; see `weir %s --help`", problem, command->name);
  return WEIR_MISUSED;
}

int command_fail(weir_status status, const Fault *fault) {
  console_say(&(Console){0}, "%s", fault->detail);
  return (int)status;
}

bool command_print(Bytes text, Fault *fault) {
  return (fwrite(text.data, 1, text.size, stdout) == text.size && fflush(stdout) == 0) ||
         fault_from_errno(fault, "write", "stdout");
}

const char *command_take_operand(void *context, int option) {
  const char **operand = context;
  if (*operand) return "there are too many arguments";
  *operand = optarg;
  return NULL;
}

static void refuse_option(const Command *command, const struct option *options, const char *given) {
  const char *name = given + strspn(given, "-");
  Nearest nearest = nearest_to((Bytes){name, strcspn(name, "=")});
  for (; options->name; options++) nearest_offer(&nearest, bytes_of(options->name));
  if (nearest.name.data && !bytes_equal(nearest.name, nearest.wanted)) {
    console_say(&(Console){0}, "%s is no option of `weir %s`; did you mean --%s?", given, command->name,
                nearest.name.data);
  } else {
    command_misuse(command, "%s is no option", given);
  }
}

bool command_parse(const Command *command, int argc, char **argv, const struct option *options, OptionTaker *take,
                   void *context) {
  const char *problem = NULL;
  for (int at = optind, option = 0; !problem && (option = getopt_long(argc, argv, "-:", options, NULL)) != -1;) {
    if (option == ':') command_misuse(command, "%s needs a value", argv[at]);
    if (option == '?') refuse_option(command, options, argv[at]);
    if (option == ':' || option == '?') return false;
    problem = take(context, option);
    at = optind;
  }
  while (!problem && !command->passes_arguments && optind < argc) {
    optarg = argv[optind++];
    problem = take(context, OPTION_OPERAND);
  }
  if (problem) command_misuse(command, "%s", problem);
  return !problem;
}

bool parse_number(const char *text, double *number) {
  char *end = NULL;
  *number = strtod(text, &end);
  return !*end && *number > 0 && isfinite(*number);
}

typedef struct Unit {
  const char *name;
  double size;
} Unit;

static bool parse_amount(const char *text, const Unit *units, size_t count, uint64_t *amount) {
  char *unit = NULL;
  double number = strtod(text, &unit);
  for (size_t i = 0; unit != text && i < count; i++) {
    double scaled = number * units[i].size;
    if (strcasecmp(unit, units[i].name) != 0 || !(scaled >= 1 && scaled < 0x1p63)) continue;
    *amount = (uint64_t)scaled;
    return true;
  }
  return false;
}

bool parse_count(const char *text, uint64_t *count) {
  return parse_amount(text, &(Unit){"", 1}, 1, count) && (double)*count == strtod(text, NULL);
}

bool parse_bytes(const char *text, uint64_t *bytes) {
  static const Unit units[] = {{"", 1},         {"B", 1},       {"K", 0x1p10},   {"KB", 0x1p10},
                               {"KiB", 0x1p10}, {"M", 0x1p20},  {"MB", 0x1p20},  {"MiB", 0x1p20},
                               {"G", 0x1p30},   {"GB", 0x1p30}, {"GiB", 0x1p30}, {"T", 0x1p40}};
  return parse_amount(text, units, COUNT_OF(units), bytes);
}

bool parse_duration(const char *text, int64_t *nanoseconds) {
  static const Unit units[] = {{"ns", 1},   {"us", 1e3},   {"ms", 1e6},   {"s", 1e9},
                               {"m", 60e9}, {"h", 3600e9}, {"d", 86400e9}};
  return parse_amount(text, units, COUNT_OF(units), (uint64_t *)nanoseconds);
}
