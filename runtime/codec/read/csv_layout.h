// Finds the table in a CSV file for which no fields have been declared, as `weir peek` and `weir send` must. A source
// needs none of this: it knows its header by the names of its fields.
#ifndef WEIR_CODEC_READ_CSV_LAYOUT_H
#define WEIR_CODEC_READ_CSV_LAYOUT_H

#include "codec/read/csv_cells.h"

typedef struct CsvLayout {
  char delimiter;
  const char *header;  // where its line starts; NULL if the text has no row yet
  const char *data;    // where the line after the header and any rows of units starts
  bool has_names;      // else the header looks like data, and the file may have none
} CsvLayout;

// `cells` is room to work in. A file without a header gets its first row as one.
CsvLayout csv_layout_of(CsvCells *cells, Cursor text, bool is_last);

// The same for a text of any size, in memory of its own. False if there is not enough.
bool csv_layout_find(Bytes text, bool is_last, CsvLayout *layout);

#endif
