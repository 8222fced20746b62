#include <inttypes.h>
#include <stdio.h>

#include "base/console.h"
#include "cli/command.h"
#include "connector/kept_rejects.h"
#include "store/folder.h"
#include "store/log_reader.h"

typedef struct Listing {
  const char *directory;
  Arena arena;
  Log log;
  LogReader reader;
} Listing;

static const char *take_directory(void *context, int option) {
  Listing *listing = context;
  if (listing->directory) return "only one state directory can be given";
  listing->directory = optarg;
  return NULL;
}

static void take_memory(void *context) {
  Listing *listing = context;
  log_init(&listing->log, &listing->arena, KEPT_REJECT_MAX_BYTES);
  log_reader_init(&listing->reader, &listing->arena, &listing->log, KEPT_REJECT_MAX_BYTES);
}

static bool list(Listing *listing, Fault *fault) {
  if (arena_try(&listing->arena, take_memory, listing)) return fault_set(fault, REASON_ERROR, "not enough memory");
  if (!log_open_to_read(&listing->log, path_in(listing->directory, KEPT_REJECTS_FOLDER).text, fault)) return false;
  for (Bytes line; log_read(&listing->reader, UINT64_MAX, &line);) fwrite(line.data, 1, line.size, stdout);
  if (!log_check_read(&listing->reader, fault)) return false;
  if (listing->reader.lost)
    console_say(&(Console){0}, "%" PRIu64 " rejects are damaged, or were dropped just now", listing->reader.lost);
  return fflush(stdout) == 0 || fault_from_errno(fault, "write", "stdout");
}

static int run(const Command *self, int argc, char **argv) {
  Listing listing = {0};
  if (!command_parse(self, argc, argv, (struct option[]){{0}}, take_directory, &listing)) return WEIR_MISUSED;
  if (!listing.directory) return command_misuse(self, "no state directory was given");
  Fault fault;
  bool is_listed = list(&listing, &fault);
  log_reader_close(&listing.reader);
  log_close(&listing.log);
  arena_release(&listing.arena);
  return is_listed ? WEIR_OK : command_fail(WEIR_FAILED, &fault);
}

const Command rejects_command = {
    .name = "rejects",
    .summary = "list the rejects that a state directory keeps",
    .run = run,
    .help =
        "usage: weir rejects DIR\n"
        "\n"
        "Writes the rejects that runs with --state DIR and no --rejects have kept, oldest first, as JSON Lines.\n"
        "The newest 16M are kept. It works while a run is under way.\n"
        "\n"
        "examples:\n"
        "  weir rejects /var/lib/weir/spikes | tail\n",
};
