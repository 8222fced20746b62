// push SCRIPT FILE: gives each tick to the script's source `ticks` through weir.h, one to a call.
#include <weir.h>

#include "ticks.h"

int main(int argc, char **argv) {
  if (argc != 3) errx(2, "usage: push SCRIPT FILE");
  Ticks ticks = ticks_map(argv[2]);
  weir *pipeline;
  weir_status status = weir_open(argv[1], &(weir_options){.push = true}, &pipeline);
  for (const uint8_t *tick = ticks.start; tick < ticks.end && status == WEIR_OK; tick += tick_size(tick)) {
    status = weir_push(pipeline, "ticks", tick, tick_size(tick));
  }
  if (status != WEIR_OK || weir_finish(pipeline) != WEIR_OK) errx(1, "%s", weir_error(pipeline));
  puts(weir_stats(pipeline));
  weir_close(pipeline);
}
