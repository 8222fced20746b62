#include "connector/loader.h"

#include <dlfcn.h>
#include <stdio.h>

bool library_load(const Library *library, void *table, Fault *fault) {
  void *handle = dlopen(library->file, RTLD_NOW | RTLD_LOCAL);
  if (!handle) return fault_set(fault, REASON_ERROR, "%s; install the package %s", dlerror(), library->package);
  for (size_t i = 0; i < library->function_count; i++) {
    char name[128];
    snprintf(name, sizeof name, "%s%s", library->prefix, library->functions[i]);
    void *function = dlsym(handle, name);
    if (!function) return fault_set(fault, REASON_ERROR, "%s is too old: it has no %s", library->file, name);
    memcpy((char *)table + i * sizeof function, (const void *)&function, sizeof function);
  }
  return true;
}
