// Finds the paths in a JSON record without parsing it, 64 bytes at a time.
//
// It checks how the record is delimited: that its strings end, that its brackets match, that each value follows one
// comma, colon or opening bracket, and that it is UTF-8. It does not look inside numbers, words or escapes.
#ifndef WEIR_CODEC_READ_JSON_SCAN_H
#define WEIR_CODEC_READ_JSON_SCAN_H

#include "codec/read/paths.h"

// Returns the end of the list or map that starts at the cursor, and fills in `found`, which must be all NULL before.
// It reads up to 64 bytes past the cursor's end.
//
// NULL leaves the record to the parser: it is badly delimited, is cut off, has a tab or line end, has an escape in a
// key or a space before a colon, or nests deeper than `depth_limit` or 63. That depends on the record's bytes alone.
typedef const char *JsonScan(const Paths *paths, Cursor text, size_t depth_limit, const char **found);

// With the vector instructions that every processor of this kind has, if any.
JsonScan json_scan_portably;

// With the widest that this processor has. The results are the same.
JsonScan *json_scan_best(void);

#endif
