#include "base/bytes.h"

#include <stdarg.h>
#include <stdio.h>

void buffer_print(Buffer *buffer, const char *format, ...) {
  size_t room = buffer->capacity - buffer->size;
  va_list arguments;
  va_start(arguments, format);
  int size = vsnprintf(buffer->data + buffer->size, room, format, arguments);
  va_end(arguments);
  if (size < 0 || (size_t)size >= room) {
    buffer->overflowed = true;
  } else {
    buffer->size += (size_t)size;
  }
}
