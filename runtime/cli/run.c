#include <stdio.h>
#include <sys/resource.h>

#include "cli/progress.h"
#include "cli/script_call.h"
#include "cli/service.h"

// Each peer of a socket takes a descriptor, and the usual soft limit is only 1024.
static void raise_descriptor_limit(void) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

static int run(const Command *self, int argc, char **argv) {
  ScriptCall call;
  if (!script_call_parse(&call, self, argc, argv)) return WEIR_MISUSED;
  if (call.as_json) return command_misuse(self, "--json is for `weir check`");
  raise_descriptor_limit();
  Service service;
  service_begin(&service, &call.options);
  weir *pipeline = NULL;
  weir_status status = weir_open(call.path, &call.options, &pipeline);
  if (status != WEIR_OK) return script_call_end(pipeline, status);
  service_ready(&service);
  Progress progress = progress_begin();
  while ((status = service_poll(&service, pipeline)) == WEIR_RUNNING) {
    fflush(stdout);  // what handlers wrote with io.write
    if (progress_is_due(&progress)) progress_show(&progress, weir_progress(pipeline));
  }
  progress_end(&progress);
  return script_call_end(pipeline, status);
}

const Command run_command = {
    .name = "run",
    .summary = "run a script",
    .passes_arguments = true,
    .run = run,
    .help =
        "usage: weir run SCRIPT [OPTION...] [-- ARG...]\n"
        "\n"
        "Runs a script until its input ends or it gets SIGINT or SIGTERM. SIGHUP reloads it.\n"
        "\n"
        "  --in NAME=FILE      read this source or table from a file (- is stdin)\n"
        "  --out NAME=FILE     write this sink to a file (- is stdout)\n"
        "  --rejects FILE      write each rejected row, as JSON Lines\n"
        "  --stats FILE        write the counters at exit, as JSON\n"
        "  --count N           end after N messages, or N records of a file\n"
        "  --state DIR         keep all state, a journal and spools there, and resume from there\n"
        "  --save-every TIME   take a checkpoint this often (default: as the journal needs, or 10s without one)\n"
        "  --journal-size SIZE\n"
        "                      the most disk that the journal takes (default 256M)\n"
        "  --metrics ADDR      serve Prometheus text at http://ADDR/metrics, for `weir top` too;\n"
        "                      a port alone is on 127.0.0.1\n"
        "  --max-memory SIZE   refuse a script that needs more, also at a reload\n"
        "\n"
        "Exit status: 0 done, 1 a failure while running, 2 a bad script or call,\n"
        "3 the input was read to its end but rows were rejected.\n"
        "\n"
        "examples:\n"
        "  weir run spikes.lua\n"
        "  weir run spikes.lua --in ticks=monday.csv --out spikes=- --rejects bad.jsonl\n"
        "  weir run spikes.lua --state /var/lib/weir/spikes --metrics 9100 -- 1.02\n",
};
