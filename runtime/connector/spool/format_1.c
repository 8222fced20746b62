// In format 1, all the messages that were ever spooled form one sequence of bytes. Each row of the table `batches`
// holds a stretch of it, keyed by the offset of its end. A message is a byte that says whether it has a topic, and then
// the topic and the payload, each preceded by its size.
#include "connector/spool/format_1.h"

#include <sqlite3.h>
#include <stdio.h>
#include <unistd.h>

#include "connector/loader.h"
#include "connector/spool/entry.h"
#include "connector/support.h"
#include "store/folder.h"

#define FILE_NAME "spool.db"

// Past damage, the next batch is sought in steps of this size, up to a gigabyte on.
enum { SEEK_BYTES = 64 * 1024, MOST_SEEKS = 16 * 1024 };

// clang-format off
#define SQLITE_FUNCTIONS(F) \
  F(bind_int64) F(close) F(column_blob) F(column_bytes) F(column_int64) F(errmsg) F(exec) F(finalize) F(open_v2) \
  F(prepare_v2) F(reset) F(step)
// clang-format on
#define SQLITE_POINTER(function) __typeof__(sqlite3_##function) *function;  // NOLINT(bugprone-macro-parentheses)

static const char *const FUNCTIONS[] = {SQLITE_FUNCTIONS(LIBRARY_NAME_OF)};
static const Library LIBRARY = {"libsqlite3.so.0", "libsqlite3-0", "sqlite3_", FUNCTIONS, COUNT_OF(FUNCTIONS)};

typedef struct Migration {
  struct {
    SQLITE_FUNCTIONS(SQLITE_POINTER)
  } sqlite;
  sqlite3 *database;
  sqlite3_stmt *next_batch;
  Log *log;
  bool is_damaged;
} Migration;

static bool is_damage(int status) { return status == SQLITE_CORRUPT || status == SQLITE_NOTADB; }

static bool refuse(const Migration *job, int status, Fault *fault) {
  const char *cause = status == SQLITE_BUSY ? "another sink or run has it open" : job->sqlite.errmsg(job->database);
  return fault_set(fault, REASON_ERROR, "cannot use the spool in %s: %s", job->log->folder, cause);
}

static bool copy_batch(Migration *job, Bytes batch, Fault *fault) {
  while (batch.size) {
    bool has_topic = *bytes_take(&batch, 1).data;
    Bytes topic, payload;
    if (!bytes_take_part(&batch, &topic) || !bytes_take_part(&batch, &payload)) {
      job->is_damaged = true;
      break;
    }
    if (!has_topic) topic = (Bytes){0};
    if (spool_append(job->log, topic, payload)) continue;
    if (!log_store(job->log, fault)) return false;
    if (spool_append(job->log, topic, payload)) continue;
    return fault_set(fault, REASON_ERROR, "the spool in %s was written with a larger `message` in weir.limits",
                     job->log->folder);
  }
  return log_store(job->log, fault);
}

static bool copy_batches(Migration *job, Fault *fault) {
  sqlite3_stmt *query = job->next_batch;
  for (int64_t position = 0, seeks = 0; seeks < MOST_SEEKS;) {
    job->sqlite.reset(query);
    job->sqlite.bind_int64(query, 1, position);
    int status = job->sqlite.step(query);
    if (status == SQLITE_DONE) break;
    if (is_damage(status)) {
      job->is_damaged = true;
      position = time_add(position, SEEK_BYTES);
      seeks++;
      continue;
    }
    if (status != SQLITE_ROW) return refuse(job, status, fault);
    position = max_i64(job->sqlite.column_int64(query, 0), time_add(position, 1));
    const char *batch = job->sqlite.column_blob(query, 1);
    if (!copy_batch(job, (Bytes){batch, (size_t)job->sqlite.column_bytes(query, 1)}, fault)) return false;
  }
  return true;
}

static bool copy_database(Migration *job, const char *path, Fault *fault) {
  static const char QUERY[] = "SELECT ending, messages FROM batches WHERE ending > ?1 ORDER BY ending LIMIT 1";
  // Debian's SQLite would take a path that starts with "file:" for a URI.
  Path plain = path_in(path[0] == '/' ? "" : ".", path);
  int status = job->sqlite.open_v2(plain.text, &job->database, SQLITE_OPEN_READWRITE, NULL);
  if (status == SQLITE_OK)
    status = job->sqlite.exec(job->database, "PRAGMA locking_mode = EXCLUSIVE", NULL, NULL, NULL);
  if (status == SQLITE_OK) status = job->sqlite.prepare_v2(job->database, QUERY, -1, &job->next_batch, NULL);
  job->is_damaged = is_damage(status);
  // SQLITE_ERROR: it has no such table, as its run ended before making one.
  bool is_copied = status == SQLITE_OK ? copy_batches(job, fault)
                                       : job->is_damaged || status == SQLITE_ERROR || refuse(job, status, fault);
  job->sqlite.finalize(job->next_batch);
  job->sqlite.close(job->database);
  return is_copied;
}

bool spool_take_format_1(Log *log, const Console *console, Fault *fault) {
  Path path = path_in(log->folder, FILE_NAME);
  if (access(path.text, F_OK) != 0) return true;
  Migration job = {.log = log};
  if (!library_load(&LIBRARY, &job.sqlite, fault)) return fault_prefix(fault, "cannot read %s: ", path.text);
  bool was_empty = log->first == log->end;
  if (!copy_database(&job, path.text, fault) || !log_sync(log, fault)) {
    if (was_empty) log_forget(log, log->end);  // or the next try would copy them again
    return false;
  }
  if (job.is_damaged) {
    console_say(console, "%s is damaged. The messages that could be read go out; the file is kept as %s.damaged",
                path.text, path.text);
  }
  bool is_gone =
      (job.is_damaged ? rename(path.text, path_in(log->folder, FILE_NAME ".damaged").text) : unlink(path.text)) == 0;
  return (is_gone && fsync(log->folder_descriptor) == 0) || fault_from_errno(fault, "remove", path.text);
}
