// A layout is a chain of stretches. A stretch is a run of bytes of fixed length, which holds keys and those values
// whose size has never changed, and may end with one value of any size. Layouts that start alike share their first
// stretches, so they form trees: a record follows `next` from a stretch that fits, and `other` from one that does
// not.
#include "codec/read/layouts.h"

#include "row/byte_masks.h"

enum {
  STRETCH_BYTES = 64,  // the most that are compared; a stretch's last value may reach further
  STRETCH_FINDS = 6,
  MAX_STRETCHES = 512,
  MAX_OTHERS = 32,  // stretches that are tried in turn at one place; past that, walking the record is quicker
  ROOTS = 16,
  TAG_NOTES = 4096,
  // These count misses: records that fitted no layout.
  LONGEST_PAUSE = 255,
  REVIEW_MISSES = 2048,
  REST_MISSES = 65536,
};

// The value of this slot starts at this offset in the stretch.
typedef struct Find {
  uint32_t slot, offset;
} Find;

// All that tells two stretches apart. It has no padding, and what is unused is zero.
typedef struct Pattern {
  struct {
    Bytes16 bytes, mask;
  } wides[STRETCH_BYTES / sizeof(Bytes16)];
  Find finds[STRETCH_FINDS];
  uint16_t size;
  uint8_t wide_count, find_count;
  uint16_t ends_in_value, depth_left;  // `depth_left` is the nesting allowed in that last value
  uint64_t unused;
} Pattern;

typedef struct Stretch {
  Pattern pattern;
  struct Stretch *next, *other;
} Stretch;

// What is known of the first byte of the values at one path.
typedef enum TagNote { TAG_UNSEEN, TAG_VARIES, TAG_ALWAYS } TagNote;  // TAG_ALWAYS is stored with that byte added to it

struct Layouts {
  Stretch *roots[ROOTS];  // by the low bits of a record's first byte, which in a small map count its fields
  uint32_t used_roots;    // a bit for each
  const Paths *paths;
  size_t depth_limit;
  size_t count;
  bool skips_unread;         // treat each unread list or map as one value, as they had too many forms
  size_t pause, pause_left;  // misses to skip without learning, after a miss that added no layout
  uint64_t hits, misses;     // since the last review
  bool has_lacked_room;
  uint16_t tag_notes[TAG_NOTES];  // by a hash of the path; a collision can only make a size seem to vary
  Stretch stretches[MAX_STRETCHES];
};

Layouts *layouts_create(const Paths *paths, size_t depth_limit, Arena *arena) {
  // The arena promises no more than a word's alignment on every machine.
  char *room = arena_take(arena, 1, sizeof(Layouts) + _Alignof(Layouts));
  Layouts *layouts = (Layouts *)(room + (_Alignof(Layouts) - (uintptr_t)room % _Alignof(Layouts)));
  layouts->paths = paths;
  layouts->depth_limit = depth_limit;
  return layouts;
}

static inline Stretch **root_for(Layouts *layouts, const char *record) {
  return &layouts->roots[(uint8_t)*record % ROOTS];
}

// Learning -----------------------------------------------------------------------------------------------------------

// The state for adding one valid record's layout to the tree.
typedef struct Lesson {
  Layouts *layouts;
  const char *const *found;
  Cursor rest;
  Pattern pattern;   // of the stretch that is being made
  Stretch **link;    // where that stretch will be linked; NULL once learning this record has failed
  Stretch **branch;  // the link to the first new stretch, for undoing a failure
  bool has_new_variation;
} Lesson;

static void end_stretch(Lesson *lesson) {
  Layouts *layouts = lesson->layouts;
  Stretch **link = lesson->link;
  size_t others = 0;
  if (link) {
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c): a Pattern has no padding
    for (; *link && memcmp(&(*link)->pattern, &lesson->pattern, sizeof(Pattern)) != 0; link = &(*link)->other) others++;
    if (!*link && layouts->count < MAX_STRETCHES && others < MAX_OTHERS) {
      *link = &layouts->stretches[layouts->count++];
      **link = (Stretch){.pattern = lesson->pattern};
      if (!lesson->branch) lesson->branch = link;
    }
    layouts->has_lacked_room |= !*link;
    lesson->link = *link ? &(*link)->next : NULL;
  }
  lesson->pattern = (Pattern){0};
}

static void add_constant(Lesson *lesson, uint8_t byte, uint8_t mask) {
  Pattern *pattern = &lesson->pattern;
  if (pattern->size >= STRETCH_BYTES) end_stretch(lesson);
  size_t wide = pattern->size / sizeof(Bytes16), at = pattern->size++ % sizeof(Bytes16);
  ((uint8_t *)&pattern->wides[wide].bytes)[at] = byte & mask;
  ((uint8_t *)&pattern->wides[wide].mask)[at] = mask;
  pattern->wide_count = (uint8_t)(wide + 1);
}

static void add_constants(Lesson *lesson, const char *start) {
  for (; start < lesson->rest.at && lesson->link; start++) add_constant(lesson, (uint8_t)*start, UINT8_MAX);
}

