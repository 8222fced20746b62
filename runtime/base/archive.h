// Saved state: little-endian 64-bit words, in named parts.
//
// One `persist` function per structure both saves and loads, so the two cannot drift apart. It writes what the state
// means (keys, rows, totals), never indices, hashes or capacities: the loader may have other bounds, another word size
// and another hash seed. It loads into a structure that is still empty, and trusts nothing that it reads. After a
// failure every read gives zero.
//
// To save something new, give it a part of its own. An archive that lacks the part then still loads:
//
//   if (archive_enter(archive, "silence")) {
//     archive_i64(archive, &self->silent_for);
//     archive_leave(archive);
//   }
//
// Parts are written as chunks, so several can grow at once and no length is needed beforehand. A chunk is one word
// (its part's number, whether it opens that part, and its length) followed by that many words. The chunk that opens a
// part holds the number of the part's parent, and its name. Part 0 is the root.
//
// An Archive with only `data`, `end` and `loading` set is flat: plain words in that memory, with no parts.
#ifndef WEIR_BASE_ARCHIVE_H
#define WEIR_BASE_ARCHIVE_H

#include "base/bytes.h"

enum { ARCHIVE_MAX_DEPTH = 8 };

// Where a saving archive's bytes go.
typedef struct ArchiveSink {
  // Takes the filled buffer and replaces it with an empty buffer, whose capacity is a whole number of words.
  bool (*exchange)(struct ArchiveSink *sink, Buffer *buffer);
} ArchiveSink;

typedef struct ArchivePart {
  uint32_t parent;
  Bytes name;
  size_t start, end;  // all its chunks lie between these offsets
} ArchivePart;

// The parts of a saved archive, and the memory that loading it takes.
typedef struct ArchiveIndex {
  Bytes body;
  Bytes mapping;  // the mapped file that holds `body`; its pages are released once read. NULL data if not mapped
  size_t released_at;
  ArchivePart *parts;
  size_t part_count;
  struct ArchiveScratch *scratch;
} ArchiveIndex;

typedef struct ArchivePlace {
  uint32_t part;
  size_t at, end;
} ArchivePlace;

typedef struct Archive {
  char *data;
  size_t at, end;  // the room left in the buffer, or the words left in the chunk
  bool loading;
  bool failed;       // out of room, out of data, or something loaded does not fit
  bool is_format_1;  // the archive was written by weir 0.1, and has no parts

  uint32_t part;  // the part being read or written
  ArchivePlace outer[ARCHIVE_MAX_DEPTH];
  size_t depth;

  ArchiveSink *sink;
  uint32_t part_count;
  size_t chunk_at;  // the word that heads the chunk being written; SIZE_MAX between chunks
  uint64_t handed_on;
  struct Pieces *owed;

  ArchiveIndex *index;
  struct SavedSchema *schemas;  // see row/saved.h
} Archive;

// For `persist` functions ---------------------------------------------------------------------------------------------

void archive_words(Archive *archive, Word *words, size_t count);
void archive_i64(Archive *archive, int64_t *value);
void archive_u64(Archive *archive, uint64_t *value);
void archive_bool(Archive *archive, bool *value);

// Saves `count`, or loads a count, and returns it. A loaded count above `limit` fails the archive and gives 0.
size_t archive_count(Archive *archive, size_t count, size_t limit);

// The buffer's contents. Loading fails if they exceed its capacity.
void archive_buffer(Archive *archive, Buffer *buffer);

// Loaded bytes point into the archive.
void archive_bytes(Archive *archive, Bytes *bytes);

// Fails the archive unless `holds`. Returns whether the archive is still good.
bool archive_require(Archive *archive, bool holds);

// Enters the child of the current part that is called `name`; `archive_leave` must follow. Returns false if a loading
// archive has no such part. Each part costs an entry in the index, so use parts for a step or a source, never for each
// key or row.
bool archive_enter(Archive *archive, const char *name);

// Returns to the parent part, skipping any unread words of the current part.
void archive_leave(Archive *archive);

// A part that holds one number. If it is absent, `value` stays as it is.
void archive_named_u64(Archive *archive, const char *name, uint64_t *value);
void archive_named_i64(Archive *archive, const char *name, int64_t *value);

// Whether the part being loaded has words left.
bool archive_has_more(Archive *archive);

// Zeroed memory that lasts until the load is over. NULL fails the archive.
void *archive_scratch(Archive *archive, size_t count, size_t item_bytes);

// State that is too large to save at once -----------------------------------------------------------------------------
//
// The state's owner defers a part, and saves it a piece at a time over the following turns. A piece is "owed" until it
// has been saved. Before the owner changes or drops an owed piece, it saves that piece at once. So the part holds the
// state as it was when it was deferred. To load the part, enter it and read pieces while `archive_has_more`.

typedef struct Pieces {
  // Saves the next few owed pieces, which should take only microseconds. Returns false once all are saved.
  bool (*save_next)(struct Pieces *pieces);
  Archive *archive;  // NULL unless pieces are owed
  uint32_t part;
  struct Pieces *next;
} Pieces;

void archive_defer(Archive *archive, const char *name, Pieces *pieces);

// Switches the archive to the part of `pieces`, and returns it so that the caller can save one piece.
Archive *pieces_archive(Pieces *pieces);

// For the owner of an archive -----------------------------------------------------------------------------------------

// Starts to save into `buffer`, and then into the buffers that `sink` gives. The archive must not move while pieces are
// owed.
void archive_begin_saving(Archive *archive, Buffer buffer, ArchiveSink *sink);

// Saves some of the owed pieces. Returns false once all are saved.
bool archive_save_pieces(Archive *archive);

static inline uint64_t archive_saved_bytes(const Archive *archive) { return archive->handed_on + archive->at; }

// Forgets any pieces that are still owed. Returns the last buffer, which the sink has not been given.
Buffer archive_end_saving(Archive *archive);

// Finds the parts of `index->body`. False if it is damaged. `archive_index_free` must follow either way.
bool archive_index_read(ArchiveIndex *index);
void archive_index_free(ArchiveIndex *index);

// Notes that the body has been read up to `offset`. Now and then this releases the pages of a mapped body.
void archive_index_pass(ArchiveIndex *index, size_t offset);

// An archive that loads one part.
Archive archive_of_part(ArchiveIndex *index, uint32_t part);

#endif
