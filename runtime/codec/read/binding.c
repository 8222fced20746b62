#include "codec/read/binding.h"

#include <math.h>

#include "base/clock.h"
#include "row/number_text.h"

enum { RECORDS_IN_ORDER = 1 << 20 };  // per message; later records may tie in order with those of the next message
enum { JOINED_BYTES = 256 };          // ample for a time or a number

static Meta meta_of(const Plan *field) {
  static const char *const names[] = {"", "topic", "arrival", "index", "payload", "key", "retained"};
  size_t meta = COUNT_OF(names) - 1;
  while (meta != META_NONE && !plan_text_is(field, "meta", names[meta])) meta--;
  return (Meta)meta;
}

bool binding_init(Binding *binding, const Plan *plan, Arena *arena, Fault *fault) {
  if (binding->meta != META_ORDER) binding->meta = meta_of(plan);
  // The source's `missing` values apply to what a device sends. Metadata such as an index or a topic uses only its
  // field's own list.
  if (binding->meta != META_NONE && binding->meta != META_PAYLOAD) binding->missing = plan_get(plan, "missing");
  binding->counts_days = plan_flag(plan, "counts_days");
  binding->time_format = plan_text(plan, "format");
  if (plan_flag(plan, "has_parts")) binding->joined = arena_buffer(arena, binding->field.max_bytes + JOINED_BYTES);
  binding->is_plain = binding->place_count == 1 && !binding->joined.data && !binding->topic_part &&
                      !binding->missing->count && !binding->counts_days && !binding->time_format;
  if (!plan_has(plan, "zone")) return true;
  binding->zone = zone_load(arena, plan_text(plan, "zone"), fault);
  return binding->zone;
}

// Storing ------------------------------------------------------------------------------------------------------------

// Unless `has_offset`, `instant` is a local time in the field's zone.
static inline bool store_instant(const Binding *binding, Word *row, Instant instant, bool has_offset, Fault *fault) {
  bool is_local = binding->zone && !has_offset;
  if (is_local) instant.seconds = zone_seconds_to_utc(binding->zone, instant.seconds);
  field_set_present(&binding->field, row);
  int64_t *time = &row[binding->field.at].integer;
  if (!instant_to_time(instant, time))
    return field_store(&binding->field, row, &(Value){VALUE_INSTANT, .instant = instant}, fault);
  if (binding->repeated_hour) {
    binding->repeated_hour->read_time = *time;
    binding->repeated_hour->shift = is_local ? zone_repeats_after(binding->zone, instant.seconds) * SECOND : 0;
  }
  return true;
}

// A float of days gives the time of day only approximately, so the time is rounded to the millisecond.
static bool store_days(const Binding *binding, Word *row, const Value *value, Fault *fault) {
  enum { DAYS_TO_1970 = 25569, MOST_DAYS = 1000000 };
  Word days;
  Field as_float = {binding->field.name, TYPE_FLOAT, .value_words = 1};
  if (!field_store(&as_float, &days, value, fault)) {
    return fault->reason == REASON_MISSING && field_store(&binding->field, row, value, fault);
  }
  int64_t milliseconds = llround((fmax(-MOST_DAYS, fmin(days.real, MOST_DAYS)) - DAYS_TO_1970) * DAY_SECONDS * 1000);
  int64_t seconds = floor_divide(milliseconds, 1000);
  return store_instant(binding, row, (Instant){seconds, (uint32_t)((milliseconds - seconds * 1000) * MILLISECOND)},
                       false, fault);
}

static bool store_by_format(const Binding *binding, Word *row, const Value *value, Fault *fault) {
  char digits[NUMBER_TEXT_BYTES];
  Bytes text = value->kind == VALUE_TEXT ? text_trim(value->text) : bytes_of("");
  // A format such as %Y%m%d gives text that a sender may well write as a number.
  if (value->kind == VALUE_INTEGER) text = text_between(digits, cxx_write_integer(digits, value->integer));
  if (text.size == 0) return field_store(&binding->field, row, value, fault);
  ShownTime time;
  if (time_read(text, binding->time_format, &time))
    return store_instant(binding, row, time.instant, time.has_offset, fault);
  return fault_set(fault, REASON_TYPE, "`%s` is \"%.*s\", which is no time in its `format`, \"%s\"",
                   binding->field.name, EXCERPT(text), binding->time_format);
}

