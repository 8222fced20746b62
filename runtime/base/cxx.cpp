#include "base/cxx.h"

#include <simdjson.h>

#include <charconv>

bool cxx_is_utf8(const char *data, size_t size) { return simdjson::validate_utf8(data, size); }

char *cxx_write_integer(char *to, int64_t integer) { return std::to_chars(to, to + CXX_NUMBER_BYTES, integer).ptr; }

char *cxx_write_real(char *to, double real) { return std::to_chars(to, to + CXX_NUMBER_BYTES, real).ptr; }

char *cxx_write_rounded(char *to, char *end, double real, char style, int precision) {
  using Format = std::chars_format;
  Format format = style == 'e' ? Format::scientific : style == 'f' ? Format::fixed : Format::general;
  auto result = std::to_chars(to, end, real, format, precision);
  return result.ec == std::errc() ? result.ptr : nullptr;
}

bool cxx_read_real(const char *text, const char *end, double *real) {
  return std::from_chars(text, end, *real).ec == std::errc();
}
