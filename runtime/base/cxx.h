// What weir takes from C++: simdjson's UTF-8 check, and <charconv>.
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

// As printf's %.Ne, %.Nf or %.Ng in the C locale, where `style` is that letter. NULL if it does not fit before `end`.
char *cxx_write_rounded(char *to, char *end, double real, char style, int precision);

// Reads a decimal number, correctly rounded. False if it is too large or too small for a double.
bool cxx_read_real(const char *text, const char *end, double *real);

#ifdef __cplusplus
}
#endif

#endif
