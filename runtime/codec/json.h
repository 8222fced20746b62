// JSON text to msgpack and back. A value that goes both ways keeps its key order, its nulls, its empty lists and maps,
// and the difference between 1 and 1.0.
#ifndef WEIR_CODEC_JSON_H
#define WEIR_CODEC_JSON_H

#include "base/fault.h"
#include "row/text_cursor.h"

// Reading ------------------------------------------------------------------------------------------------------------

typedef enum JsonStatus {
  JSON_OK,
  JSON_CUT_SHORT,
  JSON_BAD_SYNTAX,
  JSON_BAD_ATOM,
  JSON_BAD_STRING,
  JSON_BAD_UTF8,
  JSON_TOO_DEEP,
  JSON_NO_ROOM,
} JsonStatus;

// A size that always holds the msgpack of `json_bytes` of JSON. The worst case is "0.1,", which grows from 4 bytes to
// 9.
static inline uint64_t json_packed_max_bytes(uint64_t json_bytes) { return json_bytes * 9 / 4 + 16; }

// Appends the value at the cursor to `out`, as the shortest msgpack but for floats, which have 64 bits. Moves the
// cursor past the value, or to where it went wrong. It reads nothing past the cursor's end.
JsonStatus json_parse(Cursor *text, Buffer *out, size_t depth_limit);

// Says what is wrong at the cursor, as a `malformed` fault, or a `range` fault for JSON_NO_ROOM. Always false.
bool json_explain(JsonStatus status, Cursor text, size_t depth_limit, Fault *fault);

// `json_parse`, then `json_explain` if it fails, for text that holds one value and nothing else.
bool json_to_packed(Bytes json, Buffer *out, size_t depth_limit, Fault *fault);

// Writing ------------------------------------------------------------------------------------------------------------

// The most bytes of JSON for a byte of msgpack: the map entry `"false":false,` has 14 for 2.
enum { JSON_PACKED_GROWTH = 7 };

// Appends one sound msgpack value as JSON, and moves past it. If it does not fit, `out` is marked as overflowed.
// False if JSON cannot hold all of it: bytes that are not UTF-8 are then replaced, and an extension is null.
bool json_write_packed(Buffer *out, Cursor *packed);

#endif
