// The whole terminal, taken over and given back as it was. Legal order: open, wait and draw, close.
#ifndef WEIR_CLI_TOP_SCREEN_H
#define WEIR_CLI_TOP_SCREEN_H

#include <termios.h>

#include "base/fault.h"

typedef struct Screen {
  int signals;    // a signalfd
  bool has_keys;  // stdin is a terminal, whose settings are `saved`
  struct termios saved;
} Screen;

typedef enum ScreenEvent { SCREEN_TIMEOUT, SCREEN_REDRAW, SCREEN_UP, SCREEN_DOWN, SCREEN_QUIT } ScreenEvent;

bool screen_open(Screen *screen, Fault *fault);

// Waits for a key or a signal, at most until `deadline` on the steady clock.
ScreenEvent screen_wait(Screen *screen, int64_t deadline);

void screen_close(Screen *screen);

#endif
