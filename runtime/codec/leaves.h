// Lists what the records of an input hold, for a person or a program that has no fields to ask for yet.
#ifndef WEIR_CODEC_LEAVES_H
#define WEIR_CODEC_LEAVES_H

#include "codec/codec.h"

enum { LEAF_DEPTH_LIMIT = 32 };

typedef struct Leaf {
  const Value *path;  // keys, and positions from 1; a CSV cell has the name in its header
  size_t depth;
  Value value;  // a scalar, or a VALUE_OTHER for an empty list or map. A CSV cell that spells a number is that number.
} Leaf;

// What the callbacks get lasts for that call only.
typedef struct LeafVisitor {
  void (*record)(void *context);  // before its leaves
  void (*leaf)(void *context, const Leaf *leaf);
  void (*reject)(void *context, const Fault *fault, Bytes record);  // as for `Decoded`
  void *context;
} LeafVisitor;

typedef struct LeafSample {
  const char *format;  // "msgpack", "json" or "csv"
  Bytes bytes;         // one message or file; no padding is needed
  bool is_compressed;  // a message in zlib or gzip
  bool is_cut;         // only the start of a file, so a record that is cut short at its end is no reject
} LeafSample;

// Takes memory for the call, in proportion to the sample. Fails if the sample as a whole cannot be read.
bool leaves_list(const LeafSample *sample, const LeafVisitor *visitor, Fault *fault);

// Lists one sound msgpack record. The readers call it.
void leaves_visit_record(const LeafVisitor *visitor, Bytes packed);

#endif
