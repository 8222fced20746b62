#include "base/archive.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/mman.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words are saved as they lie in memory");

enum {
  PART_SHIFT = 40,              // a chunk's head has its part above this bit,
  OPENS_SHIFT = 39,             // this bit set if it opens the part, and its length in words below
  RELEASE_BYTES = 1024 * 1024,  // about the most of a mapped body that is resident at once
};

#define NO_CHUNK SIZE_MAX

typedef struct Chunk {
  uint32_t part;
  bool opens;
  uint64_t bytes;
} Chunk;

typedef struct ArchiveScratch {
  struct ArchiveScratch *next;
  Word memory[];
} ArchiveScratch;

bool archive_require(Archive *archive, bool holds) {
  if (!holds) archive->failed = true;
  return !archive->failed;
}

static bool is_flat(const Archive *archive) {
  return archive->loading ? !archive->index || archive->is_format_1 : !archive->part_count;
}

static size_t padded(size_t bytes) { return words_for(bytes) * sizeof(Word); }

// Writing chunks ------------------------------------------------------------------------------------------------------

static uint64_t head_of(Chunk chunk) {
  return (uint64_t)chunk.part << PART_SHIFT | (uint64_t)chunk.opens << OPENS_SHIFT | chunk.bytes / sizeof(Word);
}

// Fills in the length of the chunk being written. Nothing more can be written until another is begun.
static void end_chunk(Archive *archive) {
  if (archive->chunk_at == NO_CHUNK) return;
  uint64_t head = head_of((Chunk){archive->part, false, archive->at - archive->chunk_at - sizeof head});
  memcpy(archive->data + archive->chunk_at, &head, sizeof head);
  archive->chunk_at = NO_CHUNK;
}

static bool exchange_buffer(Archive *archive) {
  Buffer buffer = {.data = archive->data, .size = archive->at, .capacity = archive->end};
  if (archive->failed || !archive_require(archive, archive->sink && archive->sink->exchange(archive->sink, &buffer)))
    return false;
  archive->handed_on += archive->at;
  archive->data = buffer.data;
  archive->at = 0;
  archive->end = buffer.capacity;
  return true;
}

// Writes bytes whose chunk already has its head, through as many buffers as it takes.
static void write_through(Archive *archive, const void *data, size_t size) {
  for (size_t done = 0, length = 0; done < size; done += length) {
    if (archive->at == archive->end && !exchange_buffer(archive)) return;
    length = min_size(size - done, archive->end - archive->at);
    memcpy(archive->data + archive->at, (const char *)data + done, length);
    archive->at += length;
  }
}

static void write_padded(Archive *archive, Bytes bytes) {
  write_through(archive, bytes.data, bytes.size);
  write_through(archive, &(Word){0}, padded(bytes.size) - bytes.size);
}

static void write_word(Archive *archive, uint64_t word) { write_through(archive, &word, sizeof word); }

// The bytes are never split between chunks, so a loader can point at them.
static void save(Archive *archive, Bytes bytes) {
  size_t size = padded(bytes.size), room = archive->end - archive->at;
  if (is_flat(archive)) {
    archive_require(archive, size <= room);
  } else if (archive->chunk_at == NO_CHUNK && size + sizeof(Word) <= room) {
    archive->chunk_at = archive->at;
    archive->at += sizeof(Word);
  } else if (archive->chunk_at == NO_CHUNK || size > room) {
    end_chunk(archive);
    write_word(archive, head_of((Chunk){archive->part, false, size}));
  }
  if (!archive->failed) write_padded(archive, bytes);
}

// Returns the new part's number.
static uint32_t open_part(Archive *archive, const char *name) {
  assert(!is_flat(archive) && archive->part_count >> (64 - PART_SHIFT) == 0);
  end_chunk(archive);
  size_t size = strlen(name);
  write_word(archive, head_of((Chunk){archive->part_count, true, 2 * sizeof(Word) + padded(size)}));
  write_word(archive, archive->part);
  write_word(archive, size);
  write_padded(archive, bytes_of(name));
  return archive->part_count++;
}

static void switch_part(Archive *archive, uint32_t part) {
  if (part != archive->part) end_chunk(archive);
  archive->part = part;
}

void archive_begin_saving(Archive *archive, Buffer buffer, ArchiveSink *sink) {
  *archive = (Archive){.data = buffer.data,
                       .at = buffer.size,
                       .end = buffer.capacity,
                       .sink = sink,
                       .part_count = 1,
                       .chunk_at = NO_CHUNK};
}

