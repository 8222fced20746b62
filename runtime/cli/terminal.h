// What the progress bar and `weir top` need to know of a terminal.
#ifndef WEIR_CLI_TERMINAL_H
#define WEIR_CLI_TERMINAL_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

// Whether this is a terminal that obeys escape sequences.
static inline bool terminal_is_capable(int descriptor) {
  const char *name = getenv("TERM");
  return isatty(descriptor) && !(name && strcmp(name, "dumb") == 0);
}

// 24 by 80 if the terminal reports no size, as on a serial line.
static inline struct winsize terminal_size(int descriptor) {
  struct winsize size;
  bool is_known = ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col;
  return is_known ? size : (struct winsize){.ws_row = 24, .ws_col = 80};
}

#endif
