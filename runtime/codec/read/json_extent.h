// Finds where a JSON record ends, before it is parsed, and where to read on after one that has no proper end.
// Both searches can be taken up again with more of a file.
#ifndef WEIR_CODEC_READ_JSON_EXTENT_H
#define WEIR_CODEC_READ_JSON_EXTENT_H

#include "base/archive.h"
#include "row/text_cursor.h"

typedef enum Extent {
  EXTENT_OPEN,    // it goes on past the text
  EXTENT_CLOSED,  // its brackets balance
  EXTENT_BROKEN,  // at a line end that no sound record has there
  EXTENT_DEEP,    // at a line end past the depth limit, which keeps the search short for a run of unclosed lines
} Extent;

// All zeros at the start of a value.
typedef struct ExtentSearch {
  uint64_t depth;
  bool is_in_string, is_escaped;
  bool is_after_value;  // rather than after a comma, colon or opening bracket
  bool is_on_new_line;
} ExtentSearch;

// Moves `text` as far as it has searched. A scalar ends at the first comma, bracket or line end after it.
Extent json_find_end(ExtentSearch *search, Cursor *text, size_t depth_limit);

// A search for the next line that starts a record no further in than a broken one did.
typedef struct RecordSearch {
  uint64_t most_indent;
  uint64_t indent;  // of the line being searched; past `most_indent` once that line is ruled out
  bool takes_any_line;
} RecordSearch;

bool json_find_record(RecordSearch *search, Cursor *text);

void json_searches_persist(ExtentSearch *extent, RecordSearch *record, Archive *archive);

#endif
