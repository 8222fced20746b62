// Numbers as spreadsheets write them: with a decimal comma, or with their thousands set apart.
#ifndef WEIR_CODEC_READ_CSV_NUMBER_H
#define WEIR_CODEC_READ_CSV_NUMBER_H

#include "row/value.h"

typedef struct NumberStyle {
  char decimal;  // the mark that the script has named or the file has shown; 0 while there is none
  char assumed;  // the mark that was taken for decimals before that, or 0
  bool is_named;
  bool prefers_comma;  // as files with `;` between their cells do
} NumberStyle;

// Turns a cell's text into a number where it spells one, and else leaves it. Fails where it could be either of two.
bool csv_number_read(NumberStyle *style, const Field *field, Value *cell, Fault *fault);

// Whether the text is one that programs write where a number is missing, such as "NA".
bool csv_may_mean_missing(Bytes text);

#endif
