#include "connector/spool/store.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "connector/loader.h"
#include "connector/support.h"

#define FILE_NAME "spool.db"

enum {
  APPLICATION_ID = 0x77656972,  // "weir"
  VERSION = 1,
  PAGE_BYTES = 1024,  // a slow feed stores little at a time, and each store writes whole pages
  MAX_LOG_BYTES = 4 << 20,
};

// Holding the lock for good keeps other runs out. With a write-ahead log, NORMAL waits for the disk only when the log
// is folded in, and a power cut can still cost no more than the last transactions.
static const char SETTINGS[] =
    "PRAGMA locking_mode = EXCLUSIVE; PRAGMA page_size = %d; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
    "PRAGMA cache_size = -256; PRAGMA secure_delete = OFF; PRAGMA wal_autocheckpoint = %d;"
    "PRAGMA journal_size_limit = %d; BEGIN IMMEDIATE; COMMIT";

static const char SCHEMA[] =
    "BEGIN; PRAGMA application_id = %d; PRAGMA user_version = %d;"
    "CREATE TABLE batches (ending INTEGER PRIMARY KEY, messages BLOB NOT NULL); COMMIT";

static const char *const QUERIES[QUERY_COUNT] = {
    [QUERY_APPEND] = "INSERT INTO batches VALUES (?1, ?2)",
    [QUERY_READ] = "SELECT ending, messages FROM batches WHERE ending > ?1 ORDER BY ending LIMIT 1",
    [QUERY_FORGET] = "DELETE FROM batches WHERE ending <= ?1",
    [QUERY_TRIM] = ("UPDATE batches SET messages = substr(messages, ?1 - ending)"
                    " WHERE ending = (SELECT min(ending) FROM batches) AND ending - length(messages) < ?1"),
    [QUERY_USED] = "SELECT page_count - freelist_count FROM pragma_page_count, pragma_freelist_count",
};

static const char *const FUNCTIONS[] = {SQLITE_FUNCTIONS(LIBRARY_NAME_OF)};
static const Library LIBRARY = {"libsqlite3.so.0", "libsqlite3-0", "sqlite3_", FUNCTIONS, COUNT_OF(FUNCTIONS)};

typedef struct Path {
  char text[PATH_MAX];
} Path;

static Path path_in(const Store *store, const char *name) {
  Path path;
  snprintf(path.text, sizeof path.text, "%s/%s", store->folder, name);
  return path;
}

bool store_refuse_damaged(const Store *store, Fault *fault) {
  return fault_set(fault, REASON_ERROR,
                   "the spool %s/" FILE_NAME " is damaged; move it aside to start with an empty one", store->folder);
}

static bool succeeded(const Store *store, int status, Fault *fault) {
  if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return true;
  if (status == SQLITE_CORRUPT || status == SQLITE_NOTADB) return store_refuse_damaged(store, fault);
  const char *cause = status == SQLITE_BUSY ? "another sink or run has it open" : store->sqlite.errmsg(store->database);
  return fault_set(fault, REASON_ERROR, "cannot use the spool in %s: %s", store->folder, cause);
}

static bool run_script(Store *store, char *script, Fault *fault) {
  int status = script ? store->sqlite.exec(store->database, script, NULL, NULL, NULL) : SQLITE_NOMEM;
  store->sqlite.free(script);
  return succeeded(store, status, fault);
}

// The first value that a query gives; 0 if it gives none.
static bool ask(Store *store, const char *text, int64_t *answer, Fault *fault) {
  sqlite3_stmt *query = NULL;
  bool is_answered = succeeded(store, store->sqlite.prepare_v2(store->database, text, -1, &query, NULL), fault) &&
                     succeeded(store, store->sqlite.step(query), fault);
  *answer = is_answered ? store->sqlite.column_int64(query, 0) : 0;
  store->sqlite.finalize(query);
  return is_answered;
}

static bool measure_room(Store *store, Fault *fault) {
  sqlite3_stmt *query = store->queries[QUERY_USED];
  bool is_measured = succeeded(store, store->sqlite.step(query), fault);
  uint64_t used = (uint64_t)store->sqlite.column_int64(query, 0) * PAGE_BYTES;
  store->sqlite.reset(query);
  store->room = used < store->budget ? store->budget - used : 0;
  return is_measured;
}

static bool change(Store *store, Query which, uint64_t position, Fault *fault) {
  sqlite3_stmt *query = store->queries[which];
  store->sqlite.bind_int64(query, 1, (int64_t)position);
  bool is_changed = succeeded(store, store->sqlite.step(query), fault);
  store->sqlite.reset(query);
  return is_changed && measure_room(store, fault);
}

