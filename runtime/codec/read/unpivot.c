#include "codec/read/unpivot.h"

#include <math.h>

#include "codec/read/quick_store.h"

enum { SHOWN_PATH_BYTES = 64 };  // of a path that is too long for its field

void unpivot_init(Unpivot *self, const Field *name, const Field *value, const Plan *missing, size_t depth_limit,
                  Arena *arena) {
  *self = (Unpivot){.name = name,
                    .value = value,
                    .missing = missing,
                    .levels = ARENA_ARRAY(arena, LeafLevel, depth_limit),
                    .path_room = name->max_bytes + SHOWN_PATH_BYTES};
  self->path = arena_take(arena, self->path_room + SHORT_TEXT_SIZES, 1);
}

static bool has_type(const Value *leaf, Type type) {
  bool is_number_type = type == TYPE_INT || type == TYPE_FLOAT;
  switch (leaf->kind) {
    case VALUE_MISSING:
      return false;
    case VALUE_INTEGER:
    case VALUE_UNSIGNED:
      return is_number_type || type == TYPE_ANY;
    case VALUE_REAL:
      return isfinite(leaf->real) &&
             (type == TYPE_FLOAT || type == TYPE_ANY || (type == TYPE_INT && leaf->real == trunc(leaf->real)));
    case VALUE_LITERAL:
      return (is_number_type || type == TYPE_ANY) && value_of_literal(leaf->text).kind == VALUE_REAL;
    case VALUE_BOOL:
      return type == TYPE_BOOL || type == TYPE_ANY;
    case VALUE_TEXT:
      return type_has_bytes(type);
    default:
      return type == TYPE_ANY && leaf->kind == VALUE_INSTANT;
  }
}

static inline void add_to_path(Unpivot *self, Bytes text) {
  if (self->path_size < self->path_room) {
    memcpy(self->path + self->path_size, text.data, min_size(text.size, self->path_room - self->path_size));
  }
  self->path_size += text.size;
}

// The path has room to spare after its end, so short text is copied in one move.
ALWAYS_INLINE void set_last_step(Unpivot *self, size_t path_size, Bytes step, const char *readable_end) {
  self->path_size = path_size;
  if (path_size < self->path_room && step.size <= SHORT_TEXT_SIZES && readable_end - step.data >= SHORT_TEXT_SIZES) {
    memcpy(self->path + path_size, step.data, SHORT_TEXT_SIZES);
    self->path_size += step.size;
  } else {
    add_to_path(self, step);
  }
}

static inline void go_into(Unpivot *self, const Token *head, const PathNode *node) {
  self->levels[self->depth++] =
      (LeafLevel){head->count, 0, head->kind == TOKEN_MAP, node && node->child ? node : NULL, self->path_size};
}

ALWAYS_INLINE bool is_wanted(const Unpivot *self, const Value *leaf) {
  bool is_usual = leaf->kind == VALUE_REAL && self->value->type == TYPE_FLOAT;
  return (is_usual ? isfinite(leaf->real) : has_type(leaf, self->value->type)) &&
         !(self->missing->count && value_is_listed(leaf, self->missing));
}

void unpivot_begin(Unpivot *self, Bytes packed, const char *own_name) {
  const PathNode *root = &self->read.root;
  Token head;
  self->rest = cursor_of(packed);
  self->depth = self->path_size = 0;
  packed_next(&self->rest, &head);
  if (head.kind != TOKEN_SCALAR) {
    if (!root->is_read) go_into(self, &head, root);
    unpivot_advance(self);
    return;
  }
  add_to_path(self, bytes_of(own_name));
  self->token = head;
  self->has_leaf = !root->is_read && is_wanted(self, &head.value);
}

// One step of a path: the key or position of the next item of a level.
typedef struct PathStep {
  Bytes text;
  const char *readable_end;
  const PathNode *node;  // NULL if no field reads anything there
} PathStep;

// A key that is neither text nor an integer has no path to it, and is shown as a question mark.
__attribute__((noinline)) static PathStep take_any_step(Unpivot *self, const LeafLevel *level) {
  Value key = level->is_map ? packed_take(&self->rest).value : (Value){VALUE_INTEGER, .integer = level->done};
  Bytes text = key.kind == VALUE_TEXT ? key.text : bytes_of("?");
  if (key.kind == VALUE_INTEGER) text = text_between(self->digits, cxx_write_integer(self->digits, key.integer));
  return (PathStep){text, text.data, level->node ? path_child(level->node, &key) : NULL};
}

// Most steps are short text whose first byte shows that no field reads it, or a position of one digit.
ALWAYS_INLINE PathStep take_step(Unpivot *self, const LeafLevel *level) {
  static const char digits[SHORT_TEXT_SIZES + 10] = "0123456789";
  Cursor rest = self->rest;
  Bytes key;
  if (!level->is_map && !level->node && level->done <= 9)
    return (PathStep){{digits + level->done, 1}, digits + sizeof digits, NULL};
  if (!level->is_map || !packed_take_short_text(&rest, &key) || key.size == 0) return take_any_step(self, level);
  if (level->node && level->node->by_first_byte[(uint8_t)*key.data]) return take_any_step(self, level);
  self->rest.at = rest.at;
  return (PathStep){key, rest.end, NULL};
}

ALWAYS_INLINE void advance(Unpivot *self) {
  for (self->has_leaf = false; self->depth;) {
    LeafLevel *level = &self->levels[self->depth - 1];
    if (level->done++ == level->count) {
      self->depth--;
      continue;
    }
    PathStep step = take_step(self, level);
    if (step.node && step.node->is_read) {
      packed_pass(&self->rest);
      continue;
    }
    packed_next(&self->rest, &self->token);
    if (self->token.kind == TOKEN_SCALAR && !is_wanted(self, &self->token.value)) continue;
    set_last_step(self, level->path_size, step.text, step.readable_end);
    if (self->token.kind == TOKEN_SCALAR) {
      self->has_leaf = true;
      return;
    }
    if (self->path_size < self->path_room) self->path[self->path_size] = '.';
    self->path_size++;
    go_into(self, &self->token, step.node);
  }
}

void unpivot_advance(Unpivot *self) { advance(self); }

size_t unpivot_take_numbers(Unpivot *self, const Word *shared_row, size_t words, Word *rows, size_t most) {
  const Field name = *self->name, value = *self->value;
  size_t count = 0;
  for (Word *row = rows; count < most && self->has_leaf && !type_has_bytes(value.type); count++, row += words) {
    words_copy_inline(row, shared_row, words);
    if (!quick_store_string(&name, (Bytes){self->path, self->path_size}, row)) break;
    if (!quick_store_number(value.type == TYPE_INT ? TYPE_INT : TYPE_FLOAT, 1, &self->token.value, row + value.at))
      break;
    advance(self);
  }
  return count;
}

bool unpivot_store(const Unpivot *self, Word *row, Fault *fault) {
  Bytes path = {self->path, min_size(self->path_size, self->path_room)};
  if (path.size > self->name->max_bytes) {
    return fault_set(fault, REASON_RANGE, "the path \"%.*s\" is too long for `%s`; \"string(%zu)\" would take it",
                     EXCERPT(path), self->name->name, self->path_size);
  }
  field_set_text(self->name, row, path);
  return field_store(self->value, row, &self->token.value, fault) || fault_prefix(fault, "`%.*s`: ", EXCERPT(path));
}
