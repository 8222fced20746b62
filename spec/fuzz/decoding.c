#include <stdio.h>
#include <stdlib.h>

#include "base/cxx.h"
#include "codec/codec.h"
#include "codec/leaves.h"
#include "support.h"

enum { MESSAGE_LIMIT = 300, DEPTH_LIMIT = 5, MOST_ROWS = 64, ROW_WORDS = 32, LOG_BYTES = 1 << 22 };

// The bits of the first byte.
enum { IS_FILE = 1, HAS_COLUMNS = 2, HAS_UNNEST = 4, IS_COMPRESSED = 8, IS_TRANSCODED = 16, LISTS_LEAVES = 32 };

#define FIELD(name, type, ...) TABLE(NULL, TEXT("name", name), TEXT("type", type), __VA_ARGS__)
#define KEY(name) TABLE(NULL, TEXT("key", name))
#define COLUMN(name, position) TABLE(NULL, TEXT("key", name), INTEGER("position", position))
#define AT(name, ...) TABLE(name, TEXT("path_text", name), TABLE("path", __VA_ARGS__))

static const Plan fields =
    TABLE(NULL, FIELD("i", "int", FLAG("required")), FIELD("f", "float", FLAG("optional")),
          FIELD("s", "string", INTEGER("size", 8), FLAG("optional")), FIELD("b", "bool", FLAG("optional")),
          FIELD("t", "time", INTEGER("unit", 1000000), FLAG("optional")),
          FIELD("n", "string", INTEGER("size", 40), FLAG("optional")));
static const Plan by_key = TABLE("fields", AT("i", KEY("i")), AT("f", KEY("f")), AT("s", KEY("s")), AT("b", KEY("b")),
                                 AT("t", KEY("t")), AT("n", KEY("l"), KEY("n")));
static const Plan by_column =
    TABLE("fields", AT("i", COLUMN("i", 1)), AT("f", COLUMN("f", 2)), AT("s", COLUMN("s", 3)), AT("b", COLUMN("b", 4)),
          AT("t", COLUMN("t", 5)), AT("n", COLUMN("l", 6), KEY("n")));
static const Plan columns = TABLE("columns", TEXT(NULL, "i"), TEXT(NULL, "f"), TEXT(NULL, "s"), TEXT(NULL, "b"),
                                  TEXT(NULL, "t"), TEXT(NULL, "l"));
static const Plan unnest_by_key = TABLE("unnest", KEY("l")), unnest_by_column = TABLE("unnest", COLUMN("l", 6));

typedef struct Source {
  Plan options[8];
  Plan plan;
  bool is_file;
} Source;

static void source_init(Source *source, const char *format, unsigned bits) {
  Plan *option = source->options;
  source->is_file = bits & IS_FILE;
  *option++ = (Plan){PLAN_TEXT, "format", .text = bytes_of(format)};
  *option++ = bits & HAS_COLUMNS ? by_column : by_key;
  if (bits & HAS_COLUMNS) *option++ = columns;
  if (bits & HAS_UNNEST && strcmp(format, "csv") != 0) {
    *option++ = bits & HAS_COLUMNS ? unnest_by_column : unnest_by_key;
    *option++ = (Plan)TEXT("unnest_text", "l");
  }
  if (bits & IS_COMPRESSED && !source->is_file) *option++ = (Plan)TEXT("compression", "zlib");
  if (bits & IS_TRANSCODED && strcmp(format, "msgpack") != 0) {
    *option++ = (Plan)TEXT("encoding", "utf-16le");
    *option++ = (Plan)INTEGER("encoding_unit", 2);
  }
  source->plan = (Plan){PLAN_TABLE, .items = source->options, .count = (size_t)(option - source->options)};
}

// One way of decoding, and all that it gave.
typedef struct Run {
  const Source *source;
  bool forgoes_layouts, restarts;
  size_t window_step, capacity;
  Arena arena;
  const Schema *schema;
  Decoder *decoder;
  Buffer rows, rejects;
} Run;

static void say_nothing(void *context, const char *line) {}

static void build(void *context) {
  static const Console console = {.write = say_nothing};
  Run *run = context;
  run->schema = schema_from_plan(&run->arena, &fields);
  DecoderSetup setup = {.arena = &run->arena,
                        .plan = &run->source->plan,
                        .schema = run->schema,
                        .console = &console,
                        .source_name = "fuzzed",
                        .is_file = run->source->is_file,
                        .message_limit = MESSAGE_LIMIT,
                        .depth_limit = DEPTH_LIMIT,
                        .forgoes_layouts = run->forgoes_layouts};
  run->decoder = decoder_create(&setup, &(Fault){0});
}

static void run_open(Run *run) {
  require(arena_try(&run->arena, build, run) == 0 && run->decoder, "the decoder is built");
  require(!run->decoder->open || run->decoder->open(run->decoder, &(Fault){0}), "the decoder opens");
}

static void run_close(Run *run) {
  if (run->decoder->close) run->decoder->close(run->decoder);
  arena_release(&run->arena);
}