static void add_find(Lesson *lesson, size_t slot) {
  Pattern *pattern = &lesson->pattern;
  if (pattern->find_count == STRETCH_FINDS) end_stretch(lesson);
  pattern->finds[pattern->find_count++] = (Find){(uint32_t)slot, pattern->size};
}

static void add_value_of_any_size(Lesson *lesson, size_t depth_left) {
  lesson->pattern.ends_in_value = true;
  lesson->pattern.depth_left = (uint16_t)depth_left;
  end_stretch(lesson);
}

// The bits of a scalar's first byte that settle its size.
static uint8_t size_bits(uint8_t first) {
  if (first < 0x80) return 0x80;   // a small positive integer
  if (first >= 0xe0) return 0xe0;  // a small negative one
  return (first | 1) == TAG_TRUE ? 0xfe : UINT8_MAX;
}

static bool has_kept_its_size(Lesson *lesson, uint32_t path, uint8_t first) {
  uint16_t *note = &lesson->layouts->tag_notes[path % TAG_NOTES], seen = TAG_ALWAYS + (first & size_bits(first));
  if (packed_sizes[first] == 0) seen = TAG_VARIES;
  if (*note == TAG_UNSEEN) *note = seen;
  if (*note != seen && *note != TAG_VARIES) {
    *note = TAG_VARIES;
    lesson->has_new_variation = true;
  }
  return *note != TAG_VARIES;
}

static uint32_t path_with(uint32_t path, Bytes step) {
  for (size_t i = 0; i < step.size; i++) path = (path ^ (uint8_t)step.data[i]) * UINT32_C(0x01000193);
  return path ^ path >> 15;
}

static void learn_value(Lesson *lesson, const PathNode *node, uint32_t path, size_t depth_left);

static void learn_items(Lesson *lesson, const PathNode *node, const Token *head, uint32_t path, size_t depth_left) {
  for (uint32_t i = 0; i < head->count && lesson->link; i++) {
    const char *start = lesson->rest.at;
    Value key = head->kind == TOKEN_MAP ? packed_take(&lesson->rest).value : (Value){VALUE_INTEGER, .integer = i + 1};
    add_constants(lesson, start);
    // The items of a list that a path goes into are told apart by position. The items of any other list share a path
    // hash.
    Bytes step =
        head->kind == TOKEN_MAP ? text_between(start, lesson->rest.at) : (Bytes){(const char *)&i, node ? sizeof i : 1};
    learn_value(lesson, node ? path_child(node, &key) : NULL, path_with(path, step), depth_left);
  }
}

// `node` is NULL where no path leads.
static void learn_value(Lesson *lesson, const PathNode *node, uint32_t path, size_t depth_left) {
  const char *start = lesson->rest.at;
  if (node && lesson->found[node->slot] != start) lesson->link = NULL;  // the record has this key twice
  if (node && node->is_read && node->parent) add_find(lesson, node->slot);
  bool is_entered = node && (node->child || !node->parent);
  Token token;
  packed_next(&lesson->rest, &token);
  if (token.kind == TOKEN_SCALAR && has_kept_its_size(lesson, path, (uint8_t)*start)) {
    add_constant(lesson, (uint8_t)*start, size_bits((uint8_t)*start));
    lesson->pattern.size += packed_sizes[(uint8_t)*start] - 1;
  } else if (token.kind == TOKEN_SCALAR) {
    add_value_of_any_size(lesson, is_entered ? 0 : depth_left);
  } else if (!is_entered &&
             (lesson->layouts->skips_unread || (token.kind == TOKEN_LIST && token.count >= SHORT_COUNTS))) {
    lesson->rest.at = start;
    packed_take(&lesson->rest);
    add_value_of_any_size(lesson, depth_left);
  } else {
    add_constants(lesson, start);
    learn_items(lesson, is_entered ? node : NULL, &token, path, depth_left - 1);
  }
}

static void forget(Layouts *layouts) {
  memset((void *)layouts->roots, 0, sizeof layouts->roots);
  layouts->used_roots = 0;
  layouts->count = layouts->pause = layouts->pause_left = 0;
  layouts->hits = layouts->misses = 0;
  layouts->has_lacked_room = false;
}

static void learn(Layouts *layouts, Cursor record, const char *const *found) {
  size_t known = layouts->count;
  Lesson lesson = {layouts, found, record, .link = root_for(layouts, record.at)};
  layouts->used_roots |= 1U << (lesson.link - layouts->roots);
  learn_value(&lesson, &layouts->paths->root, 0, layouts->depth_limit);
  if (lesson.pattern.size) end_stretch(&lesson);
  if (!lesson.link && lesson.branch) {
    *lesson.branch = NULL;
    layouts->count = known;
  }
  layouts->pause = layouts->count > known ? 0 : min_size(2 * layouts->pause + 1, LONGEST_PAUSE);
  layouts->pause_left = layouts->pause;
  // A value's size has turned out to vary. Layouts that took it as fixed would each need a copy for every other size,
  // so start again.
  if (lesson.has_new_variation) forget(layouts);
}

