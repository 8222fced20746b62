// Decoders that turn their input into other bytes and feed those to an inner decoder.
#ifndef WEIR_CODEC_READ_RELAY_H
#define WEIR_CODEC_READ_RELAY_H

#include "codec/read/reader.h"

typedef struct Relay Relay;

struct Relay {
  Decoder decoder;
  DecoderSetup setup;
  Decoder *inner;
  Buffer made;  // with padding after its capacity
  Input input;  // the inner decoder's view of `made`
  bool is_midway;
  bool hides_payload;  // `meta = "payload"` should give the original message, not `made`
  uint64_t rejects;    // the relay's own rejects, which count as records
  // For `relay_decode_message`: fills `made` from one message. Leaving it empty gives no rows.
  bool (*convert)(Relay *self, const Input *message, Fault *fault);
};

// Takes `size` bytes for a structure that starts with a Relay. Returns NULL if `inner` is NULL.
void *relay_create(const DecoderSetup *setup, size_t size, Decoder *inner, uint64_t made_bytes);

bool relay_open(Decoder *decoder, Fault *fault);
void relay_persist(Decoder *decoder, Archive *archive);
void relay_restart(Decoder *decoder);
void relay_close(Decoder *decoder);

// Runs the inner decoder on `input`.
DecodeResult relay_pass(Relay *relay, Decoded *out, Fault *fault);

// One message, through `convert` and then the inner decoder.
DecodeResult relay_decode_message(Decoder *decoder, Input *message, Decoded *out, Fault *fault);

// Messages to messages: zlib or gzip; and the script's `format` function, whose result goes on as msgpack.
Decoder *inflater_create(const DecoderSetup *setup, Decoder *inner);
Decoder *function_reader_create(const DecoderSetup *setup, Decoder *inner);

// Text in another `encoding` to UTF-8, a file as a file and a message as a message.
Decoder *transcoder_create(const DecoderSetup *setup, Decoder *inner);

// A file to one message for each line that is not empty.
Decoder *line_splitter_create(const DecoderSetup *setup, Decoder *inner);

#endif
