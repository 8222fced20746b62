// weir.file with `dated`: each record goes to the file that its row's time names. Times may go back and forth, as with
// a clock for each sender, so a file may be returned to at any time.
#include <fcntl.h>
#include <glob.h>
#include <search.h>
#include <stdlib.h>
#include <unistd.h>

#include "connector/catalog.h"
#include "connector/file/date_pattern.h"
#include "connector/file/output.h"
#include "connector/file/undo_log.h"
#include "connector/support.h"
#include "connector/transports.h"
#include "row/calendar.h"
#include "row/zone.h"

// A set of file names, as a tree of tsearch(3). NULL is the empty set.
typedef void *Names;

typedef struct DatedOutlet {
  OutputFile output;
  const Zone *zone;     // NULL for UTC
  Fault zone_fault;     // why it could not be loaded
  size_t keep;          // 0 keeps all
  bool is_current;      // the open file is that of `minute`, and is ready for records
  int64_t minute;       // the local time of the last record
  int64_t from, until;  // the times that lie in that minute
  bool empties_files;   // each file is truncated when this run first writes it
  Names emptied;
  UndoLog log;   // closed without a state directory
  Names logged;  // the files whose lengths at the last save are known
} DatedOutlet;

static int compare_names(const void *a, const void *b) { return strcmp(a, b); }

// Returns whether the name is new to the set. With no memory it stays new.
static bool names_add(Names *names, const char *name) {
  if (tfind(name, names, compare_names)) return false;
  char *copy = strdup(name);
  if (copy && !tsearch(copy, names, compare_names)) free(copy);
  return true;  // NOLINT(clang-analyzer-unix.Malloc): the tree has the copy
}

static void names_clear(Names *names) {
  tdestroy(*names, free);
  *names = NULL;
}

// A failure shows when the file is opened.
static void make_folders(char *path) {
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    mkdir(path, 0777);
    *slash = '/';
  }
}

// Also removes the folders that the pattern made for it, if they are then empty.
static void remove_file(const DatedOutlet *self, char *path) {
  unlink(path);
  size_t fixed = strcspn(self->output.path, "%");
  for (char *slash = strrchr(path, '/'); slash && (size_t)(slash - path) > fixed; slash = strrchr(path, '/')) {
    *slash = '\0';
    if (rmdir(path) != 0) return;
  }
}

// Keeping the newest -------------------------------------------------------------------------------------------------

#define FUTURE (24 * HOUR)  // more than any zone is ahead of UTC

typedef struct Found {
  int64_t minute;
  char *path;
} Found;

static int newest_first(const void *a, const void *b) {
  int64_t first = ((const Found *)a)->minute, second = ((const Found *)b)->minute;
  return (first < second) - (first > second);
}

static bool is_own_file(const DatedOutlet *self, const char *path, int64_t *minute) {
  struct stat file;
  return date_pattern_read(self->output.path, path, minute) && lstat(path, &file) == 0 && S_ISREG(file.st_mode) &&
         (strcmp(path, self->output.name) == 0 ||
          transports_use_of(self->output.setup.transports, &file) == FILE_UNUSED);
}

// The open file is spared even if it is too old, and then does not count towards `keep`: a sender that thinks it is
// 1970 must not cost a file of real data. Nor must one that is years ahead, so files of the future are counted apart.
// They are limited too, as it may be the machine's clock that is wrong.
static void remove_oldest(const DatedOutlet *self) {
  DatedName wanted;
  date_pattern_glob(self->output.path, &wanted);
  glob_t matches = {0};
  Found *found = glob(wanted.text, GLOB_NOSORT, NULL, &matches) == 0 ? calloc(matches.gl_pathc, sizeof *found) : NULL;
  size_t count = 0;
  for (size_t i = 0; found && i < matches.gl_pathc; i++) {
    found[count].path = matches.gl_pathv[i];
    count += is_own_file(self, found[count].path, &found[count].minute);
  }
  if (count) qsort(found, count, sizeof *found, newest_first);
  size_t future = 0;
  while (future < count && found[future].minute > (clock_wall() + FUTURE) / MINUTE) future++;
  for (size_t i = 0; i < count; i++) {
    bool is_kept = (i < future ? i : i - future) < self->keep;
    if (!is_kept && strcmp(found[i].path, self->output.name) != 0) remove_file(self, found[i].path);
  }
  free(found);
  globfree(&matches);
}

// Writing ------------------------------------------------------------------------------------------------------------

static FilePlace end_of(const OutputFile *output) { return file_place_at(output->descriptor, output_length(output)); }

static bool open_named(DatedOutlet *self, DatedName *name, Fault *fault) {
  OutputFile *output = &self->output;
  bool is_new = access(name->text, F_OK) != 0;
  if (is_new) make_folders(name->text);
  if (!output_open(output, name->text, fault)) return false;
  if (self->empties_files && names_add(&self->emptied, name->text) && !output_cut(output, 0, fault)) return false;
  if (self->log.descriptor >= 0 && names_add(&self->logged, name->text) &&
      !undo_log_add(&self->log, (Undo){self->minute, end_of(output)}, fault)) {
    return false;
  }
  if (is_new && self->keep) remove_oldest(self);
  return true;
}