static bool is_marked_missing(const Binding *binding, const Value *value) {
  if (value->kind != VALUE_PACKED) return value_is_listed(value, binding->missing);
  Value first = packed_value_for(cursor_of(value->text), &as_written);
  return value_is_listed(&first, binding->missing);
}

// `field_store`, with the field's own ways of writing times and missing values.
static bool store(Binding *binding, Word *row, const Value *value, Fault *fault) {
  if (binding->missing->count && is_marked_missing(binding, value)) {
    return field_store(&binding->field, row, &(Value){.kind = VALUE_MISSING}, fault);
  }
  if (binding->counts_days) return store_days(binding, row, value, fault);
  if (binding->time_format) return store_by_format(binding, row, value, fault);
  ShownTime time;
  if (binding->field.type == TYPE_TIME && value->kind == VALUE_TEXT &&
      (time_read_usual(value->text, &binding->last_date, &time) || time_read(value->text, NULL, &time))) {
    return store_instant(binding, row, time.instant, time.has_offset, fault);
  }
  return field_store(&binding->field, row, value, fault);
}

// Loading ------------------------------------------------------------------------------------------------------------

static Value meta_value(const Binding *binding, const Record *record) {
  const Input *input = record->input->origin ? record->input->origin : record->input;
  Bytes payload = record->is_in_stream ? record->raw : (Bytes){input->data, input->size};
  switch (binding->meta) {
    case META_TOPIC:
      return (Value){record->is_in_stream ? VALUE_MISSING : VALUE_TEXT, .text = input->topic};
    case META_ARRIVAL:
      return (Value){VALUE_INSTANT, .instant = instant_of_time(input->arrival)};
    case META_INDEX:
      return (Value){VALUE_INTEGER, .integer = (int64_t)record->index + 1};
    case META_PAYLOAD:
      return (Value){VALUE_TEXT, .text = type_has_bytes(binding->field.type) ? payload : text_without_nuls(payload)};
    case META_KEY:
      return record->key;
    case META_ORDER:
      return (Value){VALUE_INTEGER, .integer = (int64_t)(record->input->number * RECORDS_IN_ORDER + record->number)};
    case META_RETAINED:
      return (Value){VALUE_BOOL, .integer = input->is_retained};
    default:
      return (Value){.kind = VALUE_MISSING};
  }
}

// If any part is missing, so is the whole.
static bool join_parts(Binding *binding, const Record *record, Value *whole, Fault *fault) {
  Buffer *joined = &binding->joined;
  buffer_truncate(joined, 0);
  for (const Place *place = binding->places; place < binding->places + binding->place_count; place++) {
    char digits[NUMBER_TEXT_BYTES];
    Value part;
    if (!record->load(record, place, &as_written, &part, fault)) return fault_prefix(fault, "`%s`: ", place->text);
    if (part.kind == VALUE_MISSING || value_is_listed(&part, binding->missing)) {
      *whole = (Value){.kind = VALUE_MISSING};
      return true;
    }
    if (part.kind == VALUE_INTEGER) {
      part.text = text_between(digits, cxx_write_integer(digits, part.integer));
    } else if (part.kind == VALUE_REAL && isfinite(part.real)) {
      part.text = text_between(digits, number_write_real(digits, part.real));
    } else if (part.kind != VALUE_TEXT) {
      return fault_set(fault, REASON_TYPE, "`%s`, a part of `%s`, is no text or number", place->text,
                       binding->field.name);
    }
    if (place > binding->places) buffer_append(joined, bytes_of(" "));
    buffer_append(joined, part.text);
  }
  *whole = (Value){VALUE_TEXT, .text = buffer_bytes(joined)};
  return !joined->overflowed ||
         fault_set(fault, REASON_RANGE, "the parts of `%s` are too long for it", binding->field.name);
}

static bool load(Binding *binding, const Record *record, Value *value, Fault *fault) {
  const Bytes *topic_parts = record->input->topic_parts;
  if (binding->topic_part && topic_parts && topic_parts[binding->topic_part - 1].data) {
    *value = (Value){VALUE_TEXT, .text = topic_parts[binding->topic_part - 1]};
    return true;
  }
  if (binding->joined.data) return join_parts(binding, record, value, fault);
  if (binding->place_count) return record->load(record, binding->places, &binding->field, value, fault);
  *value = meta_value(binding, record);
  return true;
}

bool binding_fill(Binding *binding, const Record *record, Word *row, Fault *fault) {
  Value value = {0};
  return load(binding, record, &value, fault) && store(binding, row, &value, fault);
}
