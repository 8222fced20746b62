// Rows and their fields.
//
// A row is a fixed run of words: its time, then one cell per field, in the fields' order. So a step that adds fields
// keeps its input as a prefix. A cell is
//   int, bool (0 or 1), time (nanoseconds)   one word, `integer`
//   float                                    one word, `real`, always finite
//   string(N)                                the bytes, zeros, and the length in the last four bytes
//   any(N)                                   the same, where the bytes are one sound msgpack value
// and, if the field is optional, one more word that is 1 when the value is missing. The rest of a missing cell is
// zero. Equal values therefore have equal cells, but for 0.0 and -0.0.
#ifndef WEIR_ROW_SCHEMA_H
#define WEIR_ROW_SCHEMA_H

#include "base/archive.h"
#include "base/arena.h"
#include "base/plan.h"

typedef enum Type { TYPE_INT, TYPE_FLOAT, TYPE_BOOL, TYPE_STRING, TYPE_TIME, TYPE_ANY } Type;

typedef struct Field {
  const char *name;
  Type type;
  bool optional;
  size_t at;           // the cell's first word in the row
  size_t value_words;  // without the missing flag
  size_t max_bytes;    // of a string or an `any`
  int64_t unit;        // nanoseconds in a time's declared unit
  bool is_event_time;  // of its source, so it cannot be made optional
} Field;

typedef struct Schema {
  const Field *fields;
  size_t count;
  size_t words;                        // of a whole row
  const struct Schema *without_order;  // set by `schema_with_order`; else NULL
} Schema;

// Both read what lua/weir/fields.lua makes. A lone field is placed at word `at`.
Field field_from_plan(const Plan *field, size_t at);
const Schema *schema_from_plan(Arena *arena, const Plan *fields);

// The same fields plus a hidden `order` field: a number that rises from each message of an input to the next. A union
// uses it to put rows of equal time, from several sources of that input, back in the order of their messages.
const Schema *schema_with_order(Arena *arena, const Schema *schema);

static inline const Schema *schema_as_seen(const Schema *schema) {
  return schema->without_order ? schema->without_order : schema;
}

// The schema must come from `schema_with_order`.
static inline int64_t row_order(const Schema *schema, const Word *row) { return row[schema->words - 1].integer; }

// NULL if there is none.
const Field *schema_find(const Schema *schema, const char *name);

static inline int64_t row_time(const Word *row) { return row[0].integer; }

// Whether the cell holds bytes and their length, rather than one word.
static inline bool type_has_bytes(Type type) { return type == TYPE_STRING || type == TYPE_ANY; }

static inline size_t field_words(const Field *field) { return field->value_words + field->optional; }

static inline bool field_is_missing(const Field *field, const Word *row) {
  return field->optional && row[field->at + field->value_words].bits;
}

// Call after writing the value's words.
static inline void field_set_present(const Field *field, Word *row) {
  if (field->optional) row[field->at + field->value_words].bits = 0;
}

// The field must be optional.
static inline void field_set_missing(const Field *field, Word *row) {
  memset(row + field->at, 0, field->value_words * sizeof(Word));
  row[field->at + field->value_words].bits = 1;
}

// An integer that sorts as the number does, but with -0.0 before 0.0. Applied to a key, it gives the number back.
static inline Word number_order_key(Type type, Word number) {
  if (type != TYPE_FLOAT) return number;
  return (Word){.bits = number.integer < 0 ? number.bits ^ INT64_MAX : number.bits};
}

static inline Bytes cell_text(const Word *cell, size_t value_words) {
  return (Bytes){(const char *)cell, (size_t)(cell[value_words - 1].bits >> 32)};
}

static inline Bytes field_text(const Field *field, const Word *row) {
  return cell_text(row + field->at, field->value_words);
}

// Completes a cell whose first `size` bytes have been written in place.
static inline void field_end_text(const Field *field, Word *row, size_t size) {
  Word *cell = row + field->at;
  memset((char *)cell + size, 0, field->value_words * sizeof(Word) - size);
  cell[field->value_words - 1].bits |= (uint64_t)size << 32;
  field_set_present(field, row);
}

// The text must fit `max_bytes`.
static inline void field_set_text(const Field *field, Word *row, Bytes text) {
  Word *cell = row + field->at;
  memset(cell, 0, (field->value_words - 1) * sizeof(Word));
  cell[field->value_words - 1].bits = (uint64_t)text.size << 32;
  if (text.size) memcpy(cell, text.data, text.size);
  field_set_present(field, row);
}

// Orders two values of a field's type, neither missing: negative, zero or positive. Strings go by their bytes,
// and so does an `any`, in an order that means nothing to a user.
int cell_compare(const Field *field, const Word *a, const Word *b);

// Whether a loaded cell follows the layout described at the top of this file. Its missing flag is not checked.
bool cell_is_valid(const Field *field, const Word *cell);

#endif