static bool move_to(DatedOutlet *self, int64_t time, Fault *fault) {
  int64_t offset = self->zone ? zone_offset(self->zone, time) : 0;
  self->minute = floor_divide(time_add(time, offset), MINUTE);
  self->from = time_floor(time, MINUTE, -offset);
  self->until = time_add(self->from, MINUTE);
  DatedName name;
  date_pattern_fill(self->output.path, self->minute, &name);
  if (self->is_current && strcmp(name.text, self->output.name) == 0) return true;
  return self->is_current = open_named(self, &name, fault);
}

static Delivery send_record(Outlet *outlet, int64_t row_time, Bytes record, Fault *fault) {
  DatedOutlet *self = (DatedOutlet *)outlet;
  bool is_there = self->is_current && row_time >= self->from && row_time < self->until;
  if (!is_there && !move_to(self, row_time, fault)) return DELIVERY_FAILED;
  return output_append(&self->output, record, fault) ? DELIVERY_SENT : DELIVERY_FAILED;
}

// Fails at the start, rather than at the first row, if the folder before the first % cannot be written.
static bool require_folder(const char *pattern, Fault *fault) {
  DatedName folder = {"."};
  const char *slash = memrchr(pattern, '/', strcspn(pattern, "%"));
  if (slash) {
    *(char *)mempcpy(folder.text, pattern, (size_t)(slash - pattern) + 1) = '\0';
    make_folders(folder.text);
  }
  return faccessat(AT_FDCWD, folder.text, W_OK, AT_EACCESS) == 0 || fault_from_errno(fault, "write", pattern);
}

static bool open_series(Outlet *outlet, bool keeps_contents, Fault *fault) {
  DatedOutlet *self = (DatedOutlet *)outlet;
  const ConnectorSetup *setup = &self->output.setup;
  if (plan_has(setup->plan, "zone") && !self->zone) {
    *fault = self->zone_fault;
    return false;
  }
  self->empties_files = !keeps_contents;
  return require_folder(self->output.path, fault) &&
         (!setup->state_directory || undo_log_open(&self->log, setup->state_directory, self->output.path, fault));
}

// The next record opens its file by name.
static bool reopen(Outlet *outlet, Fault *fault) {
  DatedOutlet *self = (DatedOutlet *)outlet;
  struct stat named;
  if (stat(self->output.name, &named) != 0 || !file_is_same(&named, &self->output.file)) {
    self->is_current = false;
    names_clear(&self->logged);
  }
  return output_flush(outlet, fault);
}

static void close_series(Outlet *outlet) {
  DatedOutlet *self = (DatedOutlet *)outlet;
  names_clear(&self->emptied);
  names_clear(&self->logged);
  undo_log_close(&self->log);
  output_close(outlet);
}

// Going back ---------------------------------------------------------------------------------------------------------

// Truncates a file to its saved length, or removes it if that length is 0. Otherwise a file that is gone or has other
// contents is left alone. Entries only ever shorten a file, so their order does not matter, and a crash in the midst of
// this does no harm.
static bool undo(DatedOutlet *self, Undo saved) {
  DatedName name;
  date_pattern_fill(self->output.path, saved.minute, &name);
  int descriptor = open(name.text, O_RDWR | O_NONBLOCK | O_CLOEXEC);
  if (descriptor < 0) return true;
  bool is_done = !file_has_place(descriptor, saved.place) || ftruncate(descriptor, (off_t)saved.place.position) == 0;
  close(descriptor);
  if (saved.place.position == 0) remove_file(self, name.text);
  return is_done;
}

static bool go_back(DatedOutlet *self, bool had_file, Undo last) {
  buffer_truncate(&self->output.pending, 0);
  self->is_current = false;
  bool is_done = !had_file || undo(self, last);
  for (Undo logged; is_done && undo_log_read(&self->log, &logged);) is_done = undo(self, logged);
  return is_done;
}

// The open file's length is saved here, which spares the log an entry after each checkpoint.
static void persist_series(Outlet *outlet, Archive *archive) {
  DatedOutlet *self = (DatedOutlet *)outlet;
  bool has_file = self->is_current;
  Undo last = {self->minute, end_of(&self->output)};
  archive_bool(archive, &has_file);
  archive_i64(archive, &last.minute);
  file_place_persist(&last.place, archive);
  archive_u64(archive, &self->log.next);
  names_clear(&self->logged);
  if (archive->loading && !archive->failed) archive_require(archive, go_back(self, has_file, last));
  if (self->is_current) names_add(&self->logged, self->output.name);
}

Outlet *dated_outlet_create(const ConnectorSetup *setup) {
  DatedOutlet *self = output_create(setup, sizeof *self, true);
  const char *zone = plan_text(setup->plan, "zone");
  if (zone) self->zone = zone_load(setup->arena, zone, &self->zone_fault);
  self->keep = plan_optional_size(setup->plan, "keep");
  self->log.descriptor = -1;
  Outlet *outlet = &self->output.outlet;
  outlet->open = open_series;
  outlet->send_record = send_record;
  outlet->persist = persist_series;
  outlet->reopen = reopen;
  outlet->close = close_series;
  return outlet;
}
