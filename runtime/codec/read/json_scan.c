#include "codec/read/json_scan.h"

#include "codec/read/json_masks.h"
#include "codec/read/json_scalar.h"

enum { DEEPEST = 62 };

struct JsonScanner {
  JsonProbes probes;
  void (*scan)(const JsonScanner *scanner, Batch *batch, Cursor records, size_t most, uint64_t line);
};

// Backslashes and other unusual bytes ---------------------------------------------------------------------------------

// State that is carried from one block to the next.
typedef struct Unusual {
  uint64_t is_escaping;    // the block ended with a backslash that escapes the next byte
  uint64_t has_escape;     // the string that is open at the block's end has had an escape
  uint64_t has_non_ascii;  // the record has had a non-ASCII byte
} Unusual;

// Takes the escaped quotes out of `quotes`. Returns a mask of the bytes at which the scan must stop: a control
// character, an escape outside a string, or the end of a key that contains an escape.
__attribute__((noinline)) static uint64_t resolve(Unusual *self, const char *block, uint64_t unusual, uint64_t *quotes,
                                                  uint64_t was_in_string) {
  uint64_t escaped = self->is_escaping, stops = 0, sum = 0;
  self->is_escaping = 0;
  for (; unusual && !stops; unusual &= unusual - 1) {
    unsigned at = (unsigned)__builtin_ctzll(unusual);
    if (block[at] == '\\' && !(escaped >> at & 1)) {
      escaped |= UINT64_C(2) << at;
      self->is_escaping = at == 63;
    }
    self->has_non_ascii |= (uint8_t)block[at] >> 7;
    stops = (uint64_t)((uint8_t)block[at] < ' ') << at;
  }
  *quotes &= ~escaped;
  uint64_t in_string = running_parity(*quotes) ^ was_in_string;
  // Adding a bit to a run of ones carries it to the end of the run, which is the string's closing quote.
  self->has_escape = __builtin_add_overflow(in_string, (escaped & in_string) | self->has_escape, &sum);
  for (uint64_t ends = sum & *quotes & ~in_string; ends; ends &= ends - 1) {
    unsigned at = (unsigned)__builtin_ctzll(ends);
    if (block[at + 1] == ':' || block[at + 1] == ' ') stops |= UINT64_C(1) << at;
  }
  return stops | (escaped & ~in_string);
}

// Following the paths ------------------------------------------------------------------------------------------------

// Open brackets are kept in bit stacks: one bit for each bracket, the innermost lowest, set for a map. A sentinel 1 bit
// lies above the outermost.
typedef struct Walk {
  const char **found;
  const char *end;
  const PathNode *node;             // of the innermost open list or map that some path goes into
  const PathNode *entering;         // of the list or map that is about to open, or NULL
  uint64_t entered;                 // the bit stack of the open brackets that some path goes into
  uint64_t too_deep;                // the `skipped` bit stack nests too deep if it reaches this value
  uint32_t positions[DEEPEST + 1];  // by a node's depth: the items seen so far in that list
} Walk;

ALWAYS_INLINE const char *after_spaces(const char *at, const char *end) {
  while (__builtin_expect(*at == ' ', 0) && at < end) at++;
  return at;
}

ALWAYS_INLINE void note_value(Walk *walk, const PathNode *child, const char *at) {
  if (child->child) {
    path_note(child, at, walk->found);
    if ((*at | ' ') == '{') walk->entering = child;
  }
  walk->found[child->slot] = at;
}

// Looks up the string that starts at `start` among the keys of a node.
ALWAYS_INLINE const PathNode *child_at(const PathNode *node, const char *start, const char *limit) {
  const char *end = start;
  uint64_t quotes = 0;
  while (!(quotes = mask_of_16(load_16(end) == '"'))) {
    end += sizeof(Bytes16);
    if (end > limit) return NULL;
  }
  Bytes key = text_between(start, end + __builtin_ctzll(quotes));
  return path_child_by_print(node, key, key_print_padded(key));
}

