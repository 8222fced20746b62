// Splits a batched message that an encoder has made. This is rare, so it takes its memory from the heap.
#ifndef WEIR_CODEC_WRITE_BATCH_H
#define WEIR_CODEC_WRITE_BATCH_H

#include "base/plan.h"

typedef enum BatchFraming { BATCH_MSGPACK, BATCH_JSON, BATCH_CSV, BATCH_LINES } BatchFraming;

typedef struct BatchFormat {
  BatchFraming framing;
  bool is_compressed, is_gzip;
} BatchFormat;

// From an encoder's `format` and `compression`.
BatchFormat batch_format_of(const Plan *encoder);

// Makes two messages, each with half the records; the caller frees their `data`. False if the message has fewer than
// two, or there is no memory.
bool batch_halve(BatchFormat format, Bytes message, Buffer halves[2]);

// The caller frees the result's `data`, which is NULL if the message is not compressed.
Buffer batch_decompress(BatchFormat format, Bytes message);

#endif
