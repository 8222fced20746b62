// push SCRIPT FILE COUNT: gives the ticks to the script's source `ticks` through weir.h, so many to a call.
#include <weir.h>

#include "ticks.h"

int main(int argc, char **argv) {
  if (argc != 4) errx(2, "usage: push SCRIPT FILE COUNT");
  Ticks ticks = ticks_map(argv[2]);
  weir *pipeline;
  weir_status status = weir_open(argv[1], &(weir_options){.push = true}, &pipeline);
  long count = number(argv[3]);
  for (const uint8_t *start = ticks.start, *end = start; start < ticks.end && status == WEIR_OK; start = end) {
    for (long i = 0; i < count && end < ticks.end; i++) end += tick_size(end);
    status = weir_push(pipeline, "ticks", start, (size_t)(end - start));
  }
  if (status != WEIR_OK || weir_finish(pipeline) != WEIR_OK) errx(1, "%s", weir_error(pipeline));
  puts(weir_stats(pipeline));
  weir_close(pipeline);
}
