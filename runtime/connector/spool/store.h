// The spool on disk: one SQLite database of batches, which only this process can have open.
//
// All that was ever spooled is one run of bytes. A batch is a stretch of it, and is known by the position of its end.
// What `store_append` has taken survives a kill at once, and a power cut after `store_sync`. Neither can damage it.
// All zeros is a closed store.
#ifndef WEIR_CONNECTOR_SPOOL_STORE_H
#define WEIR_CONNECTOR_SPOOL_STORE_H

#include <sqlite3.h>

#include "base/fault.h"

// clang-format off
#define SQLITE_FUNCTIONS(F) \
  F(bind_blob64) F(bind_int64) F(close) F(column_blob) F(column_bytes) F(column_int64) F(errmsg) F(exec) F(finalize) \
  F(free) F(mprintf) F(open_v2) F(prepare_v2) F(reset) F(step)
// clang-format on

#define SQLITE_POINTER(function) __typeof__(sqlite3_##function) *function;  // NOLINT(bugprone-macro-parentheses)
typedef struct Sqlite {
  SQLITE_FUNCTIONS(SQLITE_POINTER)
} Sqlite;

typedef enum Query { QUERY_APPEND, QUERY_READ, QUERY_FORGET, QUERY_TRIM, QUERY_USED, QUERY_COUNT } Query;

typedef struct Store {
  const char *folder;
  Sqlite sqlite;
  sqlite3 *database;
  sqlite3_stmt *queries[QUERY_COUNT];
  uint64_t room;  // the bytes that batches may still take
  uint64_t budget;
} Store;

// Creates it if need be, and gives the positions at which what it holds starts and ends. Its files stay within `size`.
bool store_open(Store *store, const char *folder, uint64_t size, uint64_t *start, uint64_t *end, Fault *fault);

bool store_append(Store *store, Bytes batch, uint64_t end, Fault *fault);

// Replaces the contents of `into` by the bytes from `position` to the end of their batch.
bool store_read(Store *store, uint64_t position, Buffer *into, Fault *fault);

// Drops the batches that end at or before `position`.
bool store_forget(Store *store, uint64_t position, Fault *fault);

// Also drops the part before `position` of the batch that it lies in, which means writing that batch again.
bool store_trim(Store *store, uint64_t position, Fault *fault);

// It may run beside the other calls.
bool store_sync(const Store *store, Fault *fault);

bool store_refuse_damaged(const Store *store, Fault *fault);
void store_close(Store *store);

#endif
