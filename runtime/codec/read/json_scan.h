// Finds the paths in JSON records without parsing them, 64 bytes at a time.
//
// It checks how a record is delimited: that its strings end, that its brackets match, and that it is UTF-8. A key that
// a path names must stand between a comma or opening bracket and a colon. Nothing else is checked, so the reader of a
// value checks it, and what follows it.
#ifndef WEIR_CODEC_READ_JSON_SCAN_H
#define WEIR_CODEC_READ_JSON_SCAN_H

#include "codec/read/batch.h"

// Adds up to `most` records, which follow each other with space or commas between, to the empty batch. The first is on
// that line. It reads up to 64 bytes past the cursor's end.
//
// It stops at a record that it leaves to the parser: one that is badly delimited or cut off, could be a list of
// records, has a tab or line end, has an escape in a key, or nests deeper than the limit or than 62. That depends on
// the record's own bytes alone.
typedef void JsonScan(Batch *batch, Cursor records, size_t most, uint64_t line);

// With the vector instructions that every processor of this kind has, if any.
JsonScan json_scan_portably;

// With the widest that this processor has. The results are the same.
JsonScan *json_scan_best(void);

#endif
