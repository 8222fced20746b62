#include "base/archive.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words are saved as they lie in memory");

bool archive_require(Archive *archive, bool holds) {
  if (!holds) archive->failed = true;
  return !archive->failed;
}

// The next `bytes` of the archive, or NULL.
static char *claim(Archive *archive, size_t bytes) {
  if (!archive_require(archive, bytes <= archive->end - archive->at)) return NULL;
  archive->at += bytes;
  return archive->data + archive->at - bytes;
}

void archive_words(Archive *archive, Word *words, size_t count) {
  size_t bytes = count * sizeof(Word);
  if (bytes == 0) return;
  char *place = claim(archive, bytes);
  if (place && archive->loading) {
    memcpy(words, place, bytes);
  } else if (place) {
    memcpy(place, words, bytes);
  } else if (archive->loading) {
    memset(words, 0, bytes);
  }
}

void archive_u64(Archive *archive, uint64_t *value) {
  Word word = {.bits = *value};
  archive_words(archive, &word, 1);
  *value = word.bits;
}

void archive_i64(Archive *archive, int64_t *value) { archive_u64(archive, (uint64_t *)value); }

void archive_bool(Archive *archive, bool *value) { *value = archive_count(archive, *value, 1); }

size_t archive_count(Archive *archive, size_t count, size_t limit) {
  uint64_t value = count;
  archive_u64(archive, &value);
  if (!archive->loading) return count;
  return archive_require(archive, value <= limit) ? (size_t)value : 0;
}

void archive_bytes(Archive *archive, Bytes *bytes) {
  size_t size = archive_count(archive, bytes->size, archive->end - archive->at);
  size_t padded = words_for(size) * sizeof(Word);
  char *place = claim(archive, padded);
  if (archive->loading) {
    *bytes = place ? (Bytes){place, size} : bytes_of("");
  } else if (place && size) {
    memcpy(place, bytes->data, size);
    memset(place + size, 0, padded - size);
  }
}

void archive_buffer(Archive *archive, Buffer *buffer) {
  Bytes bytes = buffer_bytes(buffer);
  archive_bytes(archive, &bytes);
  if (!archive->loading) return;
  buffer_truncate(buffer, 0);
  buffer_append(buffer, bytes);
  archive_require(archive, !buffer->overflowed);
}

size_t archive_begin_bytes(Archive *archive) {
  archive_count(archive, 0, 0);
  return archive->at;
}

void archive_end_bytes(Archive *archive, size_t start) {
  uint64_t size = archive->at - start;
  size_t padding = words_for((size_t)size) * sizeof(Word) - (size_t)size;
  char *place = claim(archive, padding);
  if (!place) return;
  memset(place, 0, padding);
  memcpy(archive->data + start - sizeof size, &size, sizeof size);
}
