#include "codec/read/relay.h"
#include "codec/zlib_memory.h"

enum {
  POOL_BYTES = 64 * 1024,  // zconf.h: the 32 KiB window and about 7 KiB more
  EITHER_WRAPPER = 32,     // added to the window bits: zlib or gzip
};

typedef struct Inflater {
  Relay relay;
  z_stream stream;
} Inflater;

// Inflating stops at the message limit, which bounds the cost of a small message that expands hugely. Several streams
// may follow each other, as gzip allows.
static bool convert(Relay *relay, const Input *message, Fault *fault) {
  z_stream *stream = &((Inflater *)relay)->stream;
  stream->next_in = (const Bytef *)message->data;
  stream->avail_in = (uInt)message->size;
  stream->next_out = (Bytef *)relay->made.data;
  stream->avail_out = (uInt)relay->made.capacity;
  int result = Z_OK;
  do {
    inflateReset(stream);
    result = inflate(stream, Z_FINISH);
  } while (result == Z_STREAM_END && stream->avail_in);
  relay->made.size = relay->made.capacity - stream->avail_out;
  if (relay->made.size > relay->setup.message_limit) {
    fault_too_large(fault, &relay->setup, "decompressed, the message");
    return false;
  }
  if (result == Z_STREAM_END) return relay->made.size || fault_set(fault, REASON_MALFORMED, "the message is empty");
  return fault_set(fault, REASON_MALFORMED, "the message is no sound zlib or gzip: %s",
                   stream->msg ? stream->msg : "it is cut short");
}

static bool open_stream(Decoder *decoder, Fault *fault) {
  int result = inflateInit2(&((Inflater *)decoder)->stream, ZLIB_WINDOW_BITS + EITHER_WRAPPER);
  return result == Z_OK ? relay_open(decoder, fault) : fault_set(fault, REASON_ERROR, "zlib: %s", zError(result));
}

Decoder *inflater_create(const DecoderSetup *setup, Decoder *inner) {
  Inflater *self = relay_create(setup, sizeof *self, inner, (uint64_t)setup->message_limit + 1);
  if (!self) return NULL;
  zlib_use_arena(&self->stream, setup->arena, POOL_BYTES);
  self->relay.convert = convert;
  self->relay.decoder.open = open_stream;
  return &self->relay.decoder;
}
