// Lines for the person who runs the pipeline. They go to stderr unless a host takes them.
#ifndef WEIR_BASE_CONSOLE_H
#define WEIR_BASE_CONSOLE_H

#include "base/bytes.h"

typedef struct Console {
  void (*write)(void *context, const char *line);  // NULL for stderr
  void *context;
} Console;

// Prints one line. The line may contain users' text, so it is passed through `console_escape`.
void console_say(const Console *console, const char *format, ...) PRINTF_LIKE(2, 3);

// Appends `text` with control characters and broken UTF-8 as \xNN, so that it cannot send escape sequences to a
// terminal.
void console_escape(Buffer *out, Bytes text);

// A count of bytes as people read it, such as "1.5 MiB".
typedef struct SizeText {
  char text[24];
} SizeText;
SizeText size_text(uint64_t bytes);

#endif