// Clears a full tree, as the feed's layouts may have changed. If few records fit even after that, learning pauses for
// REST_MISSES misses.
static void review(Layouts *layouts) {
  bool is_futile = layouts->hits < layouts->misses / 3, has_skipped = layouts->skips_unread;
  layouts->hits = layouts->misses = 0;
  if (!is_futile && !layouts->has_lacked_room) return;
  forget(layouts);
  layouts->skips_unread = true;
  if (is_futile && has_skipped) layouts->pause_left = REST_MISSES;
}

// Finding ------------------------------------------------------------------------------------------------------------

ALWAYS_INLINE Bytes16 sameness(const Pattern *pattern, const char *at, size_t wide) {
  return (load_16(at + wide * sizeof(Bytes16)) & pattern->wides[wide].mask) == pattern->wides[wide].bytes;
}

ALWAYS_INLINE bool fits(const Pattern *pattern, const char *at) {
  Bytes16 all = sameness(pattern, at, 0);
  if (pattern->wide_count > 1) {
    all &= sameness(pattern, at, 1);
    if (pattern->wide_count > 2) all &= sameness(pattern, at, 2) & sameness(pattern, at, 3);
  }
  return mask_of_16(all) == UINT16_MAX;
}

// Returns the stretch's end, or NULL if it does not fit.
ALWAYS_INLINE const char *pass_stretch(const Pattern *pattern, const char *at, const char *end) {
  if (__builtin_expect(!fits(pattern, at) || pattern->size > end - at, 0)) return NULL;
  at += pattern->size;
  if (!pattern->ends_in_value) return at;
  size_t size = packed_sizes[(uint8_t)*at];
  if (size == 0 && (uint8_t)*at == TAG_TEXT_8) size = 2 + (size_t)(uint8_t)at[1];
  if (__builtin_expect(size == 0, 0)) {
    Cursor value = {at, end};
    return packed_skip_any(&value, pattern->depth_left) == SCAN_OK ? value.at : NULL;
  }
  return at + size <= end ? at + size : NULL;
}

// Returns the record's end, or NULL if it has no known layout.
ALWAYS_INLINE const char *follow(const Stretch *stretch, const char *at, const char *end, const char **found) {
  found[0] = at;
  while (stretch) {
    const Pattern *pattern = &stretch->pattern;
    const char *after = pass_stretch(pattern, at, end);
    if (!after) {
      stretch = stretch->other;
      continue;
    }
#pragma GCC unroll 6
    for (size_t i = 0; i < STRETCH_FINDS; i++) {
      if (i == pattern->find_count) break;
      found[pattern->finds[i].slot] = at + pattern->finds[i].offset;
    }
    at = after;
    stretch = stretch->next;
    if (!stretch) return at;
  }
  return NULL;
}

static bool is_surely_a_record(const Paths *paths, Cursor rest) {
  Token head = {0}, first;
  if (packed_next(&rest, &head) != SCAN_OK || head.kind != TOKEN_LIST) return head.kind == TOKEN_MAP;
  return head.count && packed_next(&rest, &first) == SCAN_OK && paths_list_is_record(paths, first.kind == TOKEN_SCALAR);
}

// The slow path of `follow`, for a record that fitted no layout: walks the record, and may learn its layout.
__attribute__((noinline)) static const char *walk(Layouts *layouts, Cursor rest, const char **found) {
  Cursor record = rest;
  if (!is_surely_a_record(layouts->paths, rest)) return NULL;
  if (paths_find(layouts->paths, &rest, layouts->depth_limit, found) != SCAN_OK) return NULL;
  if (layouts->count && ++layouts->misses == REVIEW_MISSES) review(layouts);
  if (layouts->pause_left) {
    layouts->pause_left--;
  } else {
    learn(layouts, record, found);
  }
  return rest.at;
}

// NULL unless exactly one root is in use. Then a record's search need not wait for its first byte to be loaded.
static inline const Stretch *only_root(const Layouts *layouts) {
  uint32_t used = layouts->used_roots;
  return used && !(used & (used - 1)) ? layouts->roots[__builtin_ctz(used)] : NULL;
}

void layouts_find(Layouts *layouts, Batch *batch, Cursor records, size_t most) {
  const char **found = batch->found;
  records.end = records.at + min_size(cursor_left(&records), batch->record_limit);
  size_t count = 0, slot_count = layouts->paths->slot_count, walked = 0;
  const Stretch *only = only_root(layouts);
  for (; count < most && records.at < records.end; count++, found += slot_count) {
    const Stretch *root = __builtin_expect(only != NULL, 1) ? only : *root_for(layouts, records.at);
    const char *end = follow(root, records.at, records.end, found);
    if (__builtin_expect(!end, 0)) {
      end = walk(layouts, records, found);
      if (!end) break;
      walked++;
      only = only_root(layouts);
    }
    records.at = batch->ends[count] = end;
  }
  layouts->hits += count - walked;
  batch->count = count;
}
