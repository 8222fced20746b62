#include "codec/read/unpivot.h"

#include <math.h>

#include "row/number_text.h"

enum { SHOWN_PATH_BYTES = 64 };  // of a path that is too long for its field

void unpivot_init(Unpivot *self, const Field *name, const Field *value, const Plan *missing, size_t depth_limit,
                  Arena *arena) {
  *self = (Unpivot){.name = name,
                    .value = value,
                    .missing = missing,
                    .levels = ARENA_ARRAY(arena, LeafLevel, depth_limit),
                    .path_room = name->max_bytes + SHOWN_PATH_BYTES};
  self->path = arena_take(arena, self->path_room, 1);
}

static inline bool has_type(const Value *leaf, Type type) {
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

// A key that is neither text nor an integer has no path to it, and is shown as a question mark.
static inline void set_last_step(Unpivot *self, size_t path_size, const Value *key) {
  char digits[NUMBER_TEXT_BYTES];
  self->path_size = path_size;
  add_to_path(self, key->kind == VALUE_TEXT      ? key->text
                    : key->kind == VALUE_INTEGER ? text_between(digits, cxx_write_integer(digits, key->integer))
                                                 : bytes_of("?"));
}

static inline void go_into(Unpivot *self, const Token *head, const PathNode *node) {
  self->levels[self->depth++] = (LeafLevel){head->count, 0, head->kind == TOKEN_MAP, node, self->path_size};
}

static inline bool is_wanted(const Unpivot *self, const Value *leaf) {
  return has_type(leaf, self->value->type) && !(self->missing->count && value_is_listed(leaf, self->missing));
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
  self->leaf = head.value;
  self->has_leaf = !root->is_read && is_wanted(self, &head.value);
}

static inline Value take_key(Cursor *rest) {
  Cursor start = *rest;
  Token key;
  packed_next(rest, &key);
  if (key.kind != TOKEN_SCALAR) packed_skip(&start, SIZE_MAX), *rest = start;
  return key.value;
}

void unpivot_advance(Unpivot *self) {
  self->has_leaf = false;
  while (self->depth && !self->has_leaf) {
    LeafLevel *level = &self->levels[self->depth - 1];
    if (level->done++ == level->count) {
      self->depth--;
      continue;
    }
    Value key = level->is_map ? take_key(&self->rest) : (Value){VALUE_INTEGER, .integer = level->done};
    const PathNode *node = level->node ? path_child(level->node, &key) : NULL;
    if (node && node->is_read) {
      packed_skip(&self->rest, SIZE_MAX);
      continue;
    }
    Token token;
    packed_next(&self->rest, &token);
    if (token.kind == TOKEN_SCALAR && !is_wanted(self, &token.value)) continue;
    set_last_step(self, level->path_size, &key);
    self->leaf = token.value;
    self->has_leaf = token.kind == TOKEN_SCALAR;
    if (self->has_leaf) return;
    add_to_path(self, bytes_of("."));
    go_into(self, &token, node);
  }
}

bool unpivot_store(const Unpivot *self, Word *row, Fault *fault) {
  Bytes path = {self->path, min_size(self->path_size, self->path_room)};
  if (path.size > self->name->max_bytes) {
    return fault_set(fault, REASON_RANGE, "the path \"%.*s\" is too long for `%s`; \"string(%zu)\" would take it",
                     EXCERPT(path), self->name->name, self->path_size);
  }
  field_set_text(self->name, row, path);
  return field_store(self->value, row, &self->leaf, fault) || fault_prefix(fault, "`%.*s`: ", EXCERPT(path));
}
