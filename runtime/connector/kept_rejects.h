// The newest rejects, kept in a log in the state directory. An entry is one line of JSON.
#ifndef WEIR_CONNECTOR_KEPT_REJECTS_H
#define WEIR_CONNECTOR_KEPT_REJECTS_H

#define KEPT_REJECTS_FOLDER "rejects"

enum { KEPT_REJECTS_BYTES = 16 << 20, KEPT_REJECT_MAX_BYTES = 128 * 1024 };

#endif
