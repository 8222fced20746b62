// weir.file with `follow`: reads a log as it grows, and goes on to the next file when the log is rotated.
//
// The file that is being read is known by its place (connector/file.h), not by its name. So after a restart, or after
// logrotate has copied and truncated the log, it is found again among the log's siblings, such as PATH.1.
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "connector/catalog.h"
#include "connector/file.h"
#include "connector/support.h"
#include "connector/transports.h"

// inotify tells at once that the open file has grown. A new file of that name, and growth on a network's file system,
// are found by looking this often.
#define LOOK_PERIOD (200 * MILLISECOND)

// Where reading goes on. It is what a checkpoint saves, and the journal's mark.
typedef struct Bookmark {
  FilePlace place;
  uint64_t inode;  // tells files with the same contents apart; 0 while there has been no file
} Bookmark;

typedef struct Follower {
  Inlet inlet;
  ConnectorSetup setup;
  const char *path;
  int descriptor;  // -1 while there is no file
  Bookmark at;
  bool is_lost;     // `at` has been set from outside, and its file is still to be found
  int changes;      // an inotify descriptor, or -1
  int watched;      // its watch, or -1
  int64_t look_at;  // on the steady clock; 0 unless the last read found the end
  int said_error;   // the errno that the console was last told of
} Follower;

typedef struct Suffix {
  char text[NAME_MAX + 1];
} Suffix;

static void close_file(Follower *self) {
  if (self->watched >= 0) inotify_rm_watch(self->changes, self->watched);
  if (self->descriptor >= 0) close(self->descriptor);
  self->watched = self->descriptor = -1;
}

