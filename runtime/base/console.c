#include "base/console.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/utf8.h"

enum { LINE_BYTES = 1024, ESCAPED_BYTES = 4 };

static bool is_control(Bytes character) {
  const unsigned char *at = (const unsigned char *)character.data;
  return at[0] < 0x20 || at[0] == 0x7f || (character.size == 2 && at[0] == 0xc2 && at[1] < 0xa0);
}

void console_escape(Buffer *out, Bytes text) {
  for (size_t at = 0; at < text.size;) {
    Bytes character = {text.data + at, utf8_first_size((Bytes){text.data + at, text.size - at})};
    if (character.size == 0 || is_control(character)) {
      buffer_print(out, "\\x%02x", (unsigned char)text.data[at++]);
    } else {
      buffer_append(out, character);
      at += character.size;
    }
  }
}

void console_say(const Console *console, const char *format, ...) {
  char raw[LINE_BYTES], safe[LINE_BYTES * ESCAPED_BYTES];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(raw, sizeof raw, format, arguments);
  va_end(arguments);
  Buffer line = {.data = safe, .capacity = sizeof safe - 1};
  console_escape(&line, bytes_of(raw));
  safe[line.size] = '\0';
  if (console->write) {
    console->write(console->context, safe);
  } else {
    fprintf(stderr, "weir: %s\n", safe);
  }
}

SizeText size_text(uint64_t bytes) {
  static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  size_t unit = 0;
  double amount = (double)bytes;
  for (; amount >= 1024; unit++) amount /= 1024;
  SizeText size;
  snprintf(size.text, sizeof size.text, "%.*f %s", unit ? 1 : 0, amount, units[unit]);
  return size;
}
