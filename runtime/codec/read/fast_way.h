// The fast way to read msgpack and JSON. It finds the paths in a batch of records without parsing them (layouts.h,
// json_scan.h), and then fills the rows one field at a time. It takes only records that give no reject and at most one
// row for each source. It leaves all others to the parser, so every reject and its text comes from the parser.
#ifndef WEIR_CODEC_READ_FAST_WAY_H
#define WEIR_CODEC_READ_FAST_WAY_H

#include "codec/read/reader.h"

typedef struct FastWay FastWay;

// For JSON, `scratch` is where values are parsed to, with room for a whole record. For msgpack it is NULL.
FastWay *fast_way_create(Reader *reader, Buffer *scratch);

// Takes up to `most` records, and returns how many. It takes fewer only at the end of the input, when a source is full,
// or at a record that needs the parser. In JSON it also skips the space after each record, and counts lines.
size_t fast_way_read(FastWay *self, Input *input, size_t most, Decoded *out);

// A reader's `decode_one`.
bool fast_way_read_one(FastWay *self, Bytes payload, const Input *message, Word *row);

#endif
