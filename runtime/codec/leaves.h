// Lists what the records of an input hold, for a person or a program that has no fields to ask for yet.
#ifndef WEIR_CODEC_LEAVES_H
#define WEIR_CODEC_LEAVES_H

#include "codec/codec.h"

enum { LEAF_DEPTH_LIMIT = 32 };

typedef struct Leaf {
  const Value *path;  // keys, and positions from 1; a CSV cell has the name in its header
  size_t depth;
  Value value;  // a scalar, or a VALUE_OTHER for an empty list or map. A CSV cell that spells a number is that number.
  Bytes text;   // of a CSV cell, as written
} Leaf;

// What the callbacks get lasts for that call only.
typedef struct LeafVisitor {
  void (*record)(void *context);  // before its leaves
  void (*leaf)(void *context, const Leaf *leaf);
  void (*reject)(void *context, const Fault *fault, Bytes record);  // as for `Decoded`
  void *context;
  void (*whole)(void *context, Bytes packed);  // if set, takes each record as msgpack, in place of `record` and `leaf`
  const Plan *text_columns;                    // as for RecordReader
} LeafVisitor;

typedef struct LeafSample {
  const char *format;  // "msgpack", "json" or "csv"
  Bytes bytes;         // one message or file; no padding is needed
  bool is_compressed;  // a message in zlib or gzip
  bool is_cut;         // only the start of a file, so a record that is cut short at its end is no reject
} LeafSample;

// Takes memory for the call, in proportion to the sample. Fails if the sample as a whole cannot be read.
bool leaves_list(const LeafSample *sample, const LeafVisitor *visitor, Fault *fault);

typedef struct RecordReader {
  const char *format;  // "msgpack", "json" or "csv"
  size_t message_limit;
  bool (*read)(void *context, Buffer *into);    // appends some more of the file, and waits for it; false at its end
  void (*record)(void *context, Bytes packed);  // as msgpack; a CSV row is a map of its leaves
  void (*reject)(void *context, const Fault *fault, Bytes record);
  void *context;
  const Plan *text_columns;  // for CSV, or NULL: a list of flags, set for each column whose cells stay text
} RecordReader;

// Reads a file of any size in fixed memory. Fails if the file as a whole cannot be read.
bool records_read(const RecordReader *reader, Fault *fault);

// Lists one sound msgpack record. The readers call it.
void leaves_visit_record(const LeafVisitor *visitor, Bytes packed);

#endif
