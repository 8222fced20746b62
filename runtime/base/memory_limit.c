#include "base/memory_limit.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

// Where one version of cgroups is mounted, and its names for a group's limit and for memory that cannot be reclaimed.
typedef struct Hierarchy {
  const char *controller;  // as /proc/self/cgroup gives it, between colons
  const char *root, *limit_file, *anonymous, *shared;
} Hierarchy;

static const Hierarchy HIERARCHIES[] = {
    {"::", "/sys/fs/cgroup", "memory.max", "anon ", "shmem "},
    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss ", "total_shmem "},
};

// The number after `label` in the first line that starts with it. `otherwise` if there is none, as for a limit of
// "max".
static uint64_t number_in(const char *folder, const char *name, const char *label, uint64_t otherwise) {
  char text[PATH_MAX];
  FILE *file = snprintf(text, sizeof text, "%s/%s", folder, name) < (int)sizeof text ? fopen(text, "re") : NULL;
  if (!file) return otherwise;
  bool is_found = false;
  while (!is_found && fgets(text, sizeof text, file)) is_found = bytes_start_with(bytes_of(text), bytes_of(label));
  fclose(file);
  if (!is_found) return otherwise;
  char *end = NULL;
  uint64_t number = strtoull(text + strlen(label), &end, 10);
  return end == text + strlen(label) ? otherwise : number;
}

// The least free memory of a group and its ancestors. In a container the ancestors are hidden, and the root of the
// hierarchy is the container's own group.
static uint64_t room_in_groups(const Hierarchy *hierarchy, const char *group) {
  char folder[PATH_MAX];
  snprintf(folder, sizeof folder, "%s%.*s", hierarchy->root, (int)strcspn(group, "\n"), group);
  uint64_t least = UINT64_MAX;
  for (; strlen(folder) >= strlen(hierarchy->root); *strrchr(folder, '/') = '\0') {
    uint64_t limit = number_in(folder, hierarchy->limit_file, "", UINT64_MAX);
    if (limit == UINT64_MAX) continue;
    uint64_t used = number_in(folder, "memory.stat", hierarchy->anonymous, 0) +
                    number_in(folder, "memory.stat", hierarchy->shared, 0);
    uint64_t room = limit > used ? limit - used : 0;
    if (room < least) least = room;
  }
  return least;
}

MemoryRoom memory_room(void) {
  uint64_t kibibytes = number_in("/proc", "meminfo", "MemAvailable:", UINT64_MAX);
  MemoryRoom room = {.bytes = kibibytes == UINT64_MAX ? UINT64_MAX : kibibytes * 1024};
  FILE *groups = fopen("/proc/self/cgroup", "re");
  if (!groups) return room;
  for (char line[PATH_MAX]; fgets(line, sizeof line, groups);) {
    for (const Hierarchy *hierarchy = HIERARCHIES; hierarchy < HIERARCHIES + COUNT_OF(HIERARCHIES); hierarchy++) {
      const char *rest = line + strcspn(line, ":");
      if (!bytes_start_with(bytes_of(rest), bytes_of(hierarchy->controller))) continue;
      uint64_t bytes = room_in_groups(hierarchy, rest + strlen(hierarchy->controller));
      if (bytes < room.bytes) room = (MemoryRoom){bytes, true};
    }
  }
  fclose(groups);
  return room;
}
