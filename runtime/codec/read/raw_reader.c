// For a source whose fields are all `meta`: each message is one row, and its payload may be any bytes.
#include "codec/read/formats.h"
#include "codec/read/reader.h"

static DecodeResult decode(Decoder *decoder, Input *input, Decoded *out, Fault *fault) {
  Reader *reader = (Reader *)decoder;
  if (!decoded_room(out)) return DECODE_FULL;
  reader->record.raw = (Bytes){input->data, input->size};
  if (input->size == 0 || reader_admits(reader, input, out)) reader_emit(reader, input, out);
  return reader_done(reader, input);
}

Decoder *raw_reader_create(const DecoderSetup *setup, Fault *fault) {
  Reader *reader = reader_create(setup, sizeof *reader, fault);
  if (!reader) return NULL;
  reader->decoder.decode = decode;
  return &reader->decoder;
}
