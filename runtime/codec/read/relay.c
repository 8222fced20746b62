#include "codec/read/relay.h"

#include <inttypes.h>

#include "codec/write/json_text.h"

static void persist_between_messages(Decoder *decoder, Archive *archive) {
  Decoder *inner = ((Relay *)decoder)->inner;
  inner->persist_between_messages(inner, archive);
}

void relay_restart(Decoder *decoder) {
  Relay *relay = (Relay *)decoder;
  relay->inner->restart(relay->inner);
  relay->is_midway = false;
  relay->input.at = 0;
  buffer_truncate(&relay->made, 0);
}

void *relay_create(const DecoderSetup *setup, size_t size, Decoder *inner, uint64_t made_bytes) {
  if (!inner) return NULL;
  Relay *relay = arena_take(setup->arena, 1, size);
  *relay = (Relay){.decoder = {.open = relay_open,
                               .decode = relay_decode_message,
                               .persist = relay_persist,
                               .persist_between_messages = persist_between_messages,
                               .restart = relay_restart,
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

static void reject(Relay *relay, const Input *message, Fault *fault, Decoded *out) {
  char room[SHOWN_BYTES * JSON_TEXT_GROWTH + 2];
  Buffer shown = {.data = room, .capacity = sizeof room};
  json_write_text(&shown, (Bytes){message->data, min_size(message->size, SHOWN_BYTES)});
  if (message->line) fault_prefix(fault, "line %" PRIu64 ": ", message->line);
  decoded_reject_unreadable(out, fault, buffer_bytes(&shown));
  relay->rejects++;
  relay->decoder.records++;
}

static bool convert(Relay *relay, const Input *message, Decoded *out, Fault *fault) {
  if (message->size > relay->setup.message_limit) {
    fault_too_large(fault, &relay->setup, "the message");
  } else if (relay->convert(relay, message, fault)) {
    return relay->made.size;
  }
  reject(relay, message, fault, out);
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
