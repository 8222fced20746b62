#include <signal.h>
#include <stdio.h>

#include "base/console.h"
#include "cli/command.h"

static const Command *const COMMANDS[] = {&run_command, &check_command};

static void print_overview(FILE *out) {
  fputs("usage: weir COMMAND [OPTION...]\n\nStream processing for edge devices, in fixed memory.\n\n", out);
  for (size_t i = 0; i < COUNT_OF(COMMANDS); i++) fprintf(out, "  %-8s %s\n", COMMANDS[i]->name, COMMANDS[i]->summary);
  fputs("\n`weir COMMAND --help` gives its options and examples, and `weir --version` the version.\n", out);
}

static bool is_help(const char *argument) { return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0; }

static int dispatch(const Command *command, int argc, char **argv) {
  for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) {
    if (is_help(argv[i])) return fputs(command->help, stdout) < 0;
  }
  return command->run(command, argc, argv);
}

int main(int argc, char **argv) {
  // A closed pipe or a file past its size limit is then an error that can be reported.
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
  if (argc < 2 || is_help(argv[1]) || strcmp(argv[1], "help") == 0) {
    print_overview(argc < 2 ? stderr : stdout);
    return argc < 2 ? WEIR_MISUSED : WEIR_OK;
  }
  if (strcmp(argv[1], "--version") == 0) return printf("weir %s\n", weir_version()) < 0;
  for (size_t i = 0; i < COUNT_OF(COMMANDS); i++) {
    if (strcmp(argv[1], COMMANDS[i]->name) == 0) return dispatch(COMMANDS[i], argc - 1, argv + 1);
  }
  console_say(&(Console){0}, "`%s` is no command; see `weir --help`", argv[1]);
  return WEIR_MISUSED;
}
