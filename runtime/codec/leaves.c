#include "codec/leaves.h"

#include "codec/read/reader.h"

enum { INFLATED_BYTES = 1 << 20 };

static void visit_value(const LeafVisitor *visitor, Cursor *packed, Value *path, size_t depth) {
  Token token;
  packed_next(packed, &token);
  if (token_children(&token) == 0) visitor->leaf(visitor->context, &(Leaf){path, depth, token.value});
  for (uint32_t i = 0; token.kind != TOKEN_SCALAR && i < token.count; i++) {
    path[depth] = token.kind == TOKEN_MAP ? packed_take(packed).value : (Value){VALUE_INTEGER, .integer = i + 1};
    visit_value(visitor, packed, path, depth + 1);
  }
}

void leaves_visit_record(const LeafVisitor *visitor, Bytes packed) {
  Value path[LEAF_DEPTH_LIMIT];
  Cursor cursor = cursor_of(packed);
  visitor->record(visitor->context);
  visit_value(visitor, &cursor, path, 0);
}

typedef struct Listing {
  const LeafSample *sample;
  Arena arena;
  DecoderSetup setup;
  Fault *fault;
  Decoder *decoder;
  Buffer padded;
} Listing;

static void build(void *context) {
  Listing *listing = context;
  listing->padded = arena_buffer(&listing->arena, (uint64_t)listing->sample->bytes.size + INPUT_PADDING);
  buffer_append(&listing->padded, listing->sample->bytes);
  listing->decoder = decoder_create(&listing->setup, listing->fault);
}

static bool run(const Listing *listing, const LeafVisitor *visitor) {
  Decoder *decoder = listing->decoder;
  Input input = {listing->padded.data, listing->padded.size, .is_last = !listing->sample->is_cut};
  Decoded out = {&(Word){0}, .capacity = 1, .reject = visitor->reject, .context = visitor->context};
  bool is_read = (!decoder->open || decoder->open(decoder, listing->fault)) &&
                 decoder->decode(decoder, &input, &out, listing->fault) != DECODE_FAILED;
  if (decoder->close) decoder->close(decoder);
  return is_read;
}

static void say_nothing(void *context, const char *line) {}

bool leaves_list(const LeafSample *sample, const LeafVisitor *visitor, Fault *fault) {
  Plan options[] = {{PLAN_TEXT, "format", .text = bytes_of(sample->format)},
                    {PLAN_TEXT, "compression", .text = bytes_of("zlib")}};
  Listing listing = {.sample = sample, .fault = fault};
  listing.setup = (DecoderSetup){.arena = &listing.arena,
                                 .plan = &(Plan){PLAN_TABLE, .items = options, .count = sample->is_compressed ? 2 : 1},
                                 .schema = &(Schema){.words = 1},
                                 .console = &(Console){.write = say_nothing},
                                 .source_name = "",
                                 .is_file = !sample->is_compressed,
                                 .message_limit = sample->bytes.size + (sample->is_compressed ? INFLATED_BYTES : 1),
                                 .depth_limit = LEAF_DEPTH_LIMIT,
                                 .leaves = visitor};
  bool is_built = arena_try(&listing.arena, build, &listing) == 0 || fault_set(fault, REASON_ERROR, "out of memory");
  bool is_read = is_built && listing.decoder && run(&listing, visitor);
  arena_release(&listing.arena);
  return is_read;
}
