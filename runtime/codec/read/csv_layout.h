// Finds the table in a CSV file for which no fields have been declared, as `weir peek` and `weir send` must. A source
// needs none of this: it knows its header by the names of its fields.
#ifndef WEIR_CODEC_READ_CSV_LAYOUT_H
#define WEIR_CODEC_READ_CSV_LAYOUT_H

#include "codec/read/csv_cells.h"

typedef struct CsvLayout {
  char delimiter;
  const char *header;  // where its line starts; NULL if the text has no row yet
  const char *data;    // where the line after the header and any rows of units starts
  bool has_names;      // false if the header looks like data, so that the file may have no header
} CsvLayout;

// `cells` is scratch space. In a file without a header, the first row is reported as the header.
CsvLayout csv_layout_of(CsvCells *cells, Cursor text, bool is_last);

// `csv_layout_of` for a text of any size, with scratch memory that it allocates itself. False if out of memory.
bool csv_layout_find(Bytes text, bool is_last, CsvLayout *layout);

#endif
