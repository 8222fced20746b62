#include "row/value.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "row/number_text.h"
#include "row/packed.h"
#include "row/time_text.h"

#define TWO_TO_THE_63 0x1p63

// Messages -----------------------------------------------------------------------------------------------------------

typedef struct Phrase {
  char text[80];
} Phrase;

static Phrase value_phrase(const Value *value) {
  Phrase phrase = {"a timestamp"};
  size_t room = sizeof phrase.text;
  if (value->kind == VALUE_BOOL) snprintf(phrase.text, room, "%s", value->integer ? "true" : "false");
  if (value->kind == VALUE_INTEGER) snprintf(phrase.text, room, "%" PRId64, value->integer);
  if (value->kind == VALUE_UNSIGNED) snprintf(phrase.text, room, "%" PRIu64, (uint64_t)value->integer);
  if (value->kind == VALUE_REAL) *number_write_real(phrase.text, value->real) = '\0';
  if (value->kind == VALUE_TEXT) snprintf(phrase.text, room, "\"%.*s\"", EXCERPT(value->text));
  if (value->kind == VALUE_PACKED) snprintf(phrase.text, room, "a value of type any");
  if (value->kind == VALUE_OTHER) snprintf(phrase.text, room, "%.*s", EXCERPT(value->text));
  return phrase;
}

static const char *unit_name(int64_t unit) {
  return unit == SECOND ? "s" : unit == MILLISECOND ? "ms" : unit == MICROSECOND ? "us" : "ns";
}

static Phrase type_phrase(const Field *field) {
  static const char *const names[] = {"int", "float", "bool", "string", "time", "any"};
  Phrase phrase;
  if (type_has_bytes(field->type)) {
    snprintf(phrase.text, sizeof phrase.text, "%s(%zu)", names[field->type], field->max_bytes);
  } else if (field->type == TYPE_TIME) {
    snprintf(phrase.text, sizeof phrase.text, "time(%s)", unit_name(field->unit));
  } else {
    snprintf(phrase.text, sizeof phrase.text, "%s", names[field->type]);
  }
  return phrase;
}

static bool wrong_type(const Field *field, const Value *value, const char *advice, Fault *fault) {
  return fault_set(fault, REASON_TYPE, "`%s` is %s, which is no %s%s", field->name, value_phrase(value).text,
                   type_phrase(field).text, advice);
}

static bool time_out_of_range(const Field *field, const Value *value, double amount, Fault *fault) {
  int64_t likely = field->unit;
  while (likely > 1 && fabs(amount) * (double)likely >= TWO_TO_THE_63) likely /= 1000;
  char advice[64] = "";
  if (likely != field->unit && fabs(amount) < TWO_TO_THE_63) {
    snprintf(advice, sizeof advice, "; it looks like \"time(%s)\"", unit_name(likely));
  }
  return fault_set(fault, REASON_RANGE, "`%s` is %s, which as %s is outside the years 1678 to 2261%s", field->name,
                   value_phrase(value).text, type_phrase(field).text, advice);
}

// One function for each type. `number` is the value itself, or the number that its text spells. ----------------------

static bool is_number(const Value *value) {
  return value->kind == VALUE_INTEGER || value->kind == VALUE_REAL || value->kind == VALUE_UNSIGNED;
}

static double as_real(const Value *number) {
  if (number->kind == VALUE_REAL) return number->real;
  return number->kind == VALUE_INTEGER ? (double)number->integer : (double)(uint64_t)number->integer;
}

static bool store_int(const Field *field, Word *cell, const Value *value, const Value *number, Fault *fault) {
  if (number->kind == VALUE_INTEGER) {
    cell->integer = number->integer;
    return true;
  }
  if (!is_number(number)) return wrong_type(field, value, "", fault);
  double real = as_real(number);
  // Text for an integer just below -2^63 rounds to -2^63, so that value is accepted only if it came as a float.
  if (fabs(real) >= TWO_TO_THE_63 && !(real == -TWO_TO_THE_63 && value->kind == VALUE_REAL)) {
    return fault_set(fault, REASON_RANGE, "`%s` is %s, which is past 64 bits; \"float\" or \"string\" would take it",
                     field->name, value_phrase(value).text);
  }
  if (real != trunc(real)) return wrong_type(field, value, "; \"float\" would take it", fault);
  cell->integer = (int64_t)real;
  return true;
}

static bool store_bool(const Field *field, Word *cell, const Value *value, Fault *fault) {
  if (value->kind == VALUE_BOOL) {
    cell->integer = value->integer != 0;
    return true;
  }
  Bytes text = value->kind == VALUE_TEXT ? text_trim(value->text) : bytes_of("");
  cell->integer = text_is_like(text, bytes_of("true")) || bytes_equal(text, bytes_of("1"));
  if (cell->integer || text_is_like(text, bytes_of("false")) || bytes_equal(text, bytes_of("0"))) return true;
  return wrong_type(field, value, value->kind == VALUE_INTEGER ? "; \"int\" would take it" : "", fault);
}

static bool store_string(const Field *field, Word *row, const Value *value, Fault *fault) {
  Phrase digits = {""};
  Bytes text = value->text;
  if (value->kind == VALUE_INTEGER) {
    text = text_between(digits.text, cxx_write_integer(digits.text, value->integer));
  } else if (value->kind == VALUE_UNSIGNED) {
    digits = value_phrase(value);
    text = bytes_of(digits.text);
  } else if (value->kind != VALUE_TEXT) {
    return wrong_type(field, value, "", fault);
  }
  if (text.size > field->max_bytes) {
    return fault_set(fault, REASON_RANGE, "`%s` is %s, which is too long for %s; \"string(%zu)\" would take it",
                     field->name, value_phrase(value).text, type_phrase(field).text, text.size);
  }
  field_set_text(field, row, text);
  return true;
}