// `quote` opens a string in a map, which may be a key or a value. False if the string matches a path's key but is
// punctuated as neither.
ALWAYS_INLINE bool take_string(Walk *walk, const char *quote) {
  const PathNode *child = walk->node->by_first_byte[(uint8_t)quote[1]];
  if (!child) return true;
  if (__builtin_expect(child->quoted_bits, 1)) {
    if (child->quoted_bits & ~mask_of_16(load_16(quote + 1) == load_16(child->quoted_key))) return true;
  } else if (!(child = child_at(walk->node, quote + 1, walk->end))) {
    return true;
  }
  const char *before = quote - 1, *colon = quote + child->key.size + 2;
  if (__builtin_expect(*colon != ':' || (*before != ',' && *before != '{'), 0)) {
    colon = after_spaces(colon, walk->end);
    while (*before == ' ') before--;
    if (*colon != ':' || (*before != ',' && *before != '{')) return *before == ':' && *colon != ':';
  }
  note_value(walk, child, after_spaces(colon + 1, walk->end));
  return true;
}

// `before` is the bracket or comma before an item of a list.
__attribute__((noinline)) static void take_item(Walk *walk, const char *before) {
  const PathNode *child = path_child_by_position(walk->node, ++walk->positions[walk->node->depth]);
  const char *at = after_spaces(before + 1, walk->end);
  if (child && *at != ']') note_value(walk, child, at);
}

// Enters the list or map that opens at `bracket`. False if it nests too deep.
ALWAYS_INLINE bool enter(Walk *walk, const char *bracket) {
  walk->node = walk->entering;
  walk->entering = NULL;
  walk->entered = walk->entered << 1 | (*bracket == '{');
  walk->too_deep >>= 1;
  if (*bracket == '[' && walk->too_deep > 1) {
    walk->positions[walk->node->depth] = 0;
    take_item(walk, bracket);
  }
  return walk->too_deep > 1;
}

// Leaves the innermost list or map. False if `bracket` is of the wrong kind, or directly follows a comma.
ALWAYS_INLINE bool leave(Walk *walk, const char *bracket) {
  bool is_right = (walk->entered & 1) == (*bracket == '}') && bracket[-1] != ',';
  walk->node = walk->node->parent;
  walk->entered >>= 1;
  walk->too_deep <<= 1;
  return is_right;
}

typedef struct Instructions {
  JsonMasks (*masks)(const char *block, const JsonProbes *probes);
  uint64_t (*running_parity)(uint64_t bits);
} Instructions;

// The marks in one block, outside strings and before anything that ends the scan.
typedef struct Marks {
  uint64_t brackets, opening_quotes, outside;
} Marks;

// The marks that matter directly inside the entered list or map.
ALWAYS_INLINE uint64_t entered_marks(const Walk *walk, const Marks *marks, const char *block) {
  return marks->brackets |
         (__builtin_expect(walk->entered & 1, 1) ? marks->opening_quotes : json_commas(block) & marks->outside);
}

typedef enum Outcome { GOES_ON, HAS_CLOSED, IS_BAD } Outcome;

// `skipped` is the stack of the open brackets that no path goes into. `last` gets the record's closing bracket.
ALWAYS_INLINE Outcome follow(Walk *walk, uint64_t *skipped, const Marks *marks, const char *block, const char **last) {
  uint64_t left = *skipped > 1 ? marks->brackets : entered_marks(walk, marks, block);
  while (left) {
    unsigned offset = (unsigned)__builtin_ctzll(left);
    const char *at = block + offset;
    unsigned c = (uint8_t)*at, is_map = c >> 5 & 1;
    left &= left - 1;
    if (c == '"') {
      if (!take_string(walk, at)) return IS_BAD;
      continue;
    }
    if (*skipped > 1) {
      if ((c | ' ') == '}' ? (*skipped & 1) != is_map : *skipped * 2 >= walk->too_deep) return IS_BAD;
      *skipped = (c | ' ') == '}' ? *skipped >> 1 : *skipped << 1 | is_map;
      if (*skipped > 1) continue;
    } else if (c == ',') {
      take_item(walk, at);
      continue;
    } else if ((c | ' ') == '}') {
      if (!leave(walk, at)) return IS_BAD;
      if (!walk->node) return *last = at, HAS_CLOSED;
    } else if (walk->entering) {
      if (!enter(walk, at)) return IS_BAD;
    } else {
      if (walk->too_deep <= 2) return IS_BAD;
      *skipped = 2 | is_map;
      left &= marks->brackets;
      continue;
    }
    left = entered_marks(walk, marks, block) & ~UINT64_C(1) << offset;
  }
  return GOES_ON;
}

