#include "support.h"

#include <stdio.h>
#include <stdlib.h>

void require(bool holds, const char *what) {
  if (holds) return;
  fprintf(stderr, "not so: %s\n", what);
  abort();
}
