// What weir takes from C++: simdjson and <charconv>.
#ifndef WEIR_BASE_CXX_H
#define WEIR_BASE_CXX_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

bool cxx_is_utf8(const char *data, size_t size);

#ifdef __cplusplus
}
#endif

#endif
