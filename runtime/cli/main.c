#include <signal.h>
#include <stdio.h>

#include "base/console.h"
#include "cli/command.h"
#include "codec/read/nearest.h"

static const Command *const COMMANDS[] = {&run_command,  &check_command, &peek_command,    &record_command,
                                          &send_command, &top_command,   &rejects_command, &keygen_command};

static void print_overview(FILE *out) {
  fputs("usage: weir COMMAND [OPTION...]\n\nStream processing for edge devices, in fixed memory.\n\n", out);
  for (size_t i = 0; i < COUNT_OF(COMMANDS); i++) fprintf(out, "  %-8s %s\n", COMMANDS[i]->name, COMMANDS[i]->summary);
  fputs(
      "\nexamples:\n  weir peek tcp://127.0.0.1:5556 > feed.lua\n  weir run feed.lua --metrics 9100\n  weir top 9100\n",
      out);
  fputs("\n`weir COMMAND --help` gives its options and examples, and `weir --version` the version.\n", out);
}

static bool is_help(const char *argument) { return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0; }

static int dispatch(const Command *command, int argc, char **argv) {
  for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) {
    if (is_help(argv[i])) return fputs(command->help, stdout) < 0;
  }
  return command->run(command, argc, argv);
}

// Prints an error and returns NULL if there is no such command.
static const Command *find_command(const char *name) {
  Nearest nearest = nearest_to(bytes_of(name));
  for (size_t i = 0; i < COUNT_OF(COMMANDS); i++) {
    if (strcmp(name, COMMANDS[i]->name) == 0) return COMMANDS[i];
    nearest_offer(&nearest, bytes_of(COMMANDS[i]->name));
  }
  const Console console = {0};
  if (strstr(name, ".lua")) {
    console_say(&console, "`%s` is no command; did you mean `weir run %s`?", name, name);
  } else if (nearest.name.data) {
    console_say(&console, "`%s` is no command; did you mean `%s`?", name, nearest.name.data);
  } else {
    console_say(&console, "`%s` is no command; see `weir --help`", name);
  }
  return NULL;
}

int main(int argc, char **argv) {
  // A closed pipe or a file past its size limit is then an error that can be reported.
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
  bool wants_help = argc > 1 && (is_help(argv[1]) || strcmp(argv[1], "help") == 0);
  if (argc < 2 || (wants_help && argc == 2)) {
    print_overview(wants_help ? stdout : stderr);
    return wants_help ? WEIR_OK : WEIR_MISUSED;
  }
  if (strcmp(argv[1], "--version") == 0) return printf("weir %s\n", weir_version()) < 0;
  const Command *command = find_command(argv[wants_help ? 2 : 1]);
  if (!command) return WEIR_MISUSED;
  return wants_help ? fputs(command->help, stdout) < 0 : dispatch(command, argc - 1, argv + 1);
}
