// What the fuzz targets share.
#ifndef WEIR_SPEC_FUZZ_SUPPORT_H
#define WEIR_SPEC_FUZZ_SUPPORT_H

#include "base/plan.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);  // NOLINT(readability-identifier-naming)

// Stops the run, so that libFuzzer keeps the input.
void require(bool holds, const char *what);

// Plans as literals. `key` is NULL in a list.
#define TEXT(key, value)                                 \
  {                                                      \
    PLAN_TEXT, key, .text = { value, sizeof(value) - 1 } \
  }
#define INTEGER(key, value) \
  { PLAN_INTEGER, key, .integer = (value) }
#define FLAG(key) \
  { PLAN_BOOL, key, .integer = 1 }
#define TABLE(key, ...) \
  { PLAN_TABLE, key, .items = (const Plan[]){__VA_ARGS__}, .count = sizeof((const Plan[]){__VA_ARGS__}) / sizeof(Plan) }

// Decodes the data as `format` in several ways that must agree: with and without the fast way, whole and in small
// windows, and resumed from saved state. Its first two bytes choose the source's options and the window.
void fuzz_decoding(const char *format, Bytes data);

#endif
