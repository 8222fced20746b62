// A sink's `merge`: the map in one field, with the row's other fields in place of its own or after them.
#ifndef WEIR_CODEC_WRITE_MERGE_H
#define WEIR_CODEC_WRITE_MERGE_H

#include "codec/write/writer.h"

// Makes a writer that has `value` write each row as that merged map.
void merge_into(Writer *writer, const EncoderSetup *setup);

#endif
