// Values as JSON text.
#ifndef WEIR_CODEC_WRITE_JSON_TEXT_H
#define WEIR_CODEC_WRITE_JSON_TEXT_H

#include "row/number_text.h"

enum { JSON_TEXT_GROWTH = 6 };  // a control character becomes \u00XX

// Both trust that there is room, and return the end.

// A string in quotes. NULL if the text is not UTF-8.
char *json_put_string(char *to, Bytes text);

// Anything but text, in at most the size of a TimeText and two quotes. What JSON cannot hold is null.
char *json_put_scalar(char *to, const Value *value);

// Appends one sound msgpack value as JSON. Bytes that are not UTF-8 are replaced, and make the result false.
bool json_write_packed(Buffer *out, Cursor *packed);

#endif
