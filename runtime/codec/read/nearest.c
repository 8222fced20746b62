#include "codec/read/nearest.h"

#include "row/text_cursor.h"

enum { LONGEST_NAME = 64, SHORTEST_PREFIX = 3 };

// The Levenshtein distance, ignoring letter case.
static size_t edits_between(Bytes a, Bytes b) {
  size_t row[LONGEST_NAME + 1];
  for (size_t j = 0; j <= b.size; j++) row[j] = j;
  for (size_t i = 0; i < a.size; i++) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size; j++) {
      size_t changed = diagonal + (lower_case(a.data[i]) != lower_case(b.data[j]));
      diagonal = row[j + 1];
      row[j + 1] = min_size(changed, min_size(row[j], row[j + 1]) + 1);
    }
  }
  return row[b.size];
}

Nearest nearest_to(Bytes wanted) { return (Nearest){.wanted = wanted, .edits = wanted.size / 2 + 1}; }

void nearest_offer(Nearest *nearest, Bytes name) {
  Bytes wanted = nearest->wanted, trimmed = text_trim(name);
  if (trimmed.size > LONGEST_NAME || wanted.size > LONGEST_NAME) return;
  size_t edits = edits_between(wanted, trimmed), common = min_size(wanted.size, trimmed.size);
  if (common >= SHORTEST_PREFIX && text_is_like((Bytes){wanted.data, common}, (Bytes){trimmed.data, common})) {
    edits = min_size(edits, 1);
  }
  if (edits < nearest->edits) *nearest = (Nearest){wanted, name, edits};
}
