// Suggests a `path` when a record lacks the one that the script gave.
#ifndef WEIR_CODEC_READ_KEY_HINT_H
#define WEIR_CODEC_READ_KEY_HINT_H

#include "codec/read/record.h"

typedef struct KeyHint {
  char text[256];  // such as "`Temp`: is that the `path`?"; empty if there is nothing to say
} KeyHint;

// Looks in the record's `packed` for a key that is nearly right, or for the exact key nested deeper.
KeyHint key_hint(const Record *record, const Place *place, bool may_suggest_unnest);

#endif
