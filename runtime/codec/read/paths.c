#include "codec/read/paths.h"

#include <math.h>

#include "base/clock.h"
#include "codec/read/nearest.h"
#include "row/number_text.h"
#include "row/time_text.h"

// Building -----------------------------------------------------------------------------------------------------------

static inline bool node_has_key(const PathNode *node, const Value *key) {
  if (key->kind == VALUE_TEXT) {
    Bytes own = node->key;
    if (own.size != key->text.size || !own.data) return false;
    size_t same = 0;  // keys are short, and most differ at once, so a call would cost more than this
    while (same < own.size && own.data[same] == key->text.data[same]) same++;
    return same == own.size;
  }
  return key->kind == VALUE_INTEGER && node->position && node->position == key->integer;
}

static inline PathNode *child_with_key(const PathNode *node, const Value *key) {
  PathNode *child = node->child;
  while (child && !node_has_key(child, key)) child = child->sibling;
  return child;
}

// A step of a path has a `key`, a `position` or both.
static PathNode *add_path(Arena *arena, PathNode *node, const Plan *steps) {
  for (size_t i = 0; i < steps->count; i++) {
    PathNode step = {.key = plan_get(&steps->items[i], "key")->text,
                     .position = plan_int(&steps->items[i], "position", 0),
                     .parent = node,
                     .sibling = node->child};
    Value key =
        step.key.data ? (Value){VALUE_TEXT, .text = step.key} : (Value){VALUE_INTEGER, .integer = step.position};
    PathNode *child = child_with_key(node, &key);
    if (!child) {
      child = node->child = ARENA_NEW(arena, PathNode);
      *child = step;
    }
    node = child;
  }
  return node;
}

static Meta meta_of(const Plan *field) {
  static const char *const names[] = {"", "topic", "arrival", "index", "payload"};
  size_t meta = COUNT_OF(names) - 1;
  while (meta != META_NONE && !plan_text_is(field, "meta", names[meta])) meta--;
  return (Meta)meta;
}

bool paths_init(Paths *paths, const DecoderSetup *setup, Fault *fault) {
  Arena *arena = setup->arena;
  *paths = (Paths){.root.token.kind = TOKEN_MAP,
                   .bindings = ARENA_ARRAY(arena, Binding, setup->schema->count),
                   .count = setup->schema->count};
  if (plan_has(setup->plan, "unnest")) {
    paths->unnested = add_path(arena, &paths->root, plan_get(setup->plan, "unnest"));
    paths->unnested->is_unnested = true;
  }
  for (size_t i = 0; i < paths->count; i++) {
    const Plan *plan = plan_get(plan_get(setup->plan, "fields"), setup->schema->fields[i].name);
    Binding *binding = &paths->bindings[i];
    *binding = (Binding){.field = setup->schema->fields[i],
                         .meta = meta_of(plan),
                         .path = plan_text(plan, "path_text"),
                         .counts_days = plan_flag(plan, "counts_days"),
                         .time_format = plan_text(plan, "format")};
    if (binding->meta == META_NONE) binding->node = add_path(arena, &paths->root, plan_get(plan, "path"));
    for (Binding *other = paths->bindings; binding->node && other < binding; other++) {
      if (other->node == binding->node) other->is_sharing_path = binding->is_sharing_path = true;
    }
    if (plan_has(plan, "zone")) {
      binding->zone = zone_load(arena, plan_text(plan, "zone"), fault);
      if (!binding->zone) return false;
    }
  }
  paths->has_positions = setup->leaves;
  for (const PathNode *child = paths->root.child; child; child = child->sibling) {
    paths->has_positions |= child->position != 0;
  }
  return true;
}

// Finding ------------------------------------------------------------------------------------------------------------

static void forget_below(PathNode *node) {
  for (PathNode *child = node->child; child; child = child->sibling) {
    child->at = NULL;
    child->token.value.kind = VALUE_MISSING;
    if (child->child) forget_below(child);
  }
}

static inline Scan read_key(Cursor *cursor, size_t depth_left, Token *key) {
  const char *start = cursor->at;
  Scan scan = packed_next(cursor, key);
  if (scan != SCAN_OK || key->kind == TOKEN_SCALAR) return scan;
  cursor->at = start;
  return packed_skip_any(cursor, depth_left);
}

static Scan visit_items(PathNode *node, Cursor *cursor, size_t depth_left);