void archive_defer(Archive *archive, const char *name, Pieces *pieces) {
  assert(!archive->loading && !pieces->archive);
  pieces->archive = archive;
  pieces->part = open_part(archive, name);
  pieces->next = archive->owed;
  archive->owed = pieces;
}

Archive *pieces_archive(Pieces *pieces) {
  switch_part(pieces->archive, pieces->part);
  return pieces->archive;
}

static void forget_first_owed(Archive *archive) {
  archive->owed->archive = NULL;
  archive->owed = archive->owed->next;
}

bool archive_save_pieces(Archive *archive) {
  if (archive->owed && (archive->failed || !archive->owed->save_next(archive->owed))) forget_first_owed(archive);
  return archive->owed;
}

Buffer archive_end_saving(Archive *archive) {
  while (archive->owed) forget_first_owed(archive);
  end_chunk(archive);
  return (Buffer){.data = archive->data, .size = archive->at, .capacity = archive->end};
}

// Reading chunks ------------------------------------------------------------------------------------------------------

static Chunk chunk_at(const ArchiveIndex *index, size_t offset) {
  uint64_t head = 0;
  memcpy(&head, index->body.data + offset, sizeof head);
  return (Chunk){(uint32_t)(head >> PART_SHIFT), head >> OPENS_SHIFT & 1,
                 (head & ((UINT64_C(1) << OPENS_SHIFT) - 1)) * sizeof(Word)};
}

void archive_index_pass(ArchiveIndex *index, size_t offset) {
  size_t distance = max_size(offset, index->released_at) - min_size(offset, index->released_at);
  if (!index->mapping.data || distance < RELEASE_BYTES) return;
  index->released_at = offset;
  madvise((void *)index->mapping.data, index->mapping.size, MADV_DONTNEED);
}

static bool add_part(ArchiveIndex *index, ArchivePart part) {
  // The array's capacity doubles at each power of two.
  bool is_full = (index->part_count & (index->part_count - 1)) == 0;
  ArchivePart *parts = is_full ? realloc(index->parts, max_size(2 * index->part_count, 1) * sizeof part) : index->parts;
  if (!parts) return false;
  index->parts = parts;
  parts[index->part_count++] = part;
  return true;
}

static bool index_chunk(ArchiveIndex *index, Chunk chunk, size_t start, size_t end) {
  if (!chunk.opens) {
    if (chunk.part < index->part_count) index->parts[chunk.part].end = end;
    return chunk.part < index->part_count;
  }
  Archive opening = {.data = (char *)index->body.data, .at = start, .end = end, .loading = true};
  ArchivePart part = {(uint32_t)archive_count(&opening, 0, index->part_count - 1), .start = end, .end = end};
  archive_bytes(&opening, &part.name);
  return !opening.failed && chunk.part == index->part_count && add_part(index, part);
}

bool archive_index_read(ArchiveIndex *index) {
  if (index->body.size % sizeof(Word) || !add_part(index, (ArchivePart){0})) return false;
  for (size_t at = 0; at < index->body.size;) {
    Chunk chunk = chunk_at(index, at);
    at += sizeof(Word);
    if (chunk.bytes > index->body.size - at || !index_chunk(index, chunk, at, at + (size_t)chunk.bytes)) return false;
    at += (size_t)chunk.bytes;
    archive_index_pass(index, at);
  }
  return true;
}

void archive_index_free(ArchiveIndex *index) {
  for (ArchiveScratch *scratch = index->scratch, *next = NULL; scratch; scratch = next) {
    next = scratch->next;
    free(scratch);
  }
  free(index->parts);
  *index = (ArchiveIndex){0};
}

static void go_to_part(Archive *archive, uint32_t part) {
  archive->part = part;
  archive->at = archive->end = archive->index->parts[part].start;
}

Archive archive_of_part(ArchiveIndex *index, uint32_t part) {
  Archive archive = {.data = (char *)index->body.data, .loading = true, .index = index};
  go_to_part(&archive, part);
  return archive;
}

