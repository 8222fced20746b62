#include "codec/read/paths.h"

#include <math.h>

#include "base/clock.h"
#include "row/number_text.h"
#include "row/time_text.h"

// Building -----------------------------------------------------------------------------------------------------------

static Meta meta_of(const Plan *field) {
  static const char *const names[] = {"", "topic", "arrival", "index", "payload"};
  size_t meta = COUNT_OF(names) - 1;
  while (meta != META_NONE && !plan_text_is(field, "meta", names[meta])) meta--;
  return (Meta)meta;
}

static bool binding_init(Binding *binding, Paths *paths, const Field *field, const DecoderSetup *setup, Fault *fault) {
  const Plan *plan = plan_get(plan_get(setup->plan, "fields"), field->name);
  *binding = (Binding){.field = *field,
                       .meta = meta_of(plan),
                       .path = plan_text(plan, "path_text"),
                       .counts_days = plan_flag(plan, "counts_days"),
                       .time_format = plan_text(plan, "format")};
  if (binding->meta == META_NONE) binding->node = path_node_add(&paths->root, setup->arena, plan_get(plan, "path"));
  for (Binding *other = paths->bindings; binding->node && other < binding; other++) {
    if (other->node == binding->node) other->is_sharing_path = binding->is_sharing_path = true;
  }
  if (!plan_has(plan, "zone")) return true;
  binding->zone = zone_load(setup->arena, plan_text(plan, "zone"), fault);
  return binding->zone;
}

bool paths_init(Paths *paths, const DecoderSetup *setup, Fault *fault) {
  *paths = (Paths){.record_kind = TOKEN_MAP,
                   .bindings = ARENA_ARRAY(setup->arena, Binding, setup->schema->count),
                   .count = setup->schema->count,
                   .has_positions = setup->leaves};
  for (size_t i = 0; i < paths->count; i++) {
    if (!binding_init(&paths->bindings[i], paths, &setup->schema->fields[i], setup, fault)) return false;
  }
  if (plan_has(setup->plan, "unnest")) {
    paths->unnested = path_node_add(&paths->root, setup->arena, plan_get(setup->plan, "unnest"));
    paths->unnested->is_entered = false;
  }
  for (const PathNode *child = paths->root.child; child; child = child->sibling) {
    paths->has_positions |= child->position != 0;
  }
  path_node_index(&paths->root, setup->arena);
  return true;
}

// Finding ------------------------------------------------------------------------------------------------------------

static void forget_below(PathNode *node) {
  for (PathNode *child = node->child; child; child = child->sibling) {
    child->at = NULL;
    if (child->child) forget_below(child);
  }
}

static Scan read_key(const PathNode *node, Cursor *cursor, size_t depth_left, PathNode **child) {
  Cursor start = *cursor;
  Token key;
  Scan scan = packed_next(cursor, &key);
  if (scan != SCAN_OK) return scan;
  *child = key.value.kind == VALUE_TEXT      ? path_node_by_key(node, key.value.text)
           : key.value.kind == VALUE_INTEGER ? path_node_by_position(node, key.value.integer)
                                             : node->stranger;
  if (key.kind == TOKEN_SCALAR) return SCAN_OK;
  *cursor = start;
  return packed_skip_any(cursor, depth_left);
}

// Takes a map's pairs while they are a short key and a small scalar, well before the end. Returns how many are left.
static inline uint32_t pass_plain_pairs(const PathNode *node, Cursor *cursor, uint32_t left) {
  enum { LONGEST_PAIR = 1 + PRINTED_BYTES + SHORT_TEXT_SIZES };
  const char *at = cursor->at, *end = cursor->end;
  for (; left && end - at >= LONGEST_PAIR; left--) {
    Bytes key = {at + 1, (size_t)(uint8_t)*at - TAG_SHORT_TEXT};
    if (key.size > PRINTED_BYTES) break;
    const char *value = key.data + key.size;
    size_t size = packed_sizes[(uint8_t)*value];
    PathNode *child = path_node_by_print(node, key, key_print_padded(key));
    if (size == 0 || child->is_entered) break;
    child->at = value;
    at = value + size;
  }
  cursor->at = at;
  return left;
}

// Moves past a value, noting where the node's children start in it. Where a key comes twice, the last one counts.
static Scan enter(PathNode *node, Cursor *cursor, size_t depth_left, TokenKind *kind) {
  Token head;
  node->at = cursor->at;
  forget_below(node);
  Scan scan = packed_next(cursor, &head);
  if (scan != SCAN_OK) return scan;
  *kind = head.kind;
  if (head.kind == TOKEN_SCALAR) return SCAN_OK;
  if (depth_left-- == 0) return SCAN_DEEP;
  for (uint32_t left = head.count; left && scan == SCAN_OK; left--) {
    PathNode *child = NULL;
    if (head.kind == TOKEN_LIST) {
      child = path_node_by_position(node, (int64_t)head.count - left + 1);
    } else {
      left = pass_plain_pairs(node, cursor, left);
      if (left == 0 || (scan = read_key(node, cursor, depth_left, &child)) != SCAN_OK) break;
    }
    child->at = cursor->at;
    scan = child->is_entered ? enter(child, cursor, depth_left, &(TokenKind){0}) : packed_skip(cursor, depth_left);
  }
  return scan;
}

Scan paths_locate(Paths *paths, Cursor *record, size_t depth_limit) {
  return enter(&paths->root, record, depth_limit, &paths->record_kind);
}

// Values are read in the order of the fields, in which their kinds are easy to foresee.
static inline void load_values(Paths *paths, const char *end) {
  for (Binding *binding = paths->bindings; binding < paths->bindings + paths->count; binding++) {
    Cursor value = {binding->node ? binding->node->at : NULL, end};
    if (value.at && binding->field.type == TYPE_ANY) {
      packed_take(&value);
      binding->found.value = (Value){VALUE_PACKED, .text = text_between(binding->node->at, value.at)};
    } else if (!value.at || packed_next(&value, &binding->found) != SCAN_OK) {
      binding->found.value.kind = VALUE_MISSING;
    }
  }
}

Scan paths_find(Paths *paths, Cursor *record, size_t depth_limit) {
  Scan scan = paths_locate(paths, record, depth_limit);
  if (scan == SCAN_OK) load_values(paths, record->end);
  return scan;
}

void paths_find_element(Paths *paths, Cursor *element) {
  enter(paths->unnested, element, SIZE_MAX, &(TokenKind){0});
  load_values(paths, element->end);
}

bool paths_list_is_record(const Paths *paths, bool starts_with_scalar) {
  const PathNode *first = path_node_by_position(&paths->root, 1);
  return paths->has_positions && (starts_with_scalar || first->child || first == paths->unnested);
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
