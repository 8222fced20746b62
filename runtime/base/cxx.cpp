#include "base/cxx.h"

#include <simdjson.h>

#include <charconv>
#include <cstring>
#include <memory>

namespace ondemand = simdjson::ondemand;

bool cxx_is_utf8(const char *data, size_t size) { return simdjson::validate_utf8(data, size); }

char *cxx_write_integer(char *to, int64_t integer) { return std::to_chars(to, to + CXX_NUMBER_BYTES, integer).ptr; }

char *cxx_write_real(char *to, double real) { return std::to_chars(to, to + CXX_NUMBER_BYTES, real).ptr; }

bool cxx_read_real(const char *text, const char *end, double *real) {
  return std::from_chars(text, end, *real).ec == std::errc();
}

// On-Demand rather than DOM: it takes under half the memory, and one huge number or NaN need not fail a whole record.
// It checks only what is visited, so everything is.
struct CxxJson {
  ondemand::parser parser;
  size_t depth_limit = 0;
};

namespace {

CxxJsonResult result_of(simdjson::error_code error) {
  switch (error) {
    case simdjson::SUCCESS:
      return CXX_JSON_OK;
    case simdjson::NUMBER_ERROR:
      return CXX_JSON_BAD_ATOM;
    case simdjson::STRING_ERROR:
    case simdjson::UNESCAPED_CHARS:
      return CXX_JSON_BAD_STRING;
    case simdjson::UTF8_ERROR:
      return CXX_JSON_BAD_UTF8;
    case simdjson::DEPTH_ERROR:
      return CXX_JSON_TOO_DEEP;
    default:
      return CXX_JSON_BAD_SYNTAX;
  }
}

struct Walk : CxxJsonVisitor {
  const char *end;  // of the document
};

simdjson::error_code visit(ondemand::value value, size_t depth_left, const Walk &visitor);

simdjson::error_code visit_map(ondemand::value value, size_t depth_left, const Walk &visitor) {
  ondemand::object map;
  SIMDJSON_TRY(value.get(map));
  size_t mark = visitor.open(visitor.context, true), count = 0;
  for (auto entry : map) {
    std::string_view key;
    SIMDJSON_TRY(entry.unescaped_key().get(key));
    visitor.text(visitor.context, key.data(), key.size());
    SIMDJSON_TRY(visit(entry.value().value_unsafe(), depth_left, visitor));
    count++;
  }
  visitor.close(visitor.context, mark, count);
  return simdjson::SUCCESS;
}

simdjson::error_code visit_list(ondemand::value value, size_t depth_left, const Walk &visitor) {
  ondemand::array list;
  SIMDJSON_TRY(value.get(list));
  size_t mark = visitor.open(visitor.context, false), count = 0;
  for (auto item : list) {
    SIMDJSON_TRY(item.error());
    SIMDJSON_TRY(visit(item.value_unsafe(), depth_left, visitor));
    count++;
  }
  visitor.close(visitor.context, mark, count);
  return simdjson::SUCCESS;
}

simdjson::error_code visit(ondemand::value value, size_t depth_left, const Walk &visitor) {
  std::string_view token = value.raw_json_token();
  // Where a list is not closed, simdjson takes a comma in the padding for more of it.
  if (token.data() >= visitor.end) return simdjson::INCOMPLETE_ARRAY_OR_OBJECT;
  char first = *token.data();
  if (first == '{' || first == '[') {
    if (depth_left == 0) return simdjson::DEPTH_ERROR;
    return first == '{' ? visit_map(value, depth_left - 1, visitor) : visit_list(value, depth_left - 1, visitor);
  }
  if (first != '"') {
    return visitor.atom(visitor.context, token.data(), token.size()) ? simdjson::SUCCESS : simdjson::NUMBER_ERROR;
  }
  SIMDJSON_TRY(value.get(token));
  visitor.text(visitor.context, token.data(), token.size());
  return simdjson::SUCCESS;
}

// simdjson has no call that commits its buffers, so it is given the two documents that fill them: one that is all
// punctuation, and one that is all string.
bool touch(ondemand::parser &parser, size_t capacity) {
  simdjson::padded_string text(capacity);
  if (text.data() == nullptr) return false;
  ondemand::document document;
  std::memset(text.data(), ',', capacity);
  if (parser.iterate(text).get(document) != simdjson::SUCCESS) return false;
  text.data()[0] = text.data()[capacity - 1] = '"';
  return parser.iterate(text).get(document) == simdjson::SUCCESS && document.get_string().error() == simdjson::SUCCESS;
}

}  // namespace

// An index for each byte, and a buffer for strings that is 5/3 of the input.
uint64_t cxx_json_bytes(size_t capacity) {
  return uint64_t{capacity} * sizeof(uint32_t) + uint64_t{capacity} * 5 / 3 + 16384;
}

CxxJson *cxx_json_create(size_t capacity, size_t depth_limit) {
  std::unique_ptr<CxxJson> json(new (std::nothrow) CxxJson);
  capacity = std::max(capacity, sizeof "\"\"");
  if (!json || json->parser.allocate(capacity, depth_limit + 2) != simdjson::SUCCESS) return nullptr;
  json->depth_limit = depth_limit;
  return touch(json->parser, capacity) ? json.release() : nullptr;
}

void cxx_json_destroy(CxxJson *json) { delete json; }

CxxJsonResult cxx_json_read(CxxJson *json, const char *data, size_t size, const CxxJsonVisitor *visitor) {
  ondemand::document document;
  ondemand::value root;
  simdjson::error_code error = json->parser.iterate(data, size, size + simdjson::SIMDJSON_PADDING).get(document);
  if (error == simdjson::SUCCESS) error = document.get_value().get(root);
  if (error == simdjson::SUCCESS) error = visit(root, json->depth_limit, Walk{*visitor, data + size});
  if (error == simdjson::SUCCESS && document.current_location().error() == simdjson::SUCCESS) {
    return CXX_JSON_BAD_SYNTAX;  // something follows the value
  }
  return result_of(error);
}