static bool store_time(const Field *field, Word *cell, const Value *value, const Value *number, Fault *fault) {
  if (is_number(number)) {
    bool fits = number->kind == VALUE_INTEGER ? !__builtin_mul_overflow(number->integer, field->unit, &cell->integer)
                                              : time_of_real(as_real(number), field->unit, &cell->integer);
    return fits || time_out_of_range(field, value, as_real(number), fault);
  }
  Instant instant;
  if (value->kind == VALUE_INSTANT) {
    instant = value->instant;
  } else if (value->kind != VALUE_TEXT) {
    return wrong_type(field, value, "", fault);
  } else if (!time_from_text(value->text, NULL, NULL, &instant)) {
    return wrong_type(field, value,
                      "; a date must exist and start with its year, or else the field needs a `format` that says which "
                      "is the day, such as \"%d/%m/%Y %H:%M\" or \"%m/%d/%Y\"",
                      fault);
  }
  return instant_to_time(instant, &cell->integer) || time_out_of_range(field, value, 0, fault);
}

static bool store_missing(const Field *field, Word *row, const char *what, Fault *fault) {
  if (field->is_event_time) return fault_set(fault, REASON_MISSING, "`%s`, the row's time, is %s", field->name, what);
  if (!field->optional) {
    return fault_set(fault, REASON_MISSING, "`%s` is %s; \"%s?\" would allow that", field->name, what,
                     type_phrase(field).text);
  }
  field_set_missing(field, row);
  return true;
}

// A null, and a NaN in JSON, are missing as they are for any other type. Inside a list or map they stay.
static bool store_any(const Field *field, Word *row, const Value *value, Fault *fault) {
  if (value->kind == VALUE_OTHER) return wrong_type(field, value, "", fault);
  Token first = {.value = *value};
  if (value->kind == VALUE_PACKED)
    packed_next(&(Cursor){value->text.data, value->text.data + value->text.size}, &first);
  if (first.value.kind == VALUE_MISSING ||
      (first.value.kind == VALUE_LITERAL && !literal_has_digits(first.value.text))) {
    return store_missing(field, row, "missing", fault);
  }
  size_t size = packed_size(value);
  if (size > field->max_bytes) {
    return fault_set(fault, REASON_RANGE, "`%s` takes %zu bytes, which is too long for %s; \"any(%zu)\" would take it",
                     field->name, size, type_phrase(field).text, size);
  }
  packed_write((char *)(row + field->at), value);
  field_end_text(field, row, size);
  return true;
}

// Strips a fraction of only zeros, so that "9007199254740993.0", which no float holds, is read as an exact integer.
static Bytes without_zero_fraction(Bytes text) {
  size_t size = text.size;
  while (size && text.data[size - 1] == '0') size--;
  return size > 1 && text.data[size - 1] == '.' && is_digit(text.data[size - 2]) ? (Bytes){text.data, size - 1} : text;
}

static bool store_present(const Field *field, Word *row, const Value *value, const Value *number, Fault *fault) {
  Word *cell = row + field->at;
  switch (field->type) {
    case TYPE_INT:
      return store_int(field, cell, value, number, fault);
    case TYPE_FLOAT:
      if (!is_number(number)) return wrong_type(field, value, "", fault);
      cell->real = as_real(number);
      return true;
    case TYPE_BOOL:
      return store_bool(field, cell, value, fault);
    case TYPE_STRING:
      return store_string(field, row, value, fault);
    default:
      return store_time(field, cell, value, number, fault);
  }
}

__attribute__((noinline)) static bool store_converted(const Field *field, Word *row, const Value *value, Fault *fault) {
  if (value->kind == VALUE_MISSING) return store_missing(field, row, "missing", fault);
  if (field->type == TYPE_ANY) return store_any(field, row, value, fault);
  Value spelled, literal = {0};
  if (value->kind == VALUE_LITERAL) {
    // As text, a long number keeps all its digits for an int or a string.
    literal = (Value){VALUE_TEXT, .text = value->text};
    if (!literal_has_digits(value->text)) number_from_text(value->text, &literal);
    value = &literal;
  }
  const Value *number = value;
  if (value->kind == VALUE_TEXT && field->type != TYPE_STRING) {
    Bytes text = text_trim(value->text);
    if (text.size == 0) return store_missing(field, row, "empty", fault);
    if (number_from_text(field->type == TYPE_INT ? without_zero_fraction(text) : text, &spelled)) number = &spelled;
  }
  if (number->kind == VALUE_REAL && !isfinite(number->real)) {
    const char *what = isnan(number->real) ? "NaN, which counts as missing" : "infinite, which counts as missing";
    return store_missing(field, row, what, fault);
  }
  if (!store_present(field, row, value, number, fault)) return false;
  field_set_present(field, row);
  return true;
}

// Fast paths come first: most values already have their field's type and need no conversion.
bool field_store(const Field *field, Word *row, const Value *value, Fault *fault) {
  Word *cell = row + field->at;
  int64_t time = 0;
  if (value->kind == VALUE_REAL && field->type == TYPE_FLOAT && isfinite(value->real)) {
    cell->real = value->real;
  } else if (value->kind == VALUE_INTEGER && field->type == TYPE_INT) {
    cell->integer = value->integer;
  } else if (value->kind == VALUE_TEXT && field->type == TYPE_STRING && value->text.size <= field->max_bytes) {
    field_set_text(field, row, value->text);
  } else if (value->kind == VALUE_INTEGER && field->type == TYPE_TIME &&
             !__builtin_mul_overflow(value->integer, field->unit, &time)) {
    cell->integer = time;
  } else {
    return store_converted(field, row, value, fault);
  }
  field_set_present(field, row);
  return true;
}
