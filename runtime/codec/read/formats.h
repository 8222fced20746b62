// The readers of the formats, for the catalog in decoder.c. Each gives NULL on a fault.
#ifndef WEIR_CODEC_READ_FORMATS_H
#define WEIR_CODEC_READ_FORMATS_H

#include "codec/codec.h"

Decoder *msgpack_reader_create(const DecoderSetup *setup, Fault *fault);
Decoder *json_reader_create(const DecoderSetup *setup, Fault *fault);
Decoder *csv_reader_create(const DecoderSetup *setup, Fault *fault);
Decoder *csv_leaves_create(const DecoderSetup *setup, Fault *fault);
Decoder *raw_reader_create(const DecoderSetup *setup, Fault *fault);

#endif
