// A path with %Y %m %d %H %M and %%, as lua/weir/connector/file.lua has checked it.
// A minute here is a local time: minutes since 1970 on the clocks of the file's zone.
#ifndef WEIR_CONNECTOR_FILE_DATE_PATTERN_H
#define WEIR_CONNECTOR_FILE_DATE_PATTERN_H

#include <limits.h>

#include "base/bytes.h"

typedef struct DatedName {
  char text[PATH_MAX];
} DatedName;

void date_pattern_fill(const char *pattern, int64_t minute, DatedName *name);

// Whether the pattern gives exactly that path for some minute, and then the first such minute.
bool date_pattern_read(const char *pattern, const char *path, int64_t *minute);

// A pattern for glob(3) that matches every name which the pattern can give.
void date_pattern_glob(const char *pattern, DatedName *glob);

#endif
