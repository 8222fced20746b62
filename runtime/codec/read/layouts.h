// A feed repeats its layout: the same keys, in the same order, with other values between them. This cache learns
// layouts from records that a parser has read, and then reads records straight into rows, checking the constant bytes
// with a few wide compares. It takes only records that give a row; any other is left to the parser.
#ifndef WEIR_CODEC_READ_LAYOUTS_H
#define WEIR_CODEC_READ_LAYOUTS_H

#include "codec/read/reader.h"

typedef struct Layouts Layouts;

// It learns nothing for a source whose rows depend on more than their record's own values and message.
Layouts *layouts_create(Reader *reader, bool is_json);

// Both read up to `most` records, or until one has no known layout, and return how many. INPUT_PADDING bytes follow
// the cursor's end. The second also passes the space between records, and counts lines.
size_t layouts_read_msgpack(Layouts *layouts, Cursor *records, size_t most, const Input *input, Decoded *out);
size_t layouts_read_json(Layouts *layouts, Cursor *records, size_t most, const Input *input, Decoded *out);

// A reader's `decode_one`.
bool layouts_read_one_msgpack(Decoder *decoder, Bytes payload, const Input *message, Word *row);
bool layouts_read_one_json(Decoder *decoder, Bytes payload, const Input *message, Word *row);

// Offers the reader's record at hand, which has just given a row.
void layouts_learn(Layouts *layouts);

#endif
