#include "codec/read/relay.h"

typedef struct FunctionReader {
  Relay relay;
  Function *function;
} FunctionReader;

static bool convert(Relay *relay, const Input *message, Fault *fault) {
  Function *function = ((FunctionReader *)relay)->function;
  Bytes payload = {message->data, message->size};
  Argument arguments[] = {{ARGUMENT_VALUE, .value = {VALUE_TEXT, .text = payload}},
                          {ARGUMENT_VALUE, .value = {VALUE_TEXT, .text = message->topic}},
                          {ARGUMENT_FRAMES, .frames = {message->frames, message->frame_count}}};
  if (!function->pack(function, arguments, COUNT_OF(arguments), &relay->made, fault)) return false;
  Cursor result = cursor_of(buffer_bytes(&relay->made));
  Token head;
  if (packed_next(&result, &head) != SCAN_OK) return true;
  // An empty table is an empty list of records.
  if (head.kind == TOKEN_MAP && head.count == 0) buffer_truncate(&relay->made, 0);
  return head.kind != TOKEN_SCALAR ||
         fault_set(fault, REASON_TYPE, "the `format` function must return a record, a list of records or nil");
}

Decoder *function_reader_create(const DecoderSetup *setup, Decoder *inner) {
  FunctionReader *self = relay_create(setup, sizeof *self, inner, setup->message_limit);
  if (!self) return NULL;
  self->function = functions_get(setup->functions, setup->plan, "fn");
  self->relay.convert = convert;
  self->relay.hides_payload = true;
  return &self->relay.decoder;
}
