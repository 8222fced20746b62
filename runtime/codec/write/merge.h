// A sink's `merge`: writes the map held in one field, with the row's other fields added as entries. A field replaces
// the map's entry of the same name, or else is appended.
#ifndef WEIR_CODEC_WRITE_MERGE_H
#define WEIR_CODEC_WRITE_MERGE_H

#include "codec/write/writer.h"

// Makes a writer that has `value` write each row as that merged map.
void merge_into(Writer *writer, const EncoderSetup *setup);

#endif
