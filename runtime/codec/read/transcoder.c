#include <errno.h>
#include <iconv.h>

#include "codec/read/relay.h"

enum { ICONV_BYTES = 128 * 1024 };  // iconv's buffers, and the table of a single-byte encoding

typedef struct Transcoder {
  Relay relay;
  iconv_t converter;
  bool is_open;
} Transcoder;

// Converts as many whole characters as fit. An invalid sequence becomes the byte 0xff, which is invalid UTF-8, so that
// the inner decoder rejects only that record.
static void convert_some(Transcoder *self, Cursor *text, bool is_last) {
  Buffer *made = &self->relay.made;
  size_t unit = plan_size(self->relay.setup.plan, "encoding_unit");
  while (text->at < text->end) {
    char *from = (char *)text->at, *to = made->data + made->size;
    size_t left = cursor_left(text), room = made->capacity - made->size;
    bool is_stuck = iconv(self->converter, &from, &left, &to, &room) == (size_t)-1;
    text->at = from;
    made->size = made->capacity - room;
    if (!is_stuck || errno == E2BIG || room == 0 || (errno == EINVAL && !is_last)) return;
    buffer_append(made, bytes_of("\xff"));
    text->at += min_size(unit, left);
  }
}

static bool convert_message(Relay *relay, const Input *message, Fault *fault) {
  Cursor text = input_rest(message);
  convert_some((Transcoder *)relay, &text, true);
  return relay->made.size || fault_set(fault, REASON_MALFORMED, "the message is empty");
}

// `made` is the inner decoder's window on the converted file. False if there is nothing to add to it.
static bool refill(Relay *relay, Input *input) {
  Buffer *made = &relay->made;
  made->size -= relay->input.at;
  memmove(made->data, made->data + relay->input.at, made->size);
  relay->input.at = 0;
  Cursor text = input_rest(input);
  const char *start = text.at;
  bool is_whole = cursor_left(&text) <= INPUT_CHUNK_BYTES;
  if (!is_whole) text.end = start + INPUT_CHUNK_BYTES;
  convert_some((Transcoder *)relay, &text, input->is_last && is_whole);
  input_move(input, text.at);
  return text.at > start || input->is_last;
}

static DecodeResult decode_file(Decoder *decoder, Input *input, Decoded *out, Fault *fault) {
  Relay *relay = (Relay *)decoder;
  DecodeResult result = DECODE_STARVED;
  while (result == DECODE_STARVED && (relay->is_midway || refill(relay, input))) {
    relay->input.data = relay->made.data;
    relay->input.size = relay->made.size;
    relay->input.arrival = input->arrival;
    relay->input.is_last = input->is_last && input->at == input->size;
    result = relay_pass(relay, out, fault);
    relay->is_midway = result == DECODE_FULL;
  }
  return result;
}

static bool open_converter(Decoder *decoder, Fault *fault) {
  Transcoder *self = (Transcoder *)decoder;
  const char *encoding = plan_text(self->relay.setup.plan, "encoding");
  self->converter = iconv_open("UTF-8", encoding);
  self->is_open = (intptr_t)self->converter != -1;
  if (!self->is_open) return fault_set(fault, REASON_ERROR, "this system cannot convert from %s", encoding);
  return relay_open(decoder, fault);
}

static void close_converter(Decoder *decoder) {
  Transcoder *self = (Transcoder *)decoder;
  if (self->is_open) iconv_close(self->converter);
  self->is_open = false;
  relay_close(decoder);
}

Decoder *transcoder_create(const DecoderSetup *setup, Decoder *inner) {
  Transcoder *self = relay_create(setup, sizeof *self, inner, (uint64_t)setup->message_limit + INPUT_CHUNK_BYTES);
  if (!self) return NULL;
  Decoder *decoder = &self->relay.decoder;
  self->relay.convert = convert_message;
  if (setup->is_stream) decoder->decode = decode_file;
  decoder->open = open_converter;
  decoder->close = close_converter;
  decoder->library_bytes += ICONV_BYTES;
  return decoder;
}
