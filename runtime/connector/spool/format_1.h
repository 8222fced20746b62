// Spools of format 1: an SQLite database, `spool.db`, in the spool's folder.
#ifndef WEIR_CONNECTOR_SPOOL_FORMAT_1_H
#define WEIR_CONNECTOR_SPOOL_FORMAT_1_H

#include "base/console.h"
#include "store/log.h"

// Moves the messages of such a database, if there is one, into the open log. Of a damaged one it moves all that can be
// read, says so, and keeps the file under another name.
bool spool_take_format_1(Log *log, const Console *console, Fault *fault);

#endif
