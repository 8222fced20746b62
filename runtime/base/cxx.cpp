#include "base/cxx.h"

#include <simdjson.h>

bool cxx_is_utf8(const char *data, size_t size) { return simdjson::validate_utf8(data, size); }
