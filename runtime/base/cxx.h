// What weir takes from C++: simdjson and <charconv>.
#ifndef WEIR_BASE_CXX_H
#define WEIR_BASE_CXX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

bool cxx_is_utf8(const char *data, size_t size);

enum { CXX_NUMBER_BYTES = 32 };

// Both need room for CXX_NUMBER_BYTES and return the end. A float gets the fewest digits that read back the same.
char *cxx_write_integer(char *to, int64_t integer);
char *cxx_write_real(char *to, double real);

// Reads a decimal number, correctly rounded. False if it is too large or too small for a double.
bool cxx_read_real(const char *text, const char *end, double *real);

// Takes a JSON document piece by piece. A map's keys come as text, each before its value.
typedef struct CxxJsonVisitor {
  void *context;
  size_t (*open)(void *context, bool is_map);  // what it returns comes back as `mark`
  void (*close)(void *context, size_t mark, size_t count);
  void (*text)(void *context, const char *data, size_t size);
  bool (*atom)(void *context, const char *data, size_t size);  // anything else, as it is written; false if it is bad
} CxxJsonVisitor;

typedef enum CxxJsonResult {
  CXX_JSON_OK,
  CXX_JSON_BAD_SYNTAX,
  CXX_JSON_BAD_ATOM,
  CXX_JSON_BAD_STRING,
  CXX_JSON_BAD_UTF8,
  CXX_JSON_TOO_DEEP,
} CxxJsonResult;

typedef struct CxxJson CxxJson;

// What `cxx_json_create` allocates and touches. It returns NULL if it cannot; reading allocates nothing.
uint64_t cxx_json_bytes(size_t capacity);
CxxJson *cxx_json_create(size_t capacity, size_t depth_limit);
void cxx_json_destroy(CxxJson *json);

// Reads one map or list of at most `capacity` bytes, after which 64 more are readable.
CxxJsonResult cxx_json_read(CxxJson *json, const char *data, size_t size, const CxxJsonVisitor *visitor);

#ifdef __cplusplus
}
#endif

#endif
