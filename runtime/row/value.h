// One value on its way into or out of a row: what a codec has read, or what a function sees or returns.
#ifndef WEIR_ROW_VALUE_H
#define WEIR_ROW_VALUE_H

#include "base/fault.h"
#include "row/calendar.h"
#include "row/schema.h"

typedef enum ValueKind {
  VALUE_MISSING,
  VALUE_BOOL,
  VALUE_INTEGER,
  VALUE_REAL,
  VALUE_TEXT,
  VALUE_OTHER,   // fits no field; `text` says what it is, such as "a table"
  VALUE_PACKED,  // `text` is one sound msgpack value: what an `any` holds
  // Only decoders make these three.
  VALUE_UNSIGNED,  // `integer` holds the bits of a number from 2^63 to 2^64-1
  VALUE_INSTANT,
  VALUE_LITERAL,  // `text` is a JSON number that 64 bits would change, or a NaN or infinity
} ValueKind;

typedef struct Value {
  ValueKind kind;
  union {
    int64_t integer;  // also a boolean
    double real;
    Bytes text;
    Instant instant;
  };
} Value;

// A time in its declared unit: an integer where whole, else a float.
static inline Value value_of_time(int64_t time, int64_t unit) {
  int64_t whole = time / unit, rest = time % unit;
  if (rest == 0) return (Value){VALUE_INTEGER, .integer = whole};
  return (Value){VALUE_REAL, .real = (double)whole + (double)rest / (double)unit};
}

// A finite number of units as a time, with its fraction rounded to the microsecond. False if it does not fit.
static inline bool time_of_real(double real, int64_t unit, int64_t *time) {
  if (!(real > -0x1p63 && real < 0x1p63)) return false;
  int64_t whole = (int64_t)real - ((double)(int64_t)real > real);
  double microseconds = (real - (double)whole) * (double)unit / 1000;
  int64_t rounded = (int64_t)microseconds + (microseconds - (double)(int64_t)microseconds >= 0.5);
  return !__builtin_mul_overflow(whole, unit, time) && !__builtin_add_overflow(*time, rounded * 1000, time);
}

// A field as functions and sinks see it. Text points into the row.
static inline Value field_load(const Field *field, const Word *row) {
  if (field_is_missing(field, row)) return (Value){.kind = VALUE_MISSING};
  switch (field->type) {
    case TYPE_INT:
      return (Value){VALUE_INTEGER, .integer = row[field->at].integer};
    case TYPE_FLOAT:
      return (Value){VALUE_REAL, .real = row[field->at].real};
    case TYPE_BOOL:
      return (Value){VALUE_BOOL, .integer = row[field->at].integer};
    case TYPE_STRING:
      return (Value){VALUE_TEXT, .text = field_text(field, row)};
    case TYPE_ANY:
      return (Value){field_text(field, row).size ? VALUE_PACKED : VALUE_MISSING, .text = field_text(field, row)};
    default:
      return value_of_time(row[field->at].integer, field->unit);
  }
}

// Checks a value against a field and writes its cell: the one place with the rules for what each type takes.
// Fails with a `missing`, `type` or `range` fault that names the field.
bool field_store(const Field *field, Word *row, const Value *value, Fault *fault);

// Whether `value` equals the float that `field_load` gives for this time field. Storing that float would round the
// time.
static inline bool field_reads_as(const Field *field, const Word *row, const Value *value) {
  if (field->type != TYPE_TIME || value->kind != VALUE_REAL) return false;
  Value held = field_load(field, row);
  return held.kind == VALUE_REAL && held.real == value->real;
}

#endif
