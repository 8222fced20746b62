#include "expression/pattern.h"

#include <assert.h>

typedef enum ItemKind {
  ITEM_TEXT,      // literal bytes
  ITEM_RUN,       // the longest run of a set's bytes, where backtracking could never help
  ITEM_THROUGH,   // everything up to and including one byte, as in `[^/]*/`
  ITEM_GREEDY,    // as many of a set's bytes as let the rest match
  ITEM_LAZY,      // as few of a set's bytes as let the rest match
  ITEM_OPEN,      // a capture starts
  ITEM_CLOSE,     // a capture ends
  ITEM_FRONTIER,  // the next byte is in a set, and the one before is not
  ITEM_AT_END,
  ITEM_DONE,
} ItemKind;

typedef struct PatternItem {
  ItemKind kind;
  Bytes bytes;  // the text; or the set, as 256 flags
  size_t least, most;
  int only_other;  // the one byte that is not in the set, or -1
  size_t capture;  // from 1
} Item;

static bool is_in_set(const Item *item, char byte) { return item->bytes.data[(unsigned char)byte]; }

static ItemKind item_kind(const Plan *plan) {
  static const char *const names[] = {"text", "run",   "through",  "greedy", "lazy",
                                      "open", "close", "frontier", "at_end"};
  size_t kind = 0;
  while (kind < COUNT_OF(names) && !plan_text_is(plan, "kind", names[kind])) kind++;
  assert(kind < ITEM_DONE);
  return (ItemKind)kind;
}

void pattern_init(Pattern *pattern, Arena *arena, const Plan *plan) {
  const Plan *plans = plan_get(plan, "items");
  Item *items = ARENA_ARRAY(arena, Item, plans->count + 1);
  for (size_t i = 0; i < plans->count; i++) {
    const Plan *item = &plans->items[i];
    items[i] = (Item){.kind = item_kind(item),
                      .bytes = plan_get(item, "bytes")->text,
                      .least = plan_optional_size(item, "least"),
                      .most = plan_has(item, "most") ? plan_size(item, "most") : SIZE_MAX,
                      .only_other = (int)plan_int(item, "only_other", -1),
                      .capture = plan_optional_size(item, "capture")};
  }
  items[plans->count].kind = ITEM_DONE;
  const Item *first = items;
  while (first->kind == ITEM_OPEN) first++;
  *pattern = (Pattern){items, plan_size(plan, "capture_count"), plan_flag(plan, "is_anchored"),
                       first->kind == ITEM_TEXT ? (unsigned char)*first->bytes.data : -1};
  assert(pattern->capture_count <= PATTERN_CAPTURES);
}

// Most runs end within eight bytes, where a call of memchr would cost more than the search.
static inline size_t length_before(const char *at, size_t size, int byte) {
  uint64_t marks = size >= sizeof marks ? bytes_below(load_text_word(at) ^ EACH_BYTE((uint64_t)byte), 1) : 0;
  if (marks) return first_marked(marks);
  const char *found = memchr(at, byte, size);
  return found ? (size_t)(found - at) : size;
}

// How many bytes of the item's set there are at `at`, up to `item->most`.
static inline size_t run_length(Search *search, const Item *item, const char *at) {
  size_t most = min_size((size_t)(search->end - at), item->most), length = 0;
  if (item->only_other >= 0) {
    length = length_before(at, most, item->only_other);
  } else {
    while (length < most && is_in_set(item, at[length])) length++;
  }
  search->steps_left -= (int64_t)length;
  return length;
}

static inline bool has_text_at(const Search *search, Bytes text, const char *at) {
  return (size_t)(search->end - at) >= text.size && *at == *text.data &&
         (text.size == 1 || memcmp(at, text.data, text.size) == 0);
}

// Lua treats the bytes just before and just after the text as NUL.
static bool is_frontier(const Search *search, const Item *item, const char *at) {
  return !is_in_set(item, at > search->start ? at[-1] : 0) && is_in_set(item, at < search->end ? *at : 0);
}

static const char *match_from(Search *search, const Item *item, const char *at);

static const char *match_greedy(Search *search, const Item *item, const char *at) {
  for (size_t length = run_length(search, item, at) + 1; length-- > item->least && !search_is_spent(search);) {
    const char *end = match_from(search, item + 1, at + length);
    if (end) return end;
  }
  return NULL;
}

static const char *match_lazy(Search *search, const Item *item, const char *at) {
  for (;; at++) {
    const char *end = match_from(search, item + 1, at);
    if (end || at == search->end || !is_in_set(item, *at) || search_is_spent(search)) return end;
  }
}

// Matches `item` and all that follow it. Returns where the match ends, or NULL. A match that succeeds has passed every
// item, so it overwrites the captures that failed attempts have left.
static const char *match_from(Search *search, const Item *item, const char *at) {
  for (search->steps_left--;; item++) {
    size_t length = 0;
    switch (item->kind) {
      case ITEM_TEXT:
        if (!has_text_at(search, item->bytes, at)) return NULL;
        at += item->bytes.size;
        break;
      case ITEM_RUN:
        length = run_length(search, item, at);
        if (length < item->least) return NULL;
        at += length;
        break;
      case ITEM_THROUGH:
        length = length_before(at, (size_t)(search->end - at), item->only_other);
        search->steps_left -= (int64_t)length;
        if (at + length == search->end) return NULL;
        at += length + 1;
        break;
      case ITEM_GREEDY:
        return match_greedy(search, item, at);
      case ITEM_LAZY:
        return match_lazy(search, item, at);
      case ITEM_OPEN:
        search->starts[item->capture] = at;
        break;
      case ITEM_CLOSE:
        search->ends[item->capture] = at;
        break;
      case ITEM_FRONTIER:
        if (!is_frontier(search, item, at)) return NULL;
        break;
      case ITEM_AT_END:
        return at == search->end ? at : NULL;
      case ITEM_DONE:
        return at;
    }
  }
}

bool pattern_find(const Pattern *pattern, Search *search, const char *from) {
  for (const char *at = from; !search_is_spent(search); at++) {
    if (pattern->first_byte >= 0 && !pattern->is_anchored)
      at = memchr(at, pattern->first_byte, (size_t)(search->end - at));
    if (!at) return false;
    const char *end = match_from(search, pattern->items, at);
    search->starts[0] = at;
    search->ends[0] = end;
    if (end || pattern->is_anchored || at == search->end) return end != NULL;
  }
  return false;
}
