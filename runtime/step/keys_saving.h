// What keys_saving.c shares with keys_persist.c, which starts the saving of keys and also loads them.
#ifndef WEIR_STEP_KEYS_SAVING_H
#define WEIR_STEP_KEYS_SAVING_H

#include "step/keys.h"

// What is saved with each key, apart from its cells, its rank and its payload.
typedef struct KeyExtras {
  bool has_times, has_deadlines;
} KeyExtras;

static inline KeyExtras keys_extras_of(const Keys *keys) { return (KeyExtras){keys->last_seen, keys->deadlines}; }

// Saves or loads all of a key but its cells.
void keys_persist_key(Keys *keys, KeyId id, KeyExtras extras, Archive *archive);

// Saves or loads all of a line but its sender's key.
void keys_persist_line(Keys *keys, LineId id, Archive *archive);

// Defers saving the keys and the lines, which the archive then asks for a few at a time.
void keys_begin_saving(Keys *keys, Archive *archive);

#endif
