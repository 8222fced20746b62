// A CSV file whose header is known: from the cells of a record to a row.
#ifndef WEIR_CODEC_READ_CSV_TABLE_H
#define WEIR_CODEC_READ_CSV_TABLE_H

#include "codec/read/csv_header.h"
#include "codec/read/csv_number.h"
#include "codec/read/reader.h"

typedef struct CsvTable {
  Reader reader;
  CsvCells cells;
  CsvHeader header;
  NumberStyle numbers;
  const Plan *missing;  // what cells say for no value
} CsvTable;

bool csv_table_store(CsvTable *self, const Input *input, Word *row, Fault *fault);

#endif