bool archive_has_more(Archive *archive) {
  while (archive->at == archive->end && !is_flat(archive) && archive->end < archive->index->parts[archive->part].end) {
    Chunk chunk = chunk_at(archive->index, archive->end);
    size_t start = archive->end + sizeof(Word);
    archive->end = start + (size_t)chunk.bytes;
    archive->at = chunk.part == archive->part ? start : archive->end;
    archive_index_pass(archive->index, start);
  }
  return archive->at < archive->end && !archive->failed;
}

// The next `bytes` of a loading archive, or NULL.
static const char *load(Archive *archive, size_t bytes) {
  if (!archive_require(archive, archive_has_more(archive) && bytes <= archive->end - archive->at)) return NULL;
  archive->at += bytes;
  if (archive->index)
    archive_index_pass(archive->index, (size_t)(archive->data + archive->at - archive->index->body.data));
  return archive->data + archive->at - bytes;
}

void *archive_scratch(Archive *archive, size_t count, size_t item_bytes) {
  size_t bytes = 0;
  bool is_small = !__builtin_mul_overflow(count, item_bytes, &bytes) && bytes < SIZE_MAX / 2;
  ArchiveScratch *scratch = is_small ? calloc(1, sizeof *scratch + bytes) : NULL;
  if (!scratch) {
    archive->failed = true;
    return NULL;
  }
  scratch->next = archive->index->scratch;
  archive->index->scratch = scratch;
  return scratch->memory;
}

// Parts ---------------------------------------------------------------------------------------------------------------

// The number of the current part's child called `name`, or 0 if there is none.
static uint32_t find_part(const Archive *archive, const char *name) {
  const ArchiveIndex *index = archive->index;
  for (uint32_t part = archive->part + 1; !is_flat(archive) && part < index->part_count; part++) {
    if (index->parts[part].parent == archive->part && bytes_equal(index->parts[part].name, bytes_of(name))) return part;
  }
  return 0;
}

bool archive_enter(Archive *archive, const char *name) {
  assert(archive->depth < ARCHIVE_MAX_DEPTH);
  uint32_t part = archive->loading ? find_part(archive, name) : open_part(archive, name);
  if (!part) return false;
  archive->outer[archive->depth++] = (ArchivePlace){archive->part, archive->at, archive->end};
  if (archive->loading) {
    go_to_part(archive, part);
  } else {
    switch_part(archive, part);
  }
  return true;
}

void archive_leave(Archive *archive) {
  assert(archive->depth > 0);
  ArchivePlace outer = archive->outer[--archive->depth];
  if (archive->loading) {
    archive->part = outer.part;
    archive->at = outer.at;
    archive->end = outer.end;
  } else {
    switch_part(archive, outer.part);
  }
}

void archive_named_u64(Archive *archive, const char *name, uint64_t *value) {
  if (!archive_enter(archive, name)) return;
  archive_u64(archive, value);
  archive_leave(archive);
}

void archive_named_i64(Archive *archive, const char *name, int64_t *value) {
  archive_named_u64(archive, name, (uint64_t *)value);
}

// Values --------------------------------------------------------------------------------------------------------------

// Loads a long run of words a stretch at a time, so that pages already read can be released. The run may span chunks,
// so words that were saved by several calls can be loaded by one.
static void load_words(Archive *archive, Word *words, size_t count) {
  for (size_t done = 0, length = 0; done < count; done += length) {
    size_t in_chunk = archive_has_more(archive) ? (archive->end - archive->at) / sizeof(Word) : 0;
    length = min_size(min_size(count - done, max_size(in_chunk, 1)), RELEASE_BYTES / sizeof(Word));
    const char *place = load(archive, length * sizeof(Word));
    if (!place) {
      memset(words, 0, count * sizeof(Word));
      return;
    }
    memcpy(words + done, place, length * sizeof(Word));
  }
}

void archive_words(Archive *archive, Word *words, size_t count) {
  size_t bytes = count * sizeof(Word);
  if (archive->loading) {
    load_words(archive, words, count);
  } else if (bytes && archive->chunk_at != NO_CHUNK && bytes <= archive->end - archive->at) {
    memcpy(archive->data + archive->at, words, bytes);
    archive->at += bytes;
  } else if (bytes) {
    save(archive, (Bytes){(const char *)words, bytes});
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
  size_t size = archive_count(archive, bytes->size, SIZE_MAX / 2);
  if (archive->loading) {
    const char *place = size ? load(archive, padded(size)) : NULL;
    *bytes = place ? (Bytes){place, size} : bytes_of("");
  } else if (size) {
    save(archive, *bytes);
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