static inline Scan visit(PathNode *node, Cursor *cursor, size_t depth_left) {
  node->at = cursor->at;
  if (node->child) forget_below(node);
  Scan scan = packed_next(cursor, &node->token);
  if (scan != SCAN_OK || node->token.kind == TOKEN_SCALAR) return scan;
  return depth_left ? visit_items(node, cursor, depth_left - 1) : SCAN_DEEP;
}

// Where a key comes twice, the last one counts.
static Scan visit_items(PathNode *node, Cursor *cursor, size_t depth_left) {
  Scan scan = SCAN_OK;
  for (uint32_t i = 0; i < node->token.count && scan == SCAN_OK; i++) {
    Token key;
    if (node->token.kind == TOKEN_LIST) {
      key.value = (Value){VALUE_INTEGER, .integer = (int64_t)i + 1};
    } else if ((scan = read_key(cursor, depth_left, &key)) != SCAN_OK) {
      break;
    }
    PathNode *child = child_with_key(node, &key.value);
    if (child) child->at = cursor->at;
    scan = child && !child->is_unnested ? visit(child, cursor, depth_left) : packed_skip(cursor, depth_left);
  }
  return scan;
}

Scan paths_find(Paths *paths, Cursor *record, size_t depth_limit) { return visit(&paths->root, record, depth_limit); }

void paths_find_element(Paths *paths, Cursor *element) { visit(paths->unnested, element, SIZE_MAX); }

bool paths_list_is_record(const Paths *paths, bool starts_with_scalar) {
  const PathNode *first = child_with_key(&paths->root, &(Value){VALUE_INTEGER, .integer = 1});
  return paths->has_positions && (starts_with_scalar || (first && (first->child || first->is_unnested)));
}

Bytes paths_near_key(const PathNode *node, const char *record_end) {
  while (node->parent && !node->parent->at) node = node->parent;
  Nearest nearest = nearest_to(node->key);
  if (node->at || !node->parent || !node->key.data) return nearest.name;
  Cursor cursor = {node->parent->at, record_end};
  Token map;
  if (packed_next(&cursor, &map) != SCAN_OK || map.kind != TOKEN_MAP) return nearest.name;
  for (uint32_t i = 0; i < map.count; i++) {
    Token key = packed_take(&cursor);
    if (key.value.kind == VALUE_TEXT && !child_with_key(node->parent, &key.value)) {
      nearest_offer(&nearest, key.value.text);
    }
    packed_take(&cursor);
  }
  return nearest.name;
}

// Storing ------------------------------------------------------------------------------------------------------------

// Days hold the time of day only roughly, so it is rounded to the millisecond.
static bool store_days(const Binding *binding, Word *row, const Value *value, Fault *fault) {
  enum { DAYS_TO_1970 = 25569, MOST_DAYS = 1000000 };
  Word days;
  Field as_float = {binding->field.name, TYPE_FLOAT, .value_words = 1};
  if (!field_store(&as_float, &days, value, fault)) {
    return fault->reason == REASON_MISSING && field_store(&binding->field, row, value, fault);
  }
  int64_t milliseconds = llround((fmax(-MOST_DAYS, fmin(days.real, MOST_DAYS)) - DAYS_TO_1970) * DAY_SECONDS * 1000);
  int64_t seconds = floor_divide(milliseconds, 1000);
  Instant instant = {binding->zone ? zone_seconds_to_utc(binding->zone, seconds) : seconds,
                     (uint32_t)((milliseconds - seconds * 1000) * MILLISECOND)};
  return field_store(&binding->field, row, &(Value){VALUE_INSTANT, .instant = instant}, fault);
}

bool binding_store_time(const Binding *binding, Word *row, const Value *value, Fault *fault) {
  if (binding->counts_days) return store_days(binding, row, value, fault);
  char digits[NUMBER_TEXT_BYTES];
  Bytes text = value->kind == VALUE_TEXT ? text_trim(value->text) : bytes_of("");
  // A format such as %Y%m%d gives text that a sender may well write as a number.
  if (value->kind == VALUE_INTEGER) text = text_between(digits, cxx_write_integer(digits, value->integer));
  Value time = {.kind = VALUE_INSTANT};
  if (time_from_text(text, binding->time_format, binding->zone, &time.instant)) {
    return field_store(&binding->field, row, &time, fault);
  }
  if (binding->time_format && text.size) {
    return fault_set(fault, REASON_TYPE, "`%s` is \"%.*s\", which is no time in its `format`, \"%s\"",
                     binding->field.name, EXCERPT(text), binding->time_format);
  }
  return field_store(&binding->field, row, value, fault);
}
