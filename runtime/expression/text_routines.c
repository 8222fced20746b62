// `..` and the functions of Lua's string library.
#include "expression/routine.h"
#include "row/text_cursor.h"

static bool join(Routine *routine, size_t row) {
  const char *start = scratch_end(routine);
  for (size_t i = 0; i < routine->operand_count; i++) {
    buffer_append(&routine->expression->scratch, operand_text(routine, i, row));
  }
  return output_made_text(routine, row, start);
}

// Flips the case of the 26 letters from `first` on.
static bool change_case(Routine *routine, size_t row, char first) {
  Bytes text = operand_text(routine, 0, row);
  Buffer *scratch = &routine->expression->scratch;
  if (text.size > scratch->capacity - scratch->size) return false;
  char *to = scratch_end(routine);
  for (size_t i = 0; i < text.size; i++)
    to[i] = (char)(text.data[i] ^ ((unsigned char)(text.data[i] - first) < 26) << 5);
  scratch->size += text.size;
  return output_made_text(routine, row, to);
}

static bool lower(Routine *routine, size_t row) { return change_case(routine, row, 'A'); }
static bool upper(Routine *routine, size_t row) { return change_case(routine, row, 'a'); }

// Lua's positions count from 1, or if negative from the end. `bytes_before` gives the offset of a range's start, which
// may be past the text, and `bytes_through` the offset just after its end.

static int64_t bytes_before(int64_t position, Bytes text) {
  return position > 0 ? position - 1 : position == 0 ? 0 : max_i64((int64_t)text.size + position, 0);
}

static int64_t bytes_through(int64_t position, Bytes text) {
  return position >= 0 ? min_i64(position, (int64_t)text.size) : max_i64((int64_t)text.size + 1 + position, 0);
}

static bool sub(Routine *routine, size_t row) {
  Bytes text = operand_text(routine, 0, row);
  int64_t start = bytes_before(routine->operands[1][row].integer, text);
  int64_t end = bytes_through(routine->operands[2][row].integer, text);
  if (start < end) routine->outputs[0].texts[row] = (Bytes){text.data + start, (size_t)(end - start)};
  return true;
}

// Searching ----------------------------------------------------------------------------------------------------------

// A search takes a text and the position to start from. Its outputs are 1 or 0 for whether it found anything, the whole
// match, and each capture.

// Where a search starts: NULL if its position is past the end of the text.
static const char *search_start(const Routine *routine, size_t row, Bytes text) {
  int64_t skipped = bytes_before(routine->operands[1][row].integer, text);
  return skipped <= (int64_t)text.size ? text.data + skipped : NULL;
}

// The third operand is the text to find.
static bool find_plain(Routine *routine, size_t row) {
  Bytes text = operand_text(routine, 0, row), wanted = operand_text(routine, 2, row);
  const char *at = search_start(routine, row, text);
  if (at) at = memmem(at, (size_t)(text.data + text.size - at), wanted.data, wanted.size);
  routine->outputs[0].slots[row].integer = at != NULL;
  if (at) routine->outputs[1].texts[row] = (Bytes){at, wanted.size};
  return true;
}

typedef struct PatternSettings {
  Pattern pattern;
  const Plan *replacement;  // a list of texts, and of the numbers of captures
} PatternSettings;

static void init_pattern(Routine *routine, Arena *arena, const Plan *options) {
  PatternSettings *settings = routine->settings = ARENA_NEW(arena, PatternSettings);
  pattern_init(&settings->pattern, arena, plan_get(options, "pattern"));
  settings->replacement = plan_get(options, "replacement");
}

static bool match(Routine *routine, size_t row) {
  const Pattern *pattern = &((const PatternSettings *)routine->settings)->pattern;
  Bytes text = operand_text(routine, 0, row);
  const char *from = search_start(routine, row, text);
  Search search;
  search_begin(&search, text);
  bool is_found = from && pattern_find(pattern, &search, from);
  routine->outputs[0].slots[row].integer = is_found;
  for (size_t i = 0; is_found && i <= pattern->capture_count; i++)
    routine->outputs[1 + i].texts[row] = search_capture(&search, i);
  return !search_is_spent(&search);
}

// Finds the match that `gsub` takes after the one that ended at `last_end`, which is NULL at first.
static bool find_next(const Pattern *pattern, Search *search, const char *last_end) {
  if (!last_end) return pattern_find(pattern, search, search->start);
  if (pattern->is_anchored || !pattern_find(pattern, search, last_end)) return false;
  // An empty match directly after another does not count.
  bool is_new = search->ends[0] != last_end;
  return is_new || (last_end < search->end && pattern_find(pattern, search, last_end + 1));
}

// The second result of `gsub`.
static bool count_matches(Routine *routine, size_t row) {
  const Pattern *pattern = &((const PatternSettings *)routine->settings)->pattern;
  Search search;
  search_begin(&search, operand_text(routine, 0, row));
  int64_t count = 0;
  for (const char *end = NULL; find_next(pattern, &search, end); count++) end = search.ends[0];
  routine->outputs[0].slots[row].integer = count;
  return !search_is_spent(&search);
}

// The first result of `gsub`.
static bool replace(Routine *routine, size_t row) {
  const PatternSettings *settings = routine->settings;
  Buffer *scratch = &routine->expression->scratch;
  const char *start = scratch_end(routine), *end = NULL;
  Search search;
  search_begin(&search, operand_text(routine, 0, row));
  while (!scratch->overflowed && find_next(&settings->pattern, &search, end)) {
    buffer_append(scratch, text_between(end ? end : search.start, search.starts[0]));
    for (size_t i = 0; i < settings->replacement->count; i++) {
      const Plan *part = &settings->replacement->items[i];
      buffer_append(scratch, part->kind == PLAN_TEXT ? part->text : search_capture(&search, (size_t)part->integer));
    }
    end = search.ends[0];
  }
  buffer_append(scratch, text_between(end ? end : search.start, search.end));
  return output_made_text(routine, row, start) && !search_is_spent(&search);
}

const RoutineKind text_routines[] = {
    {"join", join, .makes_text = true},
    {"lower", lower, .makes_text = true, .needs_c_locale = true},
    {"upper", upper, .makes_text = true, .needs_c_locale = true},
    {"sub", .body = sub},
    {"find_plain", .body = find_plain},
    {"match", match, init_pattern, .needs_c_locale = true},
    {"count_matches", count_matches, init_pattern, .needs_c_locale = true},
    {"replace", replace, init_pattern, .makes_text = true, .needs_c_locale = true},
    {0},
};
