// The job of ../messages.py as one would write it by hand on msgpack-c, trusting the input.
//
//   feed FILE KEY TIME VALUE
//
// The last three are paths. It keeps the count, sum and maximum of the value for each key and minute, and prints how
// many such groups there were.
#include <fcntl.h>
#include <msgpack.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

// Rows are less than a minute out of order, so two minutes are open at a time.
enum { SLOTS = 4096, OPEN_MINUTES = 2 };

typedef struct Group {
  int64_t minute;
  char key[24];
  size_t key_size, count;
  double sum, most;
} Group;

static Group groups[OPEN_MINUTES][SLOTS];
static size_t group_count;

static void add(msgpack_object_str key, int64_t milliseconds, double value) {
  int64_t minute = milliseconds / 60000;
  uint32_t slot = 0;
  for (size_t i = 0; i < key.size; i++) slot = (slot ^ (uint8_t)key.ptr[i]) * 16777619;
  Group *group = NULL;
  do {
    group = &groups[minute % OPEN_MINUTES][slot++ % SLOTS];
  } while (group->minute == minute && (group->key_size != key.size || memcmp(group->key, key.ptr, key.size) != 0));
  if (group->minute != minute) {
    *group = (Group){minute, .key_size = key.size, .most = value};
    memcpy(group->key, key.ptr, key.size);
    group_count++;
  }
  group->count++;
  group->sum += value;
  if (value > group->most) group->most = value;
}

static int64_t digits(const char *text, size_t count) {
  int64_t value = 0;
  for (size_t i = 0; i < count; i++) value = value * 10 + (text[i] - '0');
  return value;
}

// For text such as 2024-03-01T08:00:00.250Z, from 1970 to 2099.
static int64_t milliseconds_of(const char *text) {
  static const int before_month[] = {0, 0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
  int64_t year = digits(text, 4), month = digits(text + 5, 2);
  int64_t days = (year - 1970) * 365 + (year - 1969 + (month > 2)) / 4 + before_month[month] + digits(text + 8, 2) - 1;
  int64_t minutes = (days * 24 + digits(text + 11, 2)) * 60 + digits(text + 14, 2);
  return (minutes * 60 + digits(text + 17, 2)) * 1000 + digits(text + 20, 3);
}

// A path has one key or two.
typedef struct Path {
  const char *keys[2];
  size_t sizes[2];
} Path;

static Path path_of(const char *text) {
  const char *dot = strchr(text, '.');
  return dot ? (Path){{text, dot + 1}, {(size_t)(dot - text), strlen(dot + 1)}} : (Path){{text}, {strlen(text)}};
}

static const msgpack_object *find(const msgpack_object *value, const Path *path) {
  for (size_t i = 0; i < 2 && path->keys[i]; i++) {
    const msgpack_object_kv *entry = value->via.map.ptr;
    while (entry->key.via.str.size != path->sizes[i] ||
           memcmp(entry->key.via.str.ptr, path->keys[i], path->sizes[i]) != 0)
      entry++;
    value = &entry->val;
  }
  return value;
}

int main(int argc, char **argv) {
  int file = argc == 5 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
  if (file < 0) return 2;
  size_t size = (size_t)lseek(file, 0, SEEK_END);
  const char *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
  Path key = path_of(argv[2]), time = path_of(argv[3]), value = path_of(argv[4]);
  msgpack_unpacked record;
  msgpack_unpacked_init(&record);
  for (size_t at = 0; msgpack_unpack_next(&record, data, size, &at) == MSGPACK_UNPACK_SUCCESS;) {
    const msgpack_object *when = find(&record.data, &time), *number = find(&record.data, &value);
    add(find(&record.data, &key)->via.str,
        when->type == MSGPACK_OBJECT_STR ? milliseconds_of(when->via.str.ptr) : when->via.i64,
        number->type == MSGPACK_OBJECT_FLOAT64 ? number->via.f64 : (double)number->via.i64);
  }
  printf("%zu\n", group_count);
}
