#include "codec/read/csv_header.h"

#include "base/cxx.h"
#include "codec/read/nearest.h"
#include "codec/read/reader.h"

static int folded(char c) { return c == ' ' || c == '-' ? '_' : lower_case(c); }

static bool names_are_alike(Bytes a, Bytes b) {
  a = text_trim(a);
  b = text_trim(b);
  size_t same = 0;
  while (same < min_size(a.size, b.size) && folded(a.data[same]) == folded(b.data[same])) same++;
  return same == a.size && same == b.size;
}

// Returns how many cells match.
static size_t find_column(const CsvCells *cells, Bytes name, bool (*matches)(Bytes, Bytes), size_t *column) {
  size_t count = 0;
  for (size_t i = 0; i < min_size(cells->count, MAX_CELLS); i++) {
    if (matches(cells->items[i], name) && count++ == 0) *column = i;
  }
  return count;
}

HeaderMatch csv_header_match(CsvHeader *header, const Paths *paths, const CsvCells *cells) {
  HeaderMatch match = {0};
  header->width = cells->count;
  for (size_t i = 0; i < paths->count; i++) {
    const Binding *binding = &paths->bindings[i];
    size_t *column = &header->columns[i], count = 0;
    *column = NO_COLUMN;
    if (!binding->node) continue;
    if (binding->node->position && binding->node->parent == &paths->root) {
      count = binding->node->position <= (int64_t)min_size(cells->count, MAX_CELLS);
      if (count) *column = (size_t)binding->node->position - 1;
    } else {
      count = find_column(cells, bytes_of(binding->path), bytes_equal, column);
      if (count == 0) count = find_column(cells, bytes_of(binding->path), names_are_alike, column);
    }
    match.found += count > 0;
    if (count > 1 && !match.repeated) match.repeated = binding;
    if (count == 0 && !binding->field.optional && !match.lacking) match.lacking = binding;
  }
  return match;
}

static Bytes near_name(const Binding *binding, const CsvCells *cells) {
  Nearest nearest = nearest_to(bytes_of(binding->path));
  for (size_t i = 0; i < min_size(cells->count, MAX_CELLS); i++) nearest_offer(&nearest, cells->items[i]);
  return nearest.name;
}

void csv_header_explain(HeaderMatch match, const CsvCells *cells, Fault *fault) {
  Bytes line = cells->record, near = match.lacking ? near_name(match.lacking, cells) : (Bytes){0};
  if (header_match_is_whole(match)) {
    fault_set(fault, REASON_MALFORMED, "the header has `%s` twice; `path = { N }` picks column N",
              match.repeated->path);
  } else if (!match.lacking) {
    fault_set(fault, REASON_MISSING, "no header names any of the fields; a file without one needs `columns`");
  } else if (!cxx_is_utf8(line.data, line.size)) {
    fault_set(fault, REASON_MISSING, "the header has no `%s`, and is not UTF-8; " ENCODING_ADVICE, match.lacking->path);
  } else if (near.data) {
    fault_set(fault, REASON_MISSING, "the header has no `%s`, but has `%.*s`: is that the `path`?", match.lacking->path,
              EXCERPT(near));
  } else {
    fault_set(fault, REASON_MISSING, "the header has no `%s`: it is \"%.*s\"%s", match.lacking->path,
              (int)min_size(line.size, 200), line.data, match.found ? "" : "; a file without one needs `columns`");
  }
}
