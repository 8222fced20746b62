// The file that an outlet is appending to. The plain, the rotating and the dated outlet each start with one.
//
// It starts each blank file with the header, and ends a line that a crash left unfinished. All calls are the loop's,
// except `sync`, which may run on the checkpoint thread while the file is written or exchanged for another.
#ifndef WEIR_CONNECTOR_FILE_OUTPUT_H
#define WEIR_CONNECTOR_FILE_OUTPUT_H

#include <limits.h>
#include <stdatomic.h>

#include "connector/file.h"

typedef struct OutputFile {
  Outlet outlet;
  ConnectorSetup setup;
  const char *path;       // as the script gave it; NULL for stdout
  char name[PATH_MAX];    // of the file that is open
  atomic_int descriptor;  // -1 before the first file. Later files take over the same number
  struct stat file;       // as it was opened
  Bytes header;
  Buffer pending;        // records that wait for `flush`
  bool is_claimed;       // no other outlet of the run may open it
  bool has_written;      // to this file, since it was opened
  bool ends_cleanly;     // it is known to end with a whole record
  uint64_t last_header;  // a hash of the header that the file's last rows are under; 0 if that is not known
  atomic_bool is_regular;
  atomic_bool has_left_a_file;  // since the last sync, so its descriptor no longer reaches all that was written
  atomic_int new_folder;        // a descriptor of the folder whose entry for the file is not synced yet, or -1
  atomic_int sync_error;        // the errno of the first sync that failed
} OutputFile;

// Takes `size` bytes for a structure that starts with an OutputFile, and sets the outlet's `set_header`, `sync` and
// `close`. With `is_buffered` it also sets `flush`, and `output_append` may be used.
void *output_create(const ConnectorSetup *setup, size_t size, bool is_buffered);

// Opens or creates the file at `path`, after flushing the current file, which stays open on failure. It refuses a file
// that is an input or another output of this run.
bool output_open(OutputFile *self, const char *path, Fault *fault);

bool output_open_stdout(OutputFile *self, Fault *fault);

// Keeps the run's other outlets from opening this file. Returns whether it is this outlet's to cut: a regular file that
// is not also stdout or stderr.
bool output_claim(OutputFile *self);

// Opens the file's name again if another file, or none, now has it.
bool output_reopen(Outlet *outlet, Fault *fault);

// The bytes in the file, without those that are pending. 0 if it is no regular file.
uint64_t output_length(const OutputFile *self);

// Drops what is pending, and all of the file after `length`.
bool output_cut(OutputFile *self, uint64_t length, Fault *fault);

// What a checkpoint keeps of the open file.
typedef struct OutputEnd {
  FilePlace place;
  uint64_t last_header;
} OutputEnd;

// Saves the open file's end, or loads one. Returns it either way.
OutputEnd output_persist_end(const OutputFile *self, Archive *archive);

// Cuts the file back to an end that was saved. If the file has no such place, it is left whole, with a warning.
bool output_go_back(OutputFile *self, OutputEnd end, Fault *fault);

// Both take whole records. `output_write` writes at once, and `output_append` buffers.
bool output_write(OutputFile *self, Bytes records, Fault *fault);
bool output_append(OutputFile *self, Bytes record, Fault *fault);

bool output_flush(Outlet *outlet, Fault *fault);
bool output_set_header(Outlet *outlet, Bytes header, bool is_new, Fault *fault);
void output_close(Outlet *outlet);

#endif
