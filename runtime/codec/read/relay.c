#include "codec/read/relay.h"

void *relay_create(const DecoderSetup *setup, size_t size, Decoder *inner, uint64_t made_bytes) {
  if (!inner) return NULL;
  Relay *relay = arena_take(setup->arena, 1, size);
  *relay = (Relay){.decoder = {.open = relay_open,
                               .decode = relay_decode_message,
                               .persist = relay_persist,
                               .close = relay_close,
                               .library_bytes = inner->library_bytes},
                   .setup = *setup,
                   .inner = inner,
                   .made = padded_buffer(setup->arena, made_bytes)};
  return relay;
}

bool relay_open(Decoder *decoder, Fault *fault) {
  Decoder *inner = ((Relay *)decoder)->inner;
  return !inner->open || inner->open(inner, fault);
}

void relay_close(Decoder *decoder) {
  Decoder *inner = ((Relay *)decoder)->inner;
  if (inner->close) inner->close(inner);
}

void relay_persist(Decoder *decoder, Archive *archive) {
  Relay *relay = (Relay *)decoder;
  relay->inner->persist(relay->inner, archive);
  archive_bool(archive, &relay->is_midway);
  archive_buffer(archive, &relay->made);
  relay->input.at = archive_count(archive, relay->input.at, relay->made.size);
}

DecodeResult relay_pass(Relay *relay, Decoded *out, Fault *fault) {
  DecodeResult result = relay->inner->decode(relay->inner, &relay->input, out, fault);
  relay->decoder.records = relay->inner->records + relay->rejects;
  return result;
}

void relay_reject(Relay *relay, Bytes bytes, const Fault *fault, Decoded *out) {
  decoded_reject_bytes(out, fault, bytes);
  relay->rejects++;
  relay->decoder.records++;
}

static bool convert(Relay *relay, const Input *message, Decoded *out, Fault *fault) {
  if (message->size > relay->setup.message_limit) {
    fault_too_large(fault, &relay->setup, "the message");
  } else if (relay->convert(relay, message, fault)) {
    return relay->made.size;
  }
  relay_reject(relay, (Bytes){message->data, message->size}, fault, out);
  return false;
}

DecodeResult relay_decode_message(Decoder *decoder, Input *message, Decoded *out, Fault *fault) {
  Relay *relay = (Relay *)decoder;
  if (relay->is_midway || convert(relay, message, out, fault)) {
    size_t at = relay->input.at;
    relay->input = *message;
    relay->input.data = relay->made.data;
    relay->input.size = relay->made.size;
    relay->input.at = at;
    if (relay->hides_payload) relay->input.origin = message;
    relay->is_midway = relay_pass(relay, out, fault) == DECODE_FULL;
    if (relay->is_midway) return DECODE_FULL;
  }
  buffer_truncate(&relay->made, 0);
  relay->input.at = 0;
  message->at = message->size;
  return DECODE_DONE;
}
