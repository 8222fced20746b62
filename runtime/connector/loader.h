// Loads a library when it is first needed, so that a run without it pays nothing and starts where it is missing.
#ifndef WEIR_CONNECTOR_LOADER_H
#define WEIR_CONNECTOR_LOADER_H

#include "base/fault.h"

typedef struct Library {
  const char *file, *package;  // its soname, and what to install
  const char *prefix;          // of every function's name
  const char *const *functions;
  size_t function_count;
} Library;

#define LIBRARY_NAME_OF(function) #function,

// Fills `table`, a struct with one pointer for each function, in order. The library then stays for good: its threads
// and exit handlers may outlive any one user.
bool library_load(const Library *library, void *table, Fault *fault);

#endif
