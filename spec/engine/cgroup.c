// Preloaded into weir by the specs, so that it reads about its control groups from files in its working folder.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's parameter names are reserved ones
FILE *fopen64(const char *path, const char *mode) {
  FILE *(*next)(const char *, const char *) = (FILE * (*)(const char *, const char *)) dlsym(RTLD_NEXT, "fopen64");
  return next(path + (strstr(path, "/cgroup") != NULL), mode);
}
