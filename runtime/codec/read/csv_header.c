#include "codec/read/csv_header.h"

#include "base/cxx.h"
#include "codec/read/nearest.h"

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

// Returns how many cells could be the place's column. `column` gets the first.
static size_t find_place(const Place *place, const CsvCells *cells, size_t *column) {
  const PathNode *node = place->node;
  *column = NO_COLUMN;
  if (!node->parent) return 0;
  if (node->position && !node->parent->parent) {
    if (node->position <= (int64_t)min_size(cells->count, MAX_CELLS)) *column = (size_t)node->position - 1;
    return *column != NO_COLUMN;
  }
  size_t count = find_column(cells, bytes_of(place->text), bytes_equal, column);
  return count ? count : find_column(cells, bytes_of(place->text), names_are_alike, column);
}

static void match_place(const Place *place, const CsvCells *cells, HeaderMatch *match) {
  if (!place->node->parent) return;
  size_t column = 0, count = find_place(place, cells, &column);
  bool is_needed = !place->binding || (!place->binding->field.optional && !place->binding->topic_part);
  match->wanted++;
  match->found += count > 0;
  match->found_by_name += count > 0 && !place->node->position;
  if (count > 1 && !match->repeated) match->repeated = place;
  if (count == 0 && is_needed && !match->lacking) match->lacking = place;
}

HeaderMatch csv_header_match(const Reader *reader, const CsvCells *cells) {
  HeaderMatch match = {0};
  for (const Selection *own = reader->selections; own < reader->selections + reader->selection_count; own++) {
    for (size_t i = 0; i < own->place_count; i++) match_place(&own->places[i], cells, &match);
  }
  return match;
}

static size_t letter_of(Bytes name) { return (size_t)folded(*name.data) % NAME_LETTERS; }

void name_filter_init(NameFilter *filter, const Reader *reader) {
  for (const Selection *own = reader->selections; own < reader->selections + reader->selection_count; own++) {
    for (const Place *place = own->places; place < own->places + own->place_count; place++) {
      Bytes name = text_trim(bytes_of(place->text));
      if (name.size) filter->sizes[letter_of(name)] |= UINT32_C(1) << name.size % 32;
    }
  }
}

bool name_filter_passes(const NameFilter *filter, const CsvCells *cells) {
  for (const Bytes *cell = cells->items, *end = cell + min_size(cells->count, MAX_CELLS); cell < end; cell++) {
    if (cell->size && filter->sizes[letter_of(*cell)] >> cell->size % 32 & 1) return true;
  }
  return false;
}

void csv_header_adopt(Reader *reader, const CsvCells *cells) {
  for (Selection *own = reader->selections; own < reader->selections + reader->selection_count; own++) {
    for (size_t i = 0; i < own->place_count; i++) find_place(&own->places[i], cells, &own->places[i].column);
  }
}

static bool has_cell(Bytes line, char delimiter, Bytes cell) {
  const char edges[] = {delimiter, '"', ' ', '\0'}, *end = line.data + line.size;
  for (const char *at = line.data; (at = memmem(at, (size_t)(end - at), cell.data, cell.size)); at++) {
    if ((at == line.data || strchr(edges, at[-1])) && (at + cell.size == end || strchr(edges, at[cell.size])))
      return true;
  }
  return false;
}

size_t csv_header_shared(Bytes header, char delimiter, const CsvCells *cells) {
  size_t shared = 0;
  for (size_t i = 0; i < min_size(cells->count, MAX_CELLS); i++)
    shared += cells->items[i].size && has_cell(header, delimiter, cells->items[i]);
  return shared;
}

bool csv_header_starts_alike(const Reader *reader, const CsvCells *cells) {
  const Selection *own = reader->selections;
  for (const Place *place = own->places; place < own->places + own->field_place_count; place++) {
    if (place->column == 0)
      return !type_has_bytes(place->binding->field.type) && bytes_equal(cells->items[0], bytes_of(place->text));
  }
  return false;
}

static Bytes near_name(const Place *place, const CsvCells *cells) {
  Nearest nearest = nearest_to(bytes_of(place->text));
  for (size_t i = 0; i < min_size(cells->count, MAX_CELLS); i++) nearest_offer(&nearest, cells->items[i]);
  return nearest.name;
}

void csv_header_explain(HeaderMatch match, const CsvCells *cells, Fault *fault) {
  Bytes line = cells->record, near = match.lacking ? near_name(match.lacking, cells) : (Bytes){0};
  if (header_match_is_whole(match)) {
    fault_set(fault, REASON_MALFORMED, "the header has `%s` twice; `path = { N }` picks column N",
              match.repeated->text);
  } else if (!match.lacking) {
    fault_set(fault, REASON_MISSING, "no header names any of the fields; a file without one needs `columns`");
  } else if (!cxx_is_utf8(line.data, line.size)) {
    fault_set(fault, REASON_MISSING, "the header has no `%s`, and is not UTF-8; " ENCODING_ADVICE, match.lacking->text);
  } else if (near.data) {
    fault_set(fault, REASON_MISSING, "the header has no `%s`, but has `%.*s`: is that the `path`?", match.lacking->text,
              EXCERPT(near));
  } else {
    fault_set(fault, REASON_MISSING, "the header has no `%s`: it is \"%.*s\"%s", match.lacking->text,
              (int)min_size(line.size, 200), line.data, match.found ? "" : "; a file without one needs `columns`");
  }
}
