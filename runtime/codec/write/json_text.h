// Values as JSON text.
#ifndef WEIR_CODEC_WRITE_JSON_TEXT_H
#define WEIR_CODEC_WRITE_JSON_TEXT_H

#include "codec/json.h"
#include "row/number_text.h"

enum { JSON_TEXT_GROWTH = 6 };  // a control character becomes \u00XX

// `json_put_string` and `json_put_scalar` assume that there is room, and return the end of what they wrote.

// A string in quotes. NULL if the text is not UTF-8.
char *json_put_string(char *to, Bytes text);

// Anything but text, in at most the size of a TimeText and two quotes. What JSON cannot hold is null.
char *json_put_scalar(char *to, const Value *value);

// Any valid msgpack value, given room for JSON_PACKED_GROWTH times its size. NULL if JSON cannot hold it.
char *json_put_packed(char *to, Bytes packed);

// The fault of a row whose field JSON cannot hold. Always false.
bool json_refuse_field(const Field *field, Fault *fault);

#endif
