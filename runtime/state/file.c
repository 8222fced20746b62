#include "state/file.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/folder.h"

// A file is hashed or copied in stretches, so that few of its pages are resident at once.
enum { STRETCH_BYTES = 1024 * 1024 };

static const char MAGIC[8] = {'w', 'e', 'i', 'r', 's', 't', 'a', 't'};

typedef struct Header {
  char magic[sizeof MAGIC];
  uint64_t version, body_bytes, checksum;
} Header;

void state_file_begin(StateFile *file, int descriptor) {
  *file = (StateFile){.descriptor = descriptor};
  XXH3_64bits_reset(&file->checksum);
}

bool state_file_append(StateFile *file, Bytes bytes) {
  uint64_t offset = sizeof(Header) + file->body_bytes;
  XXH3_64bits_update(&file->checksum, bytes.data, bytes.size);
  file->body_bytes += bytes.size;
  return file_write_at(file->descriptor, bytes, offset);
}

bool state_file_end(StateFile *file) {
  Header header = {
      .version = STATE_FORMAT, .body_bytes = file->body_bytes, .checksum = XXH3_64bits_digest(&file->checksum)};
  memcpy(header.magic, MAGIC, sizeof MAGIC);
  return file_write_at(file->descriptor, (Bytes){(const char *)&header, sizeof header}, 0) &&
         ftruncate(file->descriptor, (off_t)(sizeof header + file->body_bytes)) == 0;
}

bool state_file_map(MappedState *state, int descriptor) {
  struct stat status;
  *state = (MappedState){0};
  if (fstat(descriptor, &status) != 0) return false;
  if (status.st_size == 0) return true;
  errno = EFBIG;
  if ((uint64_t)status.st_size > SIZE_MAX / 2) return false;
  void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (data != MAP_FAILED) state->file = (Bytes){data, (size_t)status.st_size};
  return data != MAP_FAILED;
}

static Bytes stretch_at(MappedState *state, Bytes whole, size_t at) {
  archive_index_pass(&state->index, at);
  return (Bytes){whole.data + at, min_size(whole.size - at, STRETCH_BYTES)};
}

static uint64_t checksum_of_body(MappedState *state) {
  XXH3_state_t checksum = {0};
  XXH3_64bits_reset(&checksum);
  for (size_t at = 0; at < state->index.body.size; at += STRETCH_BYTES) {
    Bytes stretch = stretch_at(state, state->index.body, at);
    XXH3_64bits_update(&checksum, stretch.data, stretch.size);
  }
  return XXH3_64bits_digest(&checksum);
}

const char *state_file_check(MappedState *state) {
  Header header;
  if (state->file.size < sizeof header) return "is damaged: it is cut short";
  memcpy(&header, state->file.data, sizeof header);
  state->index = (ArchiveIndex){.body = {state->file.data + sizeof header, state->file.size - sizeof header},
                                .mapping = state->file};
  state->version = header.version;
  state->checksum = header.checksum;
  if (memcmp(header.magic, MAGIC, sizeof MAGIC) != 0) return "is damaged, or is no checkpoint";
  if (header.version < 1 || header.version > STATE_FORMAT) return "is damaged, or was written by a later weir";
  if (header.body_bytes != state->index.body.size) return "is damaged: its length is wrong";
  return header.checksum == checksum_of_body(state) ? NULL : "is damaged: its checksum is wrong";
}

bool state_file_copy(MappedState *state, int descriptor) {
  for (size_t at = 0; at < state->file.size; at += STRETCH_BYTES) {
    if (!file_write_at(descriptor, stretch_at(state, state->file, at), at)) return false;
  }
  return true;
}

void state_file_unmap(MappedState *state) {
  archive_index_free(&state->index);
  if (state->file.data) munmap((void *)state->file.data, state->file.size);
  *state = (MappedState){0};
}