static void restart(Run *run) {
  static char saved[4 * INPUT_CHUNK_BYTES];
  Archive archive = {.data = saved, .end = sizeof saved};
  run->decoder->persist(run->decoder, &archive);
  run_close(run);
  run_open(run);
  archive = (Archive){.data = saved, .end = archive.at, .loading = true, .failed = archive.failed};
  run->decoder->persist(run->decoder, &archive);
  require(!archive.failed && archive.at == archive.end, "saved state loads");
}

static void log_reject(void *context, const Fault *fault, Bytes record) {
  require(record.size && cxx_is_utf8(record.data, record.size), "a reject's record is UTF-8");
  require(!memchr(record.data, '\n', record.size), "a reject's record is one line");
  buffer_print(&((Run *)context)->rejects, "%s: %s\n", reason_name(fault->reason), fault->detail);
}

// The rows start out as rubbish, which differs from run to run, so that a cell left unwritten shows.
static DecodeResult decode_once(Run *run, Input *input, bool is_new) {
  Word rows[MOST_ROWS * ROW_WORDS];
  memset(rows, (int)run->capacity, sizeof rows);
  Decoded out = {rows, 0, run->capacity, log_reject, .context = run};
  Fault fault;
  Decoder *decoder = run->decoder;
  out.count = is_new && !run->source->is_file && decoder->decode_one &&
              decoder->decode_one(decoder, (Bytes){input->data, input->size}, input, rows);
  DecodeResult result = out.count ? DECODE_DONE : decoder->decode(decoder, input, &out, &fault);
  require(result != DECODE_FULL || out.count == out.capacity, "full means full");
  for (const Word *row = rows; row < rows + out.count * run->schema->words; row += run->schema->words) {
    json_write_row(&run->rows, run->schema, row);
    buffer_append(&run->rows, (Bytes){(const char *)(row + 1), (run->schema->words - 1) * sizeof(Word)});
  }
  return result;
}

// Each window is a block of its own with no more padding than is promised, for AddressSanitizer to guard.
// The padding tempts a parser to read on.
static void decode_all(Run *run, Bytes data) {
  size_t at = 0, end = 0, padding = run->source->is_file ? INPUT_PADDING : 0, restarts_left = run->restarts ? 3 : 0;
  for (DecodeResult result = DECODE_STARVED; result == DECODE_STARVED;) {
    end = run->source->is_file ? min_size(end + run->window_step, data.size) : data.size;
    char *window = malloc(end - at + padding);
    memset(mempcpy(window, data.data + at, end - at), "1,]}\""[end % 5], padding);
    Input input = {window, end - at, .is_last = end == data.size};
    do {
      result = decode_once(run, &input, result != DECODE_FULL);
      if (run->source->is_file && result != DECODE_DONE && run->rows.size && restarts_left) {
        restarts_left--;
        restart(run);
      }
    } while (result == DECODE_FULL);
    free(window);
    at += input.at;
    require(result != DECODE_STARVED || (!input.is_last && end - at <= MESSAGE_LIMIT), "a window is enough");
    require(result != DECODE_FAILED || run->source->is_file, "a message never stops the run");
  }
}

static void perform(Run *run, Bytes data, char *log) {
  run->rows = (Buffer){.data = log, .capacity = LOG_BYTES};
  run->rejects = (Buffer){.data = log + LOG_BYTES, .capacity = LOG_BYTES};
  run_open(run);
  decode_all(run, data);
  if (!run->source->is_file) decode_all(run, data);  // now with its layouts known
  run_close(run);
}

static void require_same(const Run *a, const Run *b, const char *what) {
  bool is_same = bytes_equal(buffer_bytes(&a->rejects), buffer_bytes(&b->rejects));
  if (!is_same) {
    fprintf(stderr, "%.*s--\n%.*s", (int)a->rejects.size, a->rejects.data, (int)b->rejects.size, b->rejects.data);
  }
  require(is_same && bytes_equal(buffer_bytes(&a->rows), buffer_bytes(&b->rows)), what);
}

static void take_record(void *context) {}
static void take_leaf(void *context, const Leaf *leaf) {
  require(leaf->depth <= LEAF_DEPTH_LIMIT, "leaves are shallow");
}
static void take_reject(void *context, const Fault *fault, Bytes record) {}

void fuzz_decoding(const char *format, Bytes data) {
  static char logs[2][2 * LOG_BYTES];
  if (data.size < 2) return;
  unsigned bits = (uint8_t)data.data[0], step = (uint8_t)data.data[1];
  data = (Bytes){data.data + 2, data.size - 2};
  if (bits & LISTS_LEAVES) {
    leaves_list(&(LeafSample){format, data, .is_cut = bits & IS_FILE},
                &(LeafVisitor){take_record, take_leaf, .reject = take_reject}, &(Fault){0});
    return;
  }
  Source source;
  source_init(&source, format, bits);
  Run parsed = {&source, .forgoes_layouts = true, .window_step = data.size, .capacity = MOST_ROWS};
  Run cached = {&source, .window_step = data.size, .capacity = MOST_ROWS - 1};
  Run pieced = {&source, .restarts = true, .window_step = 1 + step / 4, .capacity = 1 + step % 4};
  perform(&parsed, data, logs[0]);
  perform(&cached, data, logs[1]);
  require_same(&parsed, &cached, "the layout cache changes nothing");
  perform(&pieced, data, logs[1]);
  require_same(&parsed, &pieced, "windows, batches and restarts change nothing");
}
