#include "cli/command.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/clock.h"
#include "base/console.h"

int command_misuse(const Command *command, const char *format, ...) {
  char problem[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(problem, sizeof problem, format, arguments);
  va_end(arguments);
  console_say(&(Console){0}, "%s; see `weir %s --help`", problem, command->name);
  return WEIR_MISUSED;
}

int command_next_option(const Command *command, int argc, char **argv, const struct option *options) {
  int option = getopt_long(argc, argv, "-:", options, NULL);
  if (option != ':' && option != '?') return option;
  command_misuse(command, option == ':' ? "%s needs a value" : "%s is no option", argv[optind - 1]);
  return OPTION_WRONG;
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