// Returns the end of the record, or NULL.
ALWAYS_INLINE const char *scan_record(const JsonScanner *scanner, Walk *walk, const PathNode *root, uint64_t too_deep,
                                      const char *start, Instructions with) {
  Unusual unusual = {0};
  uint64_t was_in_string = 0, skipped = 1, first = 1, is_resolving = 0;
  walk->node = root;
  walk->entered = 2 | (*start == '{');
  walk->too_deep = too_deep;
  if (__builtin_expect(*start == '[', 0)) walk->positions[0] = 0, take_item(walk, start);
  for (const char *block = start, *last = NULL; block < walk->end; block += 64, first = 0) {
    JsonMasks masks = with.masks(block, &scanner->probes);
    // A newline as the first unusual byte just ends the scan, and does not need the slow `resolve`.
    uint64_t stops = masks.unusual;
    if (__builtin_expect(is_resolving || (stops && block[__builtin_ctzll(stops)] != '\n'), 0)) {
      uint64_t quotes = masks.quotes;
      stops = resolve(&unusual, block, masks.unusual, &quotes, was_in_string);
      masks.quotes = quotes;
      is_resolving = unusual.is_escaping | unusual.has_escape;
    }
    if (walk->end - block < 64) stops |= UINT64_C(1) << (walk->end - block);
    uint64_t in_string = with.running_parity(masks.quotes) ^ was_in_string, good = (stops - 1) & ~stops & ~first;
    Marks marks = {masks.brackets & ~in_string & good, masks.quotes & in_string & good & ~(~masks.key_starts >> 1),
                   ~in_string & good};
    was_in_string = (uint64_t)((int64_t)in_string >> 63);
    Outcome outcome = follow(walk, &skipped, &marks, block, &last);
    if (outcome == HAS_CLOSED)
      return !unusual.has_non_ascii || cxx_is_utf8(start, (size_t)(last - start)) ? last + 1 : NULL;
    if (outcome == IS_BAD || stops) break;
  }
  return NULL;
}

// A top-level list may be a list of records, which is left to the parser.
static inline bool is_surely_a_record(const Paths *paths, Cursor text) {
  if (*text.at == '{' || !cursor_take(&text, '[')) return *text.at == '{';
  while (cursor_take(&text, ' ')) continue;
  char first = cursor_peek(&text);
  return first != ']' && paths_list_is_record(paths, first != '{' && first != '[');
}

ALWAYS_INLINE void scan(const JsonScanner *scanner, Batch *batch, Cursor rest, size_t most, uint64_t line,
                        Instructions with) {
  const Paths *paths = batch->paths;
  Walk walk;
  walk.entering = NULL;
  uint64_t too_deep = UINT64_C(1) << min_size(batch->depth_limit, DEEPEST);
  walk.found = batch->found;
  for (; batch->count < most && rest.at < rest.end && is_surely_a_record(paths, rest);
       walk.found += paths->slot_count) {
    walk.end = rest.at + min_size(cursor_left(&rest), batch->record_limit);
    walk.found[0] = rest.at;
    rest.at = scan_record(scanner, &walk, &paths->root, too_deep, rest.at, with);
    if (!rest.at) return;
    batch->ends[batch->count] = rest.at;
    batch->lines[batch->count++] = line;
    json_skip_between(&rest, &line);
  }
}

static void scan_portably(const JsonScanner *scanner, Batch *batch, Cursor records, size_t most, uint64_t line) {
  scan(scanner, batch, records, most, line, (Instructions){json_masks, running_parity});
}

#ifdef __x86_64__
WITH_AVX2 __attribute__((flatten)) static void scan_with_avx2(const JsonScanner *scanner, Batch *batch, Cursor records,
                                                              size_t most, uint64_t line) {
  scan(scanner, batch, records, most, line, (Instructions){json_masks_avx2, running_parity_avx2});
}
#endif

static void add_keys(JsonProbes *probes, const PathNode *node) {
  for (const PathNode *child = node->child; child; child = child->sibling) {
    if (child->key.data) json_probes_add_key(probes, child->key.size ? *child->key.data : '"');
    add_keys(probes, child);
  }
}

JsonScanner *json_scanner_create(const Paths *paths, bool is_portable, Arena *arena) {
  JsonScanner *scanner = ARENA_NEW(arena, JsonScanner);
  json_probes_init(&scanner->probes);
  add_keys(&scanner->probes, &paths->root);
  scanner->scan = scan_portably;
#ifdef __x86_64__
  if (!is_portable && has_avx2()) scanner->scan = scan_with_avx2;
#endif
  return scanner;
}

void json_scan(const JsonScanner *scanner, Batch *batch, Cursor records, size_t most, uint64_t line) {
  scanner->scan(scanner, batch, records, most, line);
}
