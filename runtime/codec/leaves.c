#include "codec/leaves.h"

#include "row/text_cursor.h"

enum { INFLATED_BYTES = 1 << 20 };

// A decoder with no fields, and its input: a sample, and then what `more` reads.
typedef struct Listing {
  LeafSample sample;
  const RecordReader *more;
  const LeafVisitor *visitor;
  size_t limit;
  Fault *fault;
  Plan options[2], plan;
  Arena arena;
  Decoder *decoder;
  Buffer window;
} Listing;

static void say_nothing(void *context, const char *line) {}

static void build(void *context) {
  static const Schema no_fields = {.words = 1};
  static const Console silent = {.write = say_nothing};
  Listing *listing = context;
  const LeafSample *sample = &listing->sample;
  listing->window = padded_buffer(&listing->arena, (uint64_t)listing->limit + INPUT_CHUNK_BYTES);
  buffer_append(&listing->window, sample->bytes);
  listing->options[0] = (Plan){PLAN_TEXT, "format", .text = bytes_of(sample->format)};
  listing->options[1] = (Plan){PLAN_TEXT, "compression", .text = bytes_of("zlib")};
  listing->plan = (Plan){PLAN_TABLE, .items = listing->options, .count = sample->is_compressed ? 2 : 1};
  DecoderSetup setup = {.arena = &listing->arena,
                        .plan = &listing->plan,
                        .schema = &no_fields,
                        .console = &silent,
                        .source_name = "",
                        .is_stream = !sample->is_compressed,
                        .message_limit = listing->limit,
                        .depth_limit = LEAF_DEPTH_LIMIT,
                        .leaves = listing->visitor};
  listing->decoder = decoder_create(&setup, listing->fault);
}

static void read_more(Listing *listing, Input *input) {
  Buffer *window = &listing->window;
  window->size -= input->at;
  memmove(window->data, window->data + input->at, window->size);
  input->is_last = !listing->more->read(listing->more->context, window);
  input->size = window->size;
  input->at = 0;
}

static bool decode_all(Listing *listing) {
  const LeafVisitor *visitor = listing->visitor;
  Input input = {listing->window.data, listing->window.size, .is_last = !listing->sample.is_cut};
  Decoded out = {&(Word){0}, .capacity = 1, .reject = visitor->reject, .context = visitor->context};
  DecodeResult result = DECODE_STARVED;
  do {
    if (listing->more) read_more(listing, &input);
    result = listing->decoder->decode(listing->decoder, &input, &out, listing->fault);
  } while (result == DECODE_STARVED && listing->more);
  return result != DECODE_FAILED;
}

static bool perform(Listing *listing) {
  if (arena_try(&listing->arena, build, listing)) fault_set(listing->fault, REASON_ERROR, "out of memory");
  Decoder *decoder = listing->decoder;
  bool is_read = decoder && (!decoder->open || decoder->open(decoder, listing->fault)) && decode_all(listing);
  if (decoder && decoder->close) decoder->close(decoder);
  arena_release(&listing->arena);
  return is_read;
}

bool leaves_list(const LeafSample *sample, const LeafVisitor *visitor, Fault *fault) {
  size_t limit = sample->bytes.size + (sample->is_compressed ? INFLATED_BYTES : 1);
  return perform(&(Listing){*sample, .visitor = visitor, .limit = limit, .fault = fault});
}

bool records_read(const RecordReader *reader, Fault *fault) {
  LeafVisitor visitor = {.reject = reader->reject,
                         .context = reader->context,
                         .whole = reader->record,
                         .text_columns = reader->text_columns};
  return perform(&(Listing){{.format = reader->format}, reader, &visitor, reader->message_limit, .fault = fault});
}
