#include "codec/read/json_scan.h"

#include "base/cxx.h"
#include "codec/read/json_masks.h"

enum { DEEPEST = 63 };

// Delimiting: from a block's bytes to the marks outside its strings ---------------------------------------------------

// What the next block needs to know of the last.
typedef struct Carry {
  uint64_t in_string;  // all ones, or zero
  uint64_t expects_value;
  uint64_t atoms, openers, opening_quotes, closing_quotes;
  uint64_t is_escaping, string_has_escape;
  bool has_non_ascii;
} Carry;

// Moves each mark to the byte after it.
ALWAYS_INLINE uint64_t after(uint64_t marks, uint64_t marks_before) { return marks << 1 | marks_before >> 63; }

// The bytes that follow a backslash which is not itself escaped.
ALWAYS_INLINE uint64_t find_escaped(const char *block, uint64_t unusual, Carry *carry) {
  uint64_t escaped = carry->is_escaping;
  carry->is_escaping = 0;
  for (; unusual; unusual &= unusual - 1) {
    unsigned at = (unsigned)__builtin_ctzll(unusual);
    if (block[at] != '\\') {
      carry->has_non_ascii = true;
    } else if (!(escaped >> at & 1)) {
      escaped |= UINT64_C(2) << at;
      carry->is_escaping = at == 63;
    }
  }
  return escaped;
}

// Marks escapes outside strings, and the closing quotes of keys that have one.
ALWAYS_INLINE uint64_t find_bad_escapes(const char *block, uint64_t escaped, uint64_t in_string,
                                        uint64_t closing_quotes, Carry *carry) {
  // Adding a bit to a run of ones carries it to the end of the run, which is the string's closing quote.
  uint64_t sum = 0, bad = escaped & ~in_string;
  carry->string_has_escape = __builtin_add_overflow(in_string, (escaped & in_string) | carry->string_has_escape, &sum);
  for (uint64_t ends = sum & closing_quotes; ends; ends &= ends - 1) {
    unsigned at = (unsigned)__builtin_ctzll(ends);
    if (block[at + 1] == ':') bad |= UINT64_C(1) << at;
  }
  return bad;
}

typedef struct Marks {
  uint64_t brackets, colons, commas, opening_quotes, opening_quotes_before;
  uint64_t bad;  // the record must end before the first of these
} Marks;

ALWAYS_INLINE Marks delimit(const char *block, JsonMasks masks, Carry *carry) {
  bool is_unusual = masks.unusual | carry->is_escaping | carry->string_has_escape;
  uint64_t escaped = __builtin_expect(is_unusual, 0) ? find_escaped(block, masks.unusual, carry) : 0;
  uint64_t quotes = masks.quotes & ~escaped, in_string = running_parity(quotes) ^ carry->in_string;
  uint64_t opening_quotes = quotes & in_string, closing_quotes = quotes & ~in_string, outside = ~(in_string | quotes);
  uint64_t openers = masks.openers & outside, closers = masks.closers & outside, spaces = masks.spaces & outside;
  uint64_t colons = masks.colons & outside, commas = masks.commas & outside, separators = openers | colons | commas;
  uint64_t atoms = outside & ~(separators | closers | spaces);

  // A value starts exactly where one is expected: at the first byte after a separator that is no space.
  uint64_t starts = opening_quotes | openers | (atoms & ~after(atoms, carry->atoms)), expected = 0;
  bool runs_on = __builtin_add_overflow(separators << 1 | carry->expects_value, spaces, &expected);
  uint64_t empty = closers & after(openers, carry->openers);
  uint64_t bad = masks.controls | ((expected & ~spaces) ^ (starts | empty)) |
                 (colons & ~after(closing_quotes, carry->closing_quotes));
  if (__builtin_expect(is_unusual, 0)) bad |= find_bad_escapes(block, escaped, in_string, closing_quotes, carry);

  Marks marks = {openers | closers, colons, commas, opening_quotes, carry->opening_quotes, bad};
  carry->in_string = (uint64_t)((int64_t)in_string >> 63);
  carry->expects_value = separators >> 63 | runs_on;
  carry->atoms = atoms;
  carry->openers = openers;
  carry->opening_quotes = opening_quotes;
  carry->closing_quotes = closing_quotes;
  return marks;
}

// Following the paths: from those marks to `found` --------------------------------------------------------------------

typedef struct Walk {
  const char **found;
  const char *end;
  const PathNode *node;      // of the innermost open list or map that some path goes into
  const PathNode *entering;  // of the one that is about to open, or NULL
  size_t depth, node_depth;
  uint64_t lists;       // a bit for each open bracket, the innermost lowest, that is set for a list
  uint32_t *positions;  // by depth, for the lists that paths go into
} Walk;

