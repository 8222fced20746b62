// Turns one JSON record into msgpack. Legal order: init, open, pack, close.
#ifndef WEIR_CODEC_READ_JSON_PACK_H
#define WEIR_CODEC_READ_JSON_PACK_H

#include "base/cxx.h"
#include "codec/codec.h"

typedef struct JsonPacker {
  const DecoderSetup *setup;
  CxxJson *parser;
  char *start, *to;
  Bytes bad_atom;
} JsonPacker;

// Returns the bytes that `open` allocates.
uint64_t json_packer_init(JsonPacker *packer, const DecoderSetup *setup);
bool json_packer_open(JsonPacker *packer, Fault *fault);
void json_packer_close(JsonPacker *packer);

// `json` is a map or list within the message limit, with padding after it. `packed` lasts until the next call.
bool json_pack(JsonPacker *packer, Bytes json, Bytes *packed, Fault *fault);

#endif