// Opens the log or its sibling with that suffix, in place of the open file. On failure the old file stays open, and
// errno is set.
static bool open_sibling(Follower *self, const char *suffix) {
  char name[PATH_MAX];
  snprintf(name, sizeof name, "%s%s", self->path, suffix);
  int descriptor = open(name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  struct stat file;
  if (descriptor < 0) return false;
  if (fstat(descriptor, &file) != 0 || !S_ISREG(file.st_mode)) {
    close(descriptor);
    errno = ESPIPE;
    return false;
  }
  close_file(self);
  self->descriptor = descriptor;
  self->at.inode = file.st_ino;
  self->watched = inotify_add_watch(self->changes, name, IN_MODIFY);
  self->said_error = 0;
  return true;
}

// Starts to read the sibling from its beginning. If it cannot be opened, prints why, once for each error.
static bool begin_sibling(Follower *self, const char *suffix) {
  if (open_sibling(self, suffix)) {
    self->at.place = (FilePlace){0};
    return true;
  }
  int error = errno;
  if (error != self->said_error)
    console_say(self->setup.console, "waiting for %s%s: %s", self->path, suffix, strerror(error));
  self->said_error = error;
  return false;
}

// Finding the file of a bookmark -------------------------------------------------------------------------------------

typedef struct Search {
  Bookmark wanted;
  int merit;  // of the best file so far; 0 for none
  time_t modified;
  Suffix suffix;
} Search;

// The same inode is best, then the log's own name, then the newest copy.
static void consider_for_place(void *context, const Sibling *sibling) {
  Search *search = context;
  bool is_same_inode = sibling->file.st_ino == search->wanted.inode;
  int merit = is_same_inode ? 3 : *sibling->suffix ? 1 : 2;
  bool is_better = merit > search->merit || (merit == search->merit && sibling->file.st_mtime > search->modified);
  if (!is_better || (!is_same_inode && search->wanted.place.position == 0)) return;
  if (!file_has_place(sibling->descriptor, search->wanted.place)) return;
  search->merit = merit;
  search->modified = sibling->file.st_mtime;
  snprintf(search->suffix.text, sizeof search->suffix.text, "%s", sibling->suffix);
}

// Opens the file that has the bookmark's place. Returns false if there is none; no file is open then.
static bool find_place(Follower *self) {
  Search search = {.wanted = self->at};
  file_visit_siblings(self->path, consider_for_place, &search);
  if (search.merit && open_sibling(self, search.suffix.text)) return true;
  close_file(self);
  self->at = (Bookmark){0};
  return false;
}

// Finding the next file ----------------------------------------------------------------------------------------------

// Such as "-20240301" or ".2024-03-01_12", which sort by their text.
static bool is_date_suffix(const char *suffix) {
  return !file_rotation_number(suffix) && strlen(suffix) > strlen("-202403") &&
         !suffix[strspn(suffix, "0123456789.-_")];
}

// Whether two rotated files are named in the same way, and the first was rotated before the second.
static bool is_older(const char *first, const char *second) {
  if (file_rotation_number(second)) return file_rotation_number(first) > file_rotation_number(second);
  return is_date_suffix(first) && is_date_suffix(second) && strcmp(first, second) < 0;
}

typedef struct Succession {
  uint64_t inode;
  Suffix own, next;  // `next` is empty for the log itself
} Succession;

static void note_own_suffix(void *context, const Sibling *sibling) {
  Succession *succession = context;
  if (sibling->file.st_ino != succession->inode) return;
  snprintf(succession->own.text, sizeof succession->own.text, "%s", sibling->suffix);
}

static void consider_for_next(void *context, const Sibling *sibling) {
  Succession *succession = context;
  if (!is_older(succession->own.text, sibling->suffix) || sibling->file.st_ino == succession->inode) return;
  if (*succession->next.text && !is_older(sibling->suffix, succession->next.text)) return;
  snprintf(succession->next.text, sizeof succession->next.text, "%s", sibling->suffix);
}

// The log may have been rotated several times since the open file had its name. Each file between is read in turn.
static Suffix next_suffix(const Follower *self) {
  Succession succession = {.inode = self->at.inode};
  file_visit_siblings(self->path, note_own_suffix, &succession);
  file_visit_siblings(self->path, consider_for_next, &succession);
  return succession.next;
}

// Whether the writer has moved on from the open file. An empty new log does not show that: logrotate makes it before
// it tells the writer.
static bool is_replaced(const Follower *self, Suffix *next) {
  struct stat named;
  bool exists = stat(self->path, &named) == 0;
  if (exists && named.st_ino == self->at.inode) return false;
  *next = next_suffix(self);
  return *next->text || (exists && named.st_size > 0);
}

// Reading ------------------------------------------------------------------------------------------------------------

static Receipt cut_short(const Follower *self, const char *cause, Fault *fault) {
  console_say(self->setup.console, "%s %s; reading it from its start", self->path, cause);
  fault_set(fault, REASON_MALFORMED, "the record was cut short: %s %s", self->path, cause);
  return RECEIPT_REFUSED;
}

// The place is checked after the read, so that bytes of a file that was truncated and has grown again are never taken
// for the continuation of the old bytes.
static Receipt read_open_file(Follower *self, Buffer *into, Fault *fault) {
  FilePlace *place = &self->at.place;
  ssize_t got = pread(self->descriptor, into->data + into->size, into->capacity - into->size, (off_t)place->position);
  if (got < 0) {
    fault_from_errno(fault, "read", self->path);
    return RECEIPT_FAILED;
  }
  FilePlace after = got ? file_place_at(self->descriptor, place->position + (uint64_t)got) : *place;
  if (!file_has_place(self->descriptor, *place)) {
    return find_place(self) ? RECEIPT_LATER : cut_short(self, "was truncated", fault);
  }
  *place = after;
  into->size += (size_t)got;
  return got ? RECEIPT_DATA : RECEIPT_NOTHING;
}

static Receipt read_on(Follower *self, Buffer *into, Fault *fault) {
  if (self->is_lost) {
    self->is_lost = false;
    bool had_read = self->at.place.position > 0;
    if (!find_place(self) && had_read) {
      return cut_short(self, "is not the file that the last run read, which is gone with any lines added to it", fault);
    }
  }
  if (self->descriptor < 0 && !begin_sibling(self, "")) return RECEIPT_NOTHING;
  Receipt receipt = read_open_file(self, into, fault);
  Suffix next;
  if (receipt != RECEIPT_NOTHING || !is_replaced(self, &next)) return receipt;
  // The writer may have added its last lines between the read and the check for a new file.
  receipt = read_open_file(self, into, fault);
  return receipt == RECEIPT_NOTHING && begin_sibling(self, next.text) ? RECEIPT_BREAK : receipt;
}

// Empties the queue of inotify's events, and returns whether there were any.
static bool take_changes(const Follower *self) {
  char events[4096];
  return self->changes >= 0 && read(self->changes, events, sizeof events) > 0;
}

static Receipt read_log(Inlet *inlet, Buffer *into, Fault *fault) {
  Follower *self = (Follower *)inlet;
  if (into->size == into->capacity) return RECEIPT_DATA;
  if (self->look_at && !take_changes(self) && clock_steady() < self->look_at) return RECEIPT_NOTHING;
  Receipt receipt = read_on(self, into, fault);
  self->look_at = receipt == RECEIPT_NOTHING ? clock_steady() + LOOK_PERIOD : 0;
  return receipt;
}

static void watch_log(Inlet *inlet, Watch *watch) {
  const Follower *self = (const Follower *)inlet;
  if (self->changes >= 0) watch_descriptor(watch, self->changes, POLLIN);
  watch_until(watch, self->look_at);
}

static Contact contact(Inlet *inlet) {
  const Follower *self = (const Follower *)inlet;
  return (Contact){.is_up = self->descriptor >= 0};
}

// Opening and resuming -----------------------------------------------------------------------------------------------

static bool open_log(Inlet *inlet, Fault *fault) {
  Follower *self = (Follower *)inlet;
  self->changes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
  if (open_sibling(self, "")) {
    transports_protect(self->setup.transports, self->path);
    return true;
  }
  if (errno == ESPIPE) return fault_set(fault, REASON_ERROR, "cannot follow %s: it is no regular file", self->path);
  return errno == ENOENT || fault_from_errno(fault, "read", self->path);
}

static void go_to(Follower *self, Bookmark bookmark) {
  self->at = bookmark;
  self->is_lost = true;
  self->look_at = 0;
}

static void persist_log(Inlet *inlet, Archive *archive, size_t unread) {
  Follower *self = (Follower *)inlet;
  Bookmark saved = self->at;
  if (unread && self->is_lost) self->is_lost = !find_place(self);
  if (unread && unread <= saved.place.position)
    saved.place = file_place_at(self->descriptor, saved.place.position - unread);
  file_place_persist(&saved.place, archive);
  archive_u64(archive, &saved.inode);
  if (archive->loading && !archive->failed) go_to(self, saved);
}

static void pass_replayed(Inlet *inlet, size_t lane, const Message *message, Bytes mark) {
  Bookmark bookmark;
  if (mark.size != sizeof bookmark) return;
  memcpy(&bookmark, mark.data, sizeof bookmark);
  go_to((Follower *)inlet, bookmark);
}

static void close_log(Inlet *inlet) {
  Follower *self = (Follower *)inlet;
  close_file(self);
  if (self->changes >= 0) close(self->changes);
  self->changes = -1;
}

Inlet *follow_inlet_create(const ConnectorSetup *setup) {
  Follower *self = ARENA_NEW(setup->arena, Follower);
  self->inlet = (Inlet){.open = open_log,
                        .read = read_log,
                        .watch = watch_log,
                        .contact = contact,
                        .persist = persist_log,
                        .replayed = pass_replayed,
                        .close = close_log,
                        .mark = {(const char *)&self->at, sizeof self->at}};
  self->setup = setup_keep(setup);
  self->path = plan_text(self->setup.plan, "path");
  self->descriptor = self->changes = self->watched = -1;
  return &self->inlet;
}
