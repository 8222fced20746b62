#include "codec/read/json_extent.h"

static bool is_opener(char c) { return c == '{' || c == '['; }

// Stops on the closing quote or a line end.
static void pass_string(ExtentSearch *search, Cursor *text) {
  const char *at = text->at;
  bool is_escaped = search->is_escaped;
  for (; at < text->end && *at != '\n' && (is_escaped || *at != '"'); at++) is_escaped = !is_escaped && *at == '\\';
  search->is_escaped = is_escaped;
  text->at = at;
}

static inline Extent take_character(ExtentSearch *search, char c, size_t depth_limit) {
  bool is_closer = c == '}' || c == ']';
  if (search->depth == 0 && search->is_after_value && (c == ',' || c == '\n' || is_closer)) return EXTENT_CLOSED;
  if (c == '\n' && search->depth > depth_limit) return EXTENT_DEEP;
  search->is_on_new_line |= c == '\n';
  if (is_space(c)) return EXTENT_OPEN;
  if (is_opener(c) && search->is_on_new_line && search->is_after_value) return EXTENT_BROKEN;
  search->is_on_new_line = false;
  search->is_after_value = !is_opener(c) && c != ',' && c != ':';
  search->is_in_string = c == '"';
  search->depth += is_opener(c);
  search->depth -= is_closer && search->depth;
  return EXTENT_OPEN;
}

Extent json_find_end(ExtentSearch *search, Cursor *text, size_t depth_limit) {
  ExtentSearch state = *search;
  Cursor rest = *text;
  Extent extent = EXTENT_OPEN;
  while (extent == EXTENT_OPEN && rest.at < rest.end) {
    if (state.is_in_string) {
      pass_string(&state, &rest);
      state.is_in_string = !cursor_take(&rest, '"');
      if (state.is_in_string && rest.at < rest.end) extent = EXTENT_BROKEN;
      continue;
    }
    char c = *rest.at;
    extent = take_character(&state, c, depth_limit);
    if (extent != EXTENT_OPEN) break;
    rest.at++;
    if ((c == '}' || c == ']') && state.depth == 0) extent = EXTENT_CLOSED;
  }
  *search = state;
  *text = rest;
  return extent;
}

bool json_find_record(RecordSearch *search, Cursor *text) {
  for (; text->at < text->end; text->at++) {
    char c = *text->at;
    if (c == '\n' && search->takes_any_line) return true;
    if (is_opener(c) && search->indent <= search->most_indent) return true;
    bool is_indent = (c == ' ' || c == '\t') && search->indent <= search->most_indent;
    search->indent = c == '\n' ? 0 : is_indent ? search->indent + 1 : UINT64_MAX;
  }
  return false;
}

void json_searches_persist(ExtentSearch *extent, RecordSearch *record, Archive *archive) {
  archive_u64(archive, &extent->depth);
  archive_bool(archive, &extent->is_in_string);
  archive_bool(archive, &extent->is_escaped);
  archive_bool(archive, &extent->is_after_value);
  archive_bool(archive, &extent->is_on_new_line);
  archive_u64(archive, &record->most_indent);
  archive_u64(archive, &record->indent);
  archive_bool(archive, &record->takes_any_line);
}
