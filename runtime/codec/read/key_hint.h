// Says what a record has in place of a path that it lacks.
#ifndef WEIR_CODEC_READ_KEY_HINT_H
#define WEIR_CODEC_READ_KEY_HINT_H

#include "codec/read/paths.h"

typedef struct KeyHint {
  char text[256];  // such as "`Temp`: is that the `path`?"; empty if there is nothing to say
} KeyHint;

// For the sound record that the paths were last found in: a key that is nearly right, or the right one further in.
KeyHint key_hint(const Paths *paths, const PathNode *node, Bytes record);

#endif
