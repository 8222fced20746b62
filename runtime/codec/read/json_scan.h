// Finds the paths in JSON records without parsing them, 64 bytes at a time.
//
// It checks how a record is delimited: that its strings end, that its brackets match, and that it is UTF-8. A key that
// a path names must stand between a comma or opening bracket and a colon. Nothing else is checked, so the code that
// reads a value must check that value and the delimiter after it.
#ifndef WEIR_CODEC_READ_JSON_SCAN_H
#define WEIR_CODEC_READ_JSON_SCAN_H

#include "codec/read/batch.h"

typedef struct JsonScanner JsonScanner;

// The scanner uses the widest vector instructions that this processor has or, if `is_portable`, only the baseline
// instructions of its architecture. The results are the same.
JsonScanner *json_scanner_create(const Paths *paths, bool is_portable, Arena *arena);

// Adds up to `most` records, which follow each other with space or commas between, to the empty batch. `line` is the
// first record's line number. It reads up to 64 bytes past the cursor's end.
//
// It stops at a record that it leaves to the parser: one that is badly delimited or cut off, could be a list of
// records, has a tab or line end, has an escape in a key, or nests deeper than the limit or than 62. That depends on
// the record's own bytes alone.
void json_scan(const JsonScanner *scanner, Batch *batch, Cursor records, size_t most, uint64_t line);

#endif
