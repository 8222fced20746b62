// Bytes to rows and back. A codec knows nothing of where the bytes come from or go.
#ifndef WEIR_CODEC_CODEC_H
#define WEIR_CODEC_CODEC_H

#include "base/console.h"
#include "row/function.h"

// Decoding -----------------------------------------------------------------------------------------------------------

// Readable bytes that follow the `size` of a file's input. Messages promise none.
enum { INPUT_PADDING = 64 };

// A buffer whose capacity is followed by that padding.
static inline Buffer padded_buffer(Arena *arena, uint64_t capacity) {
  Buffer buffer = arena_buffer(arena, capacity + INPUT_PADDING);
  buffer.capacity -= INPUT_PADDING;
  return buffer;
}

// One message, or a window on a file. A decoder moves `at` past the bytes it has consumed. After DECODE_STARVED the
// caller drops the bytes before `at` and appends more; the window has room for the message limit plus
// INPUT_CHUNK_BYTES.
enum { INPUT_CHUNK_BYTES = 64 * 1024 };

// The most fields that one source may take from its topic.
enum { TOPIC_PARTS = 16 };

typedef struct Input {
  const char *data;
  size_t size, at;
  bool is_last;         // nothing follows these bytes; always true of a message
  Bytes topic;          // of a message
  const Bytes *frames;  // all frames of a message
  size_t frame_count;
  int64_t arrival;
  uint64_t number;  // rises from each message of an input to the next
  bool is_retained;
  // What each `{name}` has matched in the topic: TOPIC_PARTS for each source of the decoder. May be NULL.
  const Bytes *topic_parts;
  uint64_t line;               // from 1, where the message is a line of a file; else 0
  const struct Input *origin;  // if a function made this input from a message, that original message; else NULL
} Input;

// A callback for each record that matches no source's `where`. It gets the record as msgpack, or else its original
// text.
typedef struct Unclaimed {
  void (*note)(struct Unclaimed *self, Bytes record, bool is_packed);
} Unclaimed;

// Where one source's rows go, back to back. The decoder writes every cell; the time word is the caller's.
typedef struct Decoded {
  Word *rows;
  size_t count, capacity;
  // Takes a record that gives no row, and may lower `capacity` as far as `count`.
  // `record` is JSON: the record, or a string with the start of its bytes.
  void (*reject)(void *context, const Fault *fault, Bytes record);
  void *context;
  // Called for a record that the source has seen, but that gave it neither a row nor a reject. May be NULL.
  void (*pass)(void *context);
  bool is_in_unnested;  // a reject is of one element or leaf, and not of a whole record
  // Several sources may share a decoder, which then reads each record once for all the sources in this list.
  size_t source;         // this source's number among the decoder's sources, from 0
  struct Decoded *next;  // has a higher number
  bool has_where;
  Unclaimed *unclaimed;  // may be NULL
} Decoded;

typedef enum DecodeResult {
  DECODE_DONE,     // the message or file is used up
  DECODE_FULL,     // call again with room for rows in every source, on the same input
  DECODE_STARVED,  // call again with more of the file
  DECODE_FAILED,   // the file as a whole cannot be read, and `fault` says why; never for a message
} DecodeResult;

typedef struct DecoderSetup {
  Arena *arena;
  const Plan *plan;  // what lua/weir/format.lua made of the source's options
  const Schema *schema;
  const Functions *functions;
  const Console *console;
  const char *source_name;
  bool is_stream;  // one long input in windows, rather than many messages
  bool is_live;    // the input never ends, so bad data must not end the run: no DECODE_FAILED
  size_t message_limit, depth_limit;
  // For the fuzzers, which compare the parser with the fast paths.
  bool only_parses, scans_portably;
  const struct LeafVisitor *leaves;  // takes the records in place of `Decoded`; see codec/leaves.h
} DecoderSetup;

typedef struct Decoder Decoder;

struct Decoder {
  // Allocates the memory that a library manages itself, `library_bytes` in all. `weir check` does not call it. May be
  // NULL.
  bool (*open)(Decoder *self, Fault *fault);
  // A call after DECODE_DONE starts a new message, or goes on with a file that has grown.
  DecodeResult (*decode)(Decoder *self, Input *input, Decoded *out, Fault *fault);
  // A fast path for the usual message: one record that gives the first source one row. If it returns false, only `row`
  // has changed, and the caller must use `decode`. The bytes and frames in `message` are not read. May be NULL.
  bool (*decode_one)(Decoder *self, Bytes payload, const Input *message, Word *row);
  // Saves or loads what the decoder needs to resume from `at` in a later run, such as a CSV header. Called after
  // `open`. May be NULL.
  void (*persist)(Decoder *self, Archive *archive);
  // Saves or loads the state that carries over from one message to the next. For a stream, `persist` includes that
  // state.
  void (*persist_between_messages)(Decoder *self, Archive *archive);
  // The next bytes of a stream begin a new file, with its own header and line numbers.
  void (*restart)(Decoder *self);
  // Safe without `open`. May be NULL.
  void (*close)(Decoder *self);
  uint64_t library_bytes;
  uint64_t records;  // read so far, good or bad
};

// Fails on a setup that cannot work, such as an unknown time zone. A source that shares another source's decoder gets a
// Decoder that is all zeros.
Decoder *decoder_create(const DecoderSetup *setup, Fault *fault);

// Encoding -----------------------------------------------------------------------------------------------------------

typedef struct EncoderSetup {
  Arena *arena;
  const Plan *plan;      // what lua/weir/format.lua made of the sink's options
  const Schema *schema;  // NULL for `weir.output`, which writes values rather than rows
  const Functions *functions;
  bool is_stream;  // records follow each other, as in JSON Lines; else each call of `begin` starts a message
  bool is_batched;
  size_t message_limit;
} EncoderSetup;

typedef struct Encoder Encoder;

// A file is `begin` once and then records. A message is `begin`, records and `end`: one record, or a list if batched.
// A record that fails leaves `out` as it was.
struct Encoder {
  void (*begin)(Encoder *self, Buffer *out);
  // `out` has room for `max_record_bytes`.
  bool (*row)(Encoder *self, const Word *row, Buffer *out, Fault *fault);
  // Writes any one value that is given as msgpack.
  bool (*value)(Encoder *self, Bytes packed, Buffer *out, Fault *fault);
  // Gives the finished message, which is in `out` or, if compressed, in the encoder.
  Bytes (*end)(Encoder *self, Buffer *out);
  size_t max_record_bytes;
  size_t max_frame_bytes;  // what `begin` and `end` add
};

Encoder *encoder_create(const EncoderSetup *setup);

// For reports. These never fail: bytes that are not UTF-8 are replaced. At most 6 bytes are written per byte of text.
void json_write_text(Buffer *out, Bytes text);
void json_write_row(Buffer *out, const Schema *schema, const Word *row);
size_t json_row_max_bytes(const Schema *schema);

#endif
