// Numbers as spreadsheets write them: with a decimal comma, or with thousands separators.
#ifndef WEIR_CODEC_READ_CSV_NUMBER_H
#define WEIR_CODEC_READ_CSV_NUMBER_H

#include "row/value.h"

typedef struct NumberStyle {
  char decimal;  // the decimal mark that the script named or the file has shown; 0 while unknown
  char assumed;  // the decimal mark that was guessed while `decimal` was unknown, or 0
  bool is_named;
  bool has_shown_comma;  // some number has had a decimal comma, even if `decimal` has been a point since
  bool prefers_comma;    // set for files with `;` between their cells
} NumberStyle;

// Turns a cell's text into a number if it spells one, and else leaves it as text. Fails if the number is ambiguous, as
// 1,234 can be, or contradicts the `decimal` option.
bool csv_number_read(NumberStyle *style, const Field *field, Value *cell, Fault *fault);

// Whether the text is one that programs write where a number is missing, such as "NA".
bool csv_may_mean_missing(Bytes text);

#endif
