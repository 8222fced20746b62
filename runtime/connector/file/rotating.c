// weir.file with `max_size`: before a record would take the file past that size, the file becomes PATH.1, PATH.1
// becomes PATH.2, and so on up to `keep`. The file at PATH has the number 0.
//
// Where the files are cut depends only on the records, so a replay after a crash makes the same files again. Loading
// first undoes the rotations since the save. A crash among the renames leaves a gap in the numbers but keeps their
// order, and later rotations close the gap.
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "connector/catalog.h"
#include "connector/file/output.h"
#include "connector/support.h"

typedef struct RotatingOutlet {
  OutputFile output;
  uint64_t max_size;
  uint32_t keep;
  uint64_t size;  // of the records in the current file, written or pending, without its header
} RotatingOutlet;

typedef struct Name {
  char text[PATH_MAX];
} Name;

static Name name_of(const RotatingOutlet *self, uint32_t number) {
  Name name;
  snprintf(name.text, sizeof name.text, number ? "%s.%" PRIu32 : "%s", self->output.path, number);
  return name;
}

static bool exists(const RotatingOutlet *self, uint32_t number) {
  struct stat file;
  return lstat(name_of(self, number).text, &file) == 0;
}

// A file that is not there needs no moving.
static bool move(const RotatingOutlet *self, uint32_t from, uint32_t to, Fault *fault) {
  return rename(name_of(self, from).text, name_of(self, to).text) == 0 || errno == ENOENT ||
         fault_from_errno(fault, "rename", name_of(self, from).text);
}

// Stops at the first gap: a file such as PATH.2019 beyond it is somebody else's.
static void remove_from(const RotatingOutlet *self, uint32_t number) {
  while (unlink(name_of(self, number).text) == 0) number++;
}

static bool open_current(RotatingOutlet *self, Fault *fault) {
  if (!output_open(&self->output, self->output.path, fault)) return false;
  self->size = output_length(&self->output);
  return output_claim(&self->output) ||
         fault_set(fault, REASON_ERROR, "cannot rotate %s: it is no file of its own", self->output.path);
}

static bool rotate(RotatingOutlet *self, Fault *fault) {
  if (!output_flush(&self->output.outlet, fault)) return false;
  uint32_t last = 1;
  while (last < self->keep && exists(self, last)) last++;
  if (last == self->keep) remove_from(self, last + 1);  // left by a run with a larger `keep`
  for (uint32_t number = last; number > 0; number--) {
    if (!move(self, number - 1, number, fault)) return false;
  }
  return open_current(self, fault);
}

static bool open_series(Outlet *outlet, bool keeps_contents, Fault *fault) {
  RotatingOutlet *self = (RotatingOutlet *)outlet;
  if (!open_current(self, fault)) return false;
  if (keeps_contents) return true;
  remove_from(self, 1);
  self->size = 0;
  return output_cut(&self->output, 0, fault);
}

// For a file that an earlier run began, `size` includes the header, so the file is rotated that many bytes early.
static Delivery send_record(Outlet *outlet, int64_t row_time, Bytes record, Fault *fault) {
  RotatingOutlet *self = (RotatingOutlet *)outlet;
  bool is_full = self->size && self->output.header.size + self->size + record.size > self->max_size;
  if (is_full && !rotate(self, fault)) return DELIVERY_FAILED;
  self->size += record.size;
  return output_append(&self->output, record, fault) ? DELIVERY_SENT : DELIVERY_FAILED;
}

static bool reopen(Outlet *outlet, Fault *fault) {
  RotatingOutlet *self = (RotatingOutlet *)outlet;
  struct stat before = self->output.file;
  if (!output_reopen(outlet, fault)) return false;
  if (!file_is_same(&before, &self->output.file)) self->size = output_length(&self->output);
  return true;
}

// Looks for the file that was current at the save.
typedef struct Search {
  OutputEnd end;
  uint64_t inode, size;
  enum { NOT_FOUND, FOUND_BY_CONTENTS, FOUND_BY_INODE } outcome;
  uint32_t number;
} Search;

// A copy on another machine has other inodes. Contents alone then tell the files apart, once there is a record.
static void consider(void *context, const Sibling *sibling) {
  Search *search = context;
  uint32_t number = file_rotation_number(sibling->suffix);
  if ((!number && *sibling->suffix) || !file_has_place(sibling->descriptor, search->end.place)) return;
  if (sibling->file.st_ino == search->inode) {
    search->outcome = FOUND_BY_INODE;
    search->number = number;
  } else if ((search->size || !number) &&
             (search->outcome == NOT_FOUND || (search->outcome == FOUND_BY_CONTENTS && number < search->number))) {
    search->outcome = FOUND_BY_CONTENTS;
    search->number = number;
  }
}

static bool undo_rotations(RotatingOutlet *self, uint32_t count, Fault *fault) {
  for (uint32_t number = 0; number < count; number++) unlink(name_of(self, number).text);
  uint32_t next_free = 0;
  // One number may be missing, where the crash came in the midst of a rotation.
  for (uint32_t number = count; number <= self->keep && (exists(self, number) || exists(self, number + 1)); number++) {
    if (exists(self, number) && !move(self, number, next_free++, fault)) return false;
  }
  return open_current(self, fault);
}

// If `keep` has removed the saved file, the replay makes more files than are kept, which pushes out all that are there.
static bool go_back(RotatingOutlet *self, Search *search, Fault *fault) {
  buffer_truncate(&self->output.pending, 0);
  file_visit_siblings(self->output.path, consider, search);
  if (search->outcome == NOT_FOUND) return output_length(&self->output) == 0 || rotate(self, fault);
  return (search->number == 0 || undo_rotations(self, search->number, fault)) &&
         output_go_back(&self->output, search->end, fault);
}

static void persist_series(Outlet *outlet, Archive *archive) {
  RotatingOutlet *self = (RotatingOutlet *)outlet;
  Search saved = {
      .end = output_persist_end(&self->output, archive), .inode = self->output.file.st_ino, .size = self->size};
  archive_u64(archive, &saved.inode);
  archive_u64(archive, &saved.size);
  if (!archive->loading || archive->failed) return;
  Fault fault;
  if (!archive_require(archive, go_back(self, &saved, &fault)))
    console_say(self->output.setup.console, "%s", fault.detail);
  self->size = saved.size;
}

Outlet *rotating_outlet_create(const ConnectorSetup *setup) {
  RotatingOutlet *self = output_create(setup, sizeof *self, true);
  self->max_size = (uint64_t)plan_int(setup->plan, "max_size", 0);
  self->keep = (uint32_t)plan_int(setup->plan, "keep", INT32_MAX);
  Outlet *outlet = &self->output.outlet;
  outlet->open = open_series;
  outlet->send_record = send_record;
  outlet->persist = persist_series;
  outlet->reopen = reopen;
  return outlet;
}