// SQLite would create the file for all to read, and gives its log the same mode. One that exists is not opened here:
// closing it would drop the lock of another sink of this process.
static bool create_privately(const Store *store, Fault *fault) {
  Path path = path_in(store, FILE_NAME);
  for (char *slash = strchr(path.text + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    if (mkdir(path.text, 0700) != 0 && errno != EEXIST) return fault_from_errno(fault, "create", path.text);
    *slash = '/';
  }
  int descriptor = open(path.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (descriptor >= 0) close(descriptor);
  return descriptor >= 0 || errno == EEXIST || fault_from_errno(fault, "create", path.text);
}

static bool require_format(Store *store, Fault *fault) {
  int64_t tables = 0, application = 0, version = 0;
  if (!ask(store, "SELECT count(*) FROM sqlite_master", &tables, fault)) return false;
  if (tables == 0) return run_script(store, store->sqlite.mprintf(SCHEMA, APPLICATION_ID, VERSION), fault);
  return ask(store, "PRAGMA application_id", &application, fault) &&
         ask(store, "PRAGMA user_version", &version, fault) &&
         ((application == APPLICATION_ID && version == VERSION) ||
          fault_set(fault, REASON_ERROR, "%s/" FILE_NAME " is no spool of version %d", store->folder, VERSION));
}

static bool open_database(Store *store, int log_bytes, Fault *fault) {
  // Debian's SQLite would take a path that starts with "file:" for a URI.
  char *path = store->sqlite.mprintf("%s%s/" FILE_NAME, store->folder[0] == '/' ? "" : "./", store->folder);
  int status = path ? store->sqlite.open_v2(path, &store->database, SQLITE_OPEN_READWRITE, NULL) : SQLITE_NOMEM;
  store->sqlite.free(path);
  return succeeded(store, status, fault) &&
         run_script(store, store->sqlite.mprintf(SETTINGS, PAGE_BYTES, log_bytes / PAGE_BYTES, log_bytes), fault) &&
         require_format(store, fault);
}

bool store_open(Store *store, const char *folder, uint64_t size, uint64_t *start, uint64_t *end, Fault *fault) {
  // The log is folded in once it is past its bound, so twice that is kept free for it.
  int log_bytes = (int)min_i64((int64_t)size / 16, MAX_LOG_BYTES);
  *store = (Store){.folder = folder, .budget = size - 2 * (uint64_t)log_bytes};
  if (!library_load(&LIBRARY, &store->sqlite, fault)) return fault_prefix(fault, "cannot use a spool: ");
  if (!create_privately(store, fault) || !open_database(store, log_bytes, fault)) return false;
  for (size_t i = 0; i < QUERY_COUNT; i++) {
    if (!succeeded(store, store->sqlite.prepare_v2(store->database, QUERIES[i], -1, &store->queries[i], NULL), fault)) {
      return false;
    }
  }
  int64_t first = 0, last = 0;
  if (!ask(store, "SELECT ending - length(messages) FROM batches ORDER BY ending LIMIT 1", &first, fault) ||
      !ask(store, "SELECT max(ending) FROM batches", &last, fault)) {
    return false;
  }
  *start = (uint64_t)first;
  *end = (uint64_t)last;
  return first >= 0 && first <= last ? measure_room(store, fault) : store_refuse_damaged(store, fault);
}

bool store_append(Store *store, Bytes batch, uint64_t end, Fault *fault) {
  store->sqlite.bind_blob64(store->queries[QUERY_APPEND], 2, batch.data, batch.size, SQLITE_STATIC);
  return change(store, QUERY_APPEND, end, fault);
}

static bool copy_batch(const Store *store, sqlite3_stmt *row, uint64_t position, Buffer *into, Fault *fault) {
  const char *batch = store->sqlite.column_blob(row, 1);
  uint64_t size = (uint64_t)store->sqlite.column_bytes(row, 1),
           wanted = (uint64_t)store->sqlite.column_int64(row, 0) - position;
  if (!batch || wanted > size) return store_refuse_damaged(store, fault);
  buffer_truncate(into, 0);
  buffer_append(into, (Bytes){batch + (size - wanted), (size_t)wanted});
  return !into->overflowed ||
         fault_set(fault, REASON_ERROR, "the spool in %s was written with a larger `message` in weir.limits",
                   store->folder);
}

bool store_read(Store *store, uint64_t position, Buffer *into, Fault *fault) {
  sqlite3_stmt *query = store->queries[QUERY_READ];
  store->sqlite.bind_int64(query, 1, (int64_t)position);
  bool is_read = succeeded(store, store->sqlite.step(query), fault) && copy_batch(store, query, position, into, fault);
  store->sqlite.reset(query);
  return is_read;
}

bool store_forget(Store *store, uint64_t position, Fault *fault) {
  return change(store, QUERY_FORGET, position, fault);
}

bool store_trim(Store *store, uint64_t position, Fault *fault) {
  return store_forget(store, position, fault) && change(store, QUERY_TRIM, position, fault);
}

static bool sync_path(const char *path, Fault *fault) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  bool is_synced = (descriptor >= 0 && fsync(descriptor) == 0) || fault_from_errno(fault, "write", path);
  if (descriptor >= 0) close(descriptor);
  return is_synced;
}

// SQLite has synced all that is not in the log, and keeps no lock on that file.
bool store_sync(const Store *store, Fault *fault) {
  return sync_path(path_in(store, FILE_NAME "-wal").text, fault) && sync_path(store->folder, fault);
}

void store_close(Store *store) {
  if (!store->database) return;
  for (size_t i = 0; i < QUERY_COUNT; i++) store->sqlite.finalize(store->queries[i]);
  store->sqlite.close(store->database);
  *store = (Store){0};
}
