// Finds where a JSON record ends without parsing it, and where to resume after a record that has no proper end. Both
// searches can be resumed when more of a file has been read.
#ifndef WEIR_CODEC_READ_JSON_EXTENT_H
#define WEIR_CODEC_READ_JSON_EXTENT_H

#include "base/archive.h"
#include "row/text_cursor.h"

typedef enum Extent {
  EXTENT_OPEN,    // the record continues past the text
  EXTENT_CLOSED,  // its brackets balance
  EXTENT_BROKEN,  // stopped at a line break that valid JSON cannot have there
  EXTENT_DEEP,    // stopped at a line end while nested too deep, which bounds the search in a run of unclosed lines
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

// A search for the next line that starts a record and is indented no more than the broken record was.
typedef struct RecordSearch {
  uint64_t most_indent;
  uint64_t indent;  // of the line being searched; past `most_indent` once that line is ruled out
  bool takes_any_line;
} RecordSearch;

bool json_find_record(RecordSearch *search, Cursor *text);

void json_searches_persist(ExtentSearch *extent, RecordSearch *record, Archive *archive);

#endif
