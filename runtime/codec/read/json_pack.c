#include "codec/read/json_pack.h"

#include "codec/read/json_scalar.h"
#include "codec/read/reader.h"

uint64_t json_packer_init(JsonPacker *packer, const DecoderSetup *setup) {
  // Nothing grows more than "[]", from 2 bytes to 5. Lists that are still open have had only their first byte.
  uint64_t bytes = ((uint64_t)setup->message_limit / 2 + setup->depth_limit + 2) * PACKED_HEAD_BYTES;
  *packer = (JsonPacker){.setup = setup, .start = arena_take(setup->arena, bytes, 1)};
  return cxx_json_bytes(setup->message_limit);
}

bool json_packer_open(JsonPacker *packer, Fault *fault) {
  packer->parser = cxx_json_create(packer->setup->message_limit, packer->setup->depth_limit);
  return packer->parser || fault_set(fault, REASON_ERROR, "no memory to read JSON; lower `message` in weir.limits");
}

void json_packer_close(JsonPacker *packer) {
  cxx_json_destroy(packer->parser);
  packer->parser = NULL;
}

// Until it closes, the head's first byte remembers what it is.
static size_t on_open(void *context, bool is_map) {
  JsonPacker *packer = context;
  size_t mark = (size_t)(packer->to - packer->start);
  *packer->to = (char)(is_map ? TOKEN_MAP : TOKEN_LIST);
  packer->to += PACKED_HEAD_BYTES;
  return mark;
}

static void on_close(void *context, size_t mark, size_t count) {
  char *head = ((JsonPacker *)context)->start + mark;
  packed_write_wide_head(head, (TokenKind)*head, count);
}

static void on_text(void *context, const char *data, size_t size) {
  JsonPacker *packer = context;
  packer->to = packed_write(packer->to, &(Value){VALUE_TEXT, .text = {data, size}});
}

static bool on_atom(void *context, const char *data, size_t size) {
  JsonPacker *packer = context;
  Bytes atom = packer->bad_atom = text_trim((Bytes){data, size});
  Value value;
  if (json_atom(atom.data, atom.data + atom.size, &value) != atom.data + atom.size) return false;
  packer->to = packed_write(packer->to, &value);
  return true;
}

static bool explain(const JsonPacker *packer, CxxJsonResult result, Fault *fault) {
  switch (result) {
    case CXX_JSON_TOO_DEEP:
      fault_too_deep(fault, packer->setup);
      return false;
    case CXX_JSON_BAD_UTF8:
      return fault_set(fault, REASON_MALFORMED, "the JSON is not UTF-8; " ENCODING_ADVICE);
    case CXX_JSON_BAD_STRING:
      return fault_set(fault, REASON_MALFORMED, "bad JSON: a string has a wrong escape or a bare control character");
    case CXX_JSON_BAD_ATOM:
      return fault_set(fault, REASON_MALFORMED, "bad JSON: `%.*s` is no value", EXCERPT(packer->bad_atom));
    default:
      return fault_set(fault, REASON_MALFORMED, "bad JSON: a comma, colon, quote or bracket is missing or misplaced");
  }
}

bool json_pack(JsonPacker *packer, Bytes json, Bytes *packed, Fault *fault) {
  packer->to = packer->start;
  CxxJsonVisitor visitor = {packer, on_open, on_close, on_text, on_atom};
  CxxJsonResult result = cxx_json_read(packer->parser, json.data, json.size, &visitor);
  *packed = text_between(packer->start, packer->to);
  return result == CXX_JSON_OK || explain(packer, result, fault);
}
