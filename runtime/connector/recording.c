#include "connector/recording.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "connector/recording_layout.h"
#include "connector/support.h"

static const char MAGIC[MAGIC_BYTES + 1] = "\x89weirrec";

bool recording_append_header(Buffer *out) {
  if (out->capacity - out->size < HEADER_BYTES) return false;
  buffer_append(out, bytes_of(MAGIC));
  buffer_append_u32(out, VERSION);
  return true;
}

bool recording_append(Buffer *out, const Message *message) {
  uint64_t size = sizeof message->arrival;
  for (size_t i = 0; i < message->frame_count; i++) size += sizeof(uint32_t) + message->frames[i].size;
  if (size > UINT32_MAX || BODY_AT + size > out->capacity - out->size) return false;
  char *entry = out->data + out->size;
  buffer_append_u32(out, (uint32_t)size);
  buffer_append_u32(out, ~(uint32_t)size);
  buffer_append_u32(out, 0);
  buffer_append(out, (Bytes){(const char *)&message->arrival, sizeof message->arrival});
  for (size_t i = 0; i < message->frame_count; i++) buffer_append_part(out, message->frames[i]);
  uint32_t checksum = (uint32_t)checksum_of((Bytes){entry + BODY_AT, (size_t)size}, 0);
  memcpy(entry + CHECKSUM_AT, &checksum, sizeof checksum);
  return true;
}

bool recording_starts(Bytes bytes) { return bytes_start_with(bytes, bytes_of(MAGIC)); }

bool recording_is_at(const char *path) {
  struct stat file;
  int descriptor = stat(path, &file) == 0 && S_ISREG(file.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
  if (descriptor < 0) return false;
  char start[MAGIC_BYTES];
  bool is_whole = read(descriptor, start, sizeof start) == (ssize_t)sizeof start;
  close(descriptor);
  return is_whole && recording_starts((Bytes){start, sizeof start});
}