// The colons or commas that may start a value with a path. Keys are ruled out by their size, all at once.
ALWAYS_INLINE uint64_t wanted_marks(const Walk *walk, const Marks *marks) {
  if (walk->depth != walk->node_depth) return 0;
  if (walk->lists & 1) return marks->commas;
  uint64_t sizes = walk->node->key_sizes, ends = 0;
  if (sizes >> 62) return marks->colons;
  for (; sizes; sizes &= sizes - 1) {
    unsigned reach = (unsigned)__builtin_ctzll(sizes) + 2;
    ends |= marks->opening_quotes << reach | marks->opening_quotes_before >> (64 - reach);
  }
  return marks->colons & ends;
}

ALWAYS_INLINE void note_value(Walk *walk, const PathNode *child, const char *at) {
  if (!child) return;
  while (at < walk->end && *at == ' ') at++;
  if (*at == ']') return;
  path_note(child, at, walk->found);
  if (child->child && (*at | ' ') == '{') walk->entering = child;
}

ALWAYS_INLINE void take_key(Walk *walk, const char *block, unsigned colon, const Marks *marks) {
  uint64_t quotes = marks->opening_quotes & ((UINT64_C(1) << colon) - 1);
  const char *end = block + colon - 1, *start = end;
  if (quotes) {
    start = block + 64 - __builtin_clzll(quotes);
  } else if (marks->opening_quotes_before) {
    start = block - __builtin_clzll(marks->opening_quotes_before);
  } else {
    while (start[-1] != '"') start--;
  }
  Bytes key = text_between(start, end);
  note_value(walk, path_child_by_print(walk->node, key, key_print_padded(key)), end + 2);
}

ALWAYS_INLINE void take_item(Walk *walk, const char *at) {
  note_value(walk, path_child_by_position(walk->node, ++walk->positions[walk->depth]), at + 1);
}

// False if it nests too deep, or closes the wrong kind.
ALWAYS_INLINE bool take_bracket(Walk *walk, const char *at, size_t depth_limit) {
  bool is_list = !(*at & ' ');
  if ((*at | ' ') == '}') {
    if ((walk->lists & 1) != is_list) return false;
    if (walk->depth-- == walk->node_depth) {
      walk->node = walk->node->parent;
      walk->node_depth--;
    }
    walk->lists >>= 1;
    return true;
  }
  if (walk->depth++ == depth_limit) return false;
  walk->lists = walk->lists << 1 | is_list;
  if (!walk->entering) return true;
  walk->node = walk->entering;
  walk->node_depth = walk->depth;
  walk->entering = NULL;
  if (is_list) walk->positions[walk->depth] = 0, take_item(walk, at);
  return true;
}

ALWAYS_INLINE const char *scan(const Paths *paths, Cursor text, size_t depth_limit, const char **found,
                               JsonMasks (*masks_of)(const char *)) {
  uint32_t positions[DEEPEST + 1];
  Walk walk = {
      found, text.end, .node = &paths->root, .entering = &paths->root, .node_depth = SIZE_MAX, .positions = positions};
  Carry carry = {.expects_value = 1};
  found[0] = text.at;
  depth_limit = min_size(depth_limit, DEEPEST);
  for (const char *block = text.at; block < text.end; block += 64) {
    Marks marks = delimit(block, masks_of(block), &carry);
    if (text.end - block < 64) marks.bad |= UINT64_C(1) << (text.end - block);
    uint64_t good = (marks.bad - 1) & ~marks.bad;
    for (uint64_t left = (marks.brackets | wanted_marks(&walk, &marks)) & good; left;) {
      unsigned at = (unsigned)__builtin_ctzll(left);
      left &= left - 1;
      if (marks.colons >> at & 1) {
        take_key(&walk, block, at, &marks);
      } else if (block[at] == ',') {
        take_item(&walk, block + at);
      } else {
        if (!take_bracket(&walk, block + at, depth_limit)) return NULL;
        const char *end = block + at + 1;
        if (walk.depth == 0) return !carry.has_non_ascii || cxx_is_utf8(text.at, (size_t)(end - text.at)) ? end : NULL;
        left = (marks.brackets | wanted_marks(&walk, &marks)) & good & ~UINT64_C(1) << at;
      }
    }
    if (marks.bad) break;
  }
  return NULL;
}

const char *json_scan_portably(const Paths *paths, Cursor text, size_t depth_limit, const char **found) {
  return scan(paths, text, depth_limit, found, json_masks);
}

#ifdef __x86_64__

WITH_AVX2 __attribute__((flatten)) static const char *scan_with_avx2(const Paths *paths, Cursor text,
                                                                     size_t depth_limit, const char **found) {
  return scan(paths, text, depth_limit, found, json_masks_avx2);
}

JsonScan *json_scan_best(void) { return has_avx2() ? scan_with_avx2 : json_scan_portably; }

#else

JsonScan *json_scan_best(void) { return json_scan_portably; }

#endif
