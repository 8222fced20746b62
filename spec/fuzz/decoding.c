#include <stdio.h>
#include <stdlib.h>

#include "base/cxx.h"
#include "codec/codec.h"
#include "codec/json.h"
#include "codec/leaves.h"
#include "row/packed.h"
#include "support.h"

enum { MESSAGE_LIMIT = 300, DEPTH_LIMIT = 5, MOST_ROWS = 64, ROW_WORDS = 48, LOG_BYTES = 1 << 22, SOURCES = 3 };

// The bits of the first byte.
enum {
  IS_STREAM = 1,
  HAS_COLUMNS = 2,
  HAS_UNNEST = 4,
  IS_COMPRESSED = 8,
  IS_TRANSCODED = 16,
  LISTS_LEAVES = 32,
  IS_SHARED = 64,
  IS_LIVE = 128,
};

// The plans, as JSON with single quotes.
#define FIELD(name, type, more) "{'name':'" name "','type':'" type "'" more "}"
#define OPTIONAL(name, type, more) FIELD(name, type, ",'optional':true" more)
#define KEY(name) "{'key':'" name "'}"
#define COLUMN(name, position) "{'key':'" name "','position':" #position "}"
#define PLACE(name, steps) "{'text':'" name "','steps':[" steps "]}"
#define AT(name, steps) "'" name "':{'places':[" PLACE(name, steps) "]}"
#define IN_ELEMENT(name) "'" name "':{'places':[{'text':'" name "','is_in_element':true,'steps':[" KEY(name) "]}]}"
#define WHERE(name, values) \
  "'missing':['NA',-9],'where':[{'text':'" name "','steps':[" KEY(name) "],'values':[" values "]}]"

// clang-format off
static const char fields[] = "[" FIELD("i", "int", "") "," OPTIONAL("f", "float", "") ","
    OPTIONAL("s", "string", ",'size':8") "," OPTIONAL("b", "bool", "") "," OPTIONAL("t", "time", ",'unit':1000000") ","
    OPTIONAL("n", "string", ",'size':40") "," OPTIONAL("x", "any", ",'size':40") "]";

#define BY_KEY "'fields':{" AT("i", KEY("i")) "," AT("f", KEY("f")) "," AT("s", KEY("s")) "," AT("b", KEY("b")) "," \
    AT("t", KEY("t")) ","
#define BY_COLUMN "'columns':['i','f','s','b','t','l'],'fields':{" AT("i", COLUMN("i", 1)) "," \
    AT("f", COLUMN("f", 2)) "," AT("s", COLUMN("s", 3)) "," AT("b", COLUMN("b", 4)) "," AT("t", COLUMN("t", 5)) ","

// By whether there are columns, and then by whether `l` is unnested.
static const char *const places[2][2] = {
    {BY_KEY AT("n", KEY("l") "," KEY("n")) "," AT("x", KEY("x")) "}",
     BY_KEY IN_ELEMENT("n") ",'x':{'meta':'key'}},'unnest':" PLACE("l", KEY("l"))},
    {BY_COLUMN AT("n", COLUMN("l", 6) "," KEY("n")) "," AT("x", COLUMN("l", 6)) "}",
     BY_COLUMN IN_ELEMENT("n") ",'x':{'meta':'index'}},'unnest':" PLACE("l", COLUMN("l", 6))}};

// Two more sources of the same decoder. One keeps whole records, and the other unpivots.
static const char others[] = ",'others':["
    "{'name':'whole'," WHERE("s", "'ab',1") ","
    " 'schema':[" FIELD("r", "any", ",'size':200") "," OPTIONAL("p", "string", ",'size':20") ","
                  OPTIONAL("z", "time", "") "," OPTIONAL("e", "float", "") "],"
    " 'fields':{" AT("r", "") "," AT("e", KEY("x") ",{'position':1}") ","
    "           'p':{'has_parts':true,'places':[" PLACE("s", KEY("s")) "," PLACE("i", KEY("i")) "]},"
    "           'z':{'zone':'+01:00','places':[" PLACE("t", KEY("t")) "]}}},"
    "{'name':'leaves'," WHERE("b", "true") ",'unpivot':{'name':'k','value':'v'},"
    " 'schema':[" OPTIONAL("i", "int", "") "," FIELD("k", "string", ",'size':6") "," FIELD("v", "float", "") "],"
    " 'fields':{" AT("i", KEY("i")) "}}]";
// clang-format on

static Plan plan_of_packed(Arena *arena, Cursor *packed) {
  Token token;
  packed_next(packed, &token);
  Value value = token.value;
  if (value.kind == VALUE_TEXT) return (Plan){PLAN_TEXT, .text = bytes_of(arena_text(arena, value.text))};
  if (token.kind == TOKEN_SCALAR)
    return (Plan){value.kind == VALUE_BOOL ? PLAN_BOOL : PLAN_INTEGER, .integer = value.integer};
  Plan *items = ARENA_ARRAY(arena, Plan, token.count);
  for (size_t i = 0; i < token.count; i++) {
    const char *key = token.kind == TOKEN_MAP ? plan_of_packed(arena, packed).text.data : NULL;
    items[i] = plan_of_packed(arena, packed);
    items[i].key = key;
  }
  return (Plan){PLAN_TABLE, .items = items, .count = token.count};
}

typedef struct Source {
  const char *format;
  unsigned bits;
  Arena arena;
  Plan plan;  // of the decoder, with the first source's `schema` as well
  bool is_stream, is_live;
  size_t count;  // of the sources that share the decoder
} Source;

static void source_build(void *context) {
  Source *source = context;
  unsigned bits = source->bits;
  bool has_columns = bits & HAS_COLUMNS, has_unnest = bits & HAS_UNNEST && strcmp(source->format, "csv") != 0;
  source->is_stream = bits & IS_STREAM;
  source->is_live = bits & IS_LIVE;
  source->count = bits & IS_SHARED && !has_columns ? SOURCES : 1;
  Buffer json = arena_buffer(&source->arena, 4096), packed = arena_buffer(&source->arena, 4096);
  buffer_print(
      &json, "{'format':'%s','schema':%s,%s%s%s%s}", source->format, fields, places[has_columns][has_unnest],
      source->count > 1 ? others : "", bits & IS_COMPRESSED && !source->is_stream ? ",'compression':'zlib'" : "",
      bits & IS_TRANSCODED && strcmp(source->format, "msgpack") != 0 ? ",'encoding':'utf-16le','encoding_unit':2" : "");
  for (char *quote = json.data; (quote = strchr(quote, '\''));) *quote = '"';
  require(json_to_packed(buffer_bytes(&json), &packed, PACKED_MAX_DEPTH, &(Fault){0}), "the plan is JSON");
  source->plan = plan_of_packed(&source->arena, &(Cursor){packed.data, packed.data + packed.size});
}

// Each is built once.
static const Source *source_for(const char *format, unsigned bits) {
  static Source sources[UINT8_MAX + 1];
  Source *source = &sources[bits];
  if (source->format) return source;
  *source = (Source){format, bits, .count = 1};
  require(arena_try(&source->arena, source_build, source) == 0, "the plan is built");
  return source;
}

// One way of decoding, and all that it gave.
typedef struct Run {
  const Source *source;
  bool only_parses, scans_portably, restarts;
  size_t window_step, capacity;
  Arena arena;
  const Schema *schemas[SOURCES];
  Decoder *decoder;
  Buffer rows[SOURCES], rejects;
} Run;

static void say_nothing(void *context, const char *line) {}

static void build(void *context) {
  static const Console console = {.write = say_nothing};
  Run *run = context;
  const Plan *plan = &run->source->plan;
  for (size_t i = 0; i < run->source->count; i++) {
    run->schemas[i] =
        schema_from_plan(&run->arena, plan_get(i ? &plan_get(plan, "others")->items[i - 1] : plan, "schema"));
  }
  DecoderSetup setup = {.arena = &run->arena,
                        .plan = &run->source->plan,
                        .schema = run->schemas[0],
                        .console = &console,
                        .source_name = "fuzzed",
                        .is_stream = run->source->is_stream,
                        .message_limit = MESSAGE_LIMIT,
                        .depth_limit = DEPTH_LIMIT,
                        .is_live = run->source->is_live,
                        .only_parses = run->only_parses,
                        .scans_portably = run->scans_portably};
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
  Archive archive;
  archive_begin_saving(&archive, (Buffer){.data = saved, .capacity = sizeof saved}, NULL);
  run->decoder->persist(run->decoder, &archive);
  Buffer body = archive_end_saving(&archive);
  ArchiveIndex index = {.body = buffer_bytes(&body)};
  require(!archive.failed && archive_index_read(&index), "state is saved");
  run_close(run);
  run_open(run);
  archive = archive_of_part(&index, 0);
  run->decoder->persist(run->decoder, &archive);
  require(!archive_has_more(&archive) && !archive.failed, "saved state loads");
  archive_index_free(&index);
}

static void log_reject(void *context, const Fault *fault, Bytes record) {
  require(record.size && cxx_is_utf8(record.data, record.size), "a reject's record is UTF-8");
  require(!memchr(record.data, '\n', record.size), "a reject's record is one line");
  buffer_print(&((Run *)context)->rejects, "%s: %s\n", reason_name(fault->reason), fault->detail);
}

static void log_rows(Run *run, const Decoded *out) {
  const Schema *schema = run->schemas[out->source];
  for (const Word *row = out->rows; row < out->rows + out->count * schema->words; row += schema->words) {
    for (const Field *field = schema->fields; field < schema->fields + schema->count; field++) {
      require(cell_is_valid(field, row + field->at), "a stored cell is valid");
    }
    json_write_row(&run->rows[out->source], schema, row);
    buffer_append(&run->rows[out->source], (Bytes){(const char *)(row + 1), (schema->words - 1) * sizeof(Word)});
  }
}

// The rows start out as rubbish, which differs from run to run, so that a cell left unwritten shows.
static DecodeResult decode_once(Run *run, Input *input, bool is_new) {
  static Word rows[SOURCES][MOST_ROWS * ROW_WORDS];
  Decoded outs[SOURCES] = {0};
  size_t count = run->source->count;
  for (size_t i = 0; i < count; i++) {
    memset(rows[i], (int)run->capacity, run->capacity * ROW_WORDS * sizeof(Word));
    outs[i] = (Decoded){
        rows[i],           0, run->capacity, log_reject, run, .source = i, .next = i + 1 < count ? &outs[i + 1] : NULL,
        .has_where = i > 0};
  }
  Fault fault;
  Decoder *decoder = run->decoder;
  outs->count = is_new && count == 1 && !run->source->is_stream && decoder->decode_one && !run->only_parses &&
                decoder->decode_one(decoder, (Bytes){input->data, input->size}, input, rows[0]);
  DecodeResult result = outs->count ? DECODE_DONE : decoder->decode(decoder, input, outs, &fault);
  bool is_full = false;
  for (size_t i = 0; i < count; i++) {
    is_full |= outs[i].count == outs[i].capacity;
    log_rows(run, &outs[i]);
  }
  require(result != DECODE_FULL || is_full, "full means full");
  return result;
}

// Each window is a block of its own with no more padding than is promised, for AddressSanitizer to guard.
// The padding tempts a parser to read on.
static void decode_all(Run *run, Bytes data) {
  size_t at = 0, end = 0, padding = run->source->is_stream ? INPUT_PADDING : 0, restarts_left = run->restarts ? 3 : 0;
  for (DecodeResult result = DECODE_STARVED; result == DECODE_STARVED;) {
    end = run->source->is_stream ? min_size(end + run->window_step, data.size) : data.size;
    char *window = malloc(end - at + padding);
    memset(mempcpy(window, data.data + at, end - at), "1,]}\""[end % 5], padding);
    Input input = {window, end - at, .is_last = end == data.size};
    do {
      result = decode_once(run, &input, result != DECODE_FULL);
      if (run->source->is_stream && result != DECODE_DONE && run->rows->size && restarts_left) {
        restarts_left--;
        restart(run);
      }
    } while (result == DECODE_FULL);
    free(window);
    at += input.at;
    require(result != DECODE_STARVED || (!input.is_last && end - at <= MESSAGE_LIMIT), "a window is enough");
    require(result != DECODE_FAILED || (run->source->is_stream && !run->source->is_live), "only a file stops the run");
  }
}

static void perform(Run *run, Bytes data, char *log) {
  for (size_t i = 0; i < SOURCES; i++)
    run->rows[i] = (Buffer){.data = log + (i + 1) * LOG_BYTES, .capacity = LOG_BYTES};
  run->rejects = (Buffer){.data = log, .capacity = LOG_BYTES};
  run_open(run);
  decode_all(run, data);
  if (!run->source->is_stream) decode_all(run, data);  // now with its layouts known
  run_close(run);
}

static void require_same(const Run *a, const Run *b, const char *what) {
  bool is_same = bytes_equal(buffer_bytes(&a->rejects), buffer_bytes(&b->rejects));
  if (!is_same) {
    fprintf(stderr, "%.*s--\n%.*s", (int)a->rejects.size, a->rejects.data, (int)b->rejects.size, b->rejects.data);
  }
  for (size_t i = 0; i < SOURCES; i++) is_same &= bytes_equal(buffer_bytes(&a->rows[i]), buffer_bytes(&b->rows[i]));
  require(is_same, what);
}

static void take_record(void *context) {}
static void take_leaf(void *context, const Leaf *leaf) {
  require(leaf->depth <= LEAF_DEPTH_LIMIT, "leaves are shallow");
}
static void take_reject(void *context, const Fault *fault, Bytes record) {}

// Whatever the parser takes is sound msgpack within its limits, and is the same once written and parsed again.
static void check_round_trip(Bytes json) {
  static char rooms[3][JSON_PACKED_GROWTH * 3 * 4096];
  Buffer packed = {.data = rooms[0], .capacity = (size_t)json_packed_max_bytes(json.size)};
  Buffer text = {.data = rooms[1], .capacity = sizeof rooms[1]},
         again = {.data = rooms[2], .capacity = sizeof rooms[2]};
  Fault fault;
  if (json.size > 4096) return;
  if (!json_to_packed(json, &packed, DEPTH_LIMIT, &fault)) {
    require(fault.reason == REASON_MALFORMED, "the stated room is enough");
    return;
  }
  Cursor rest = cursor_of(buffer_bytes(&packed));
  require(packed_skip(&rest, DEPTH_LIMIT) == SCAN_OK && rest.at == rest.end, "parsed JSON is sound msgpack");
  rest = cursor_of(buffer_bytes(&packed));
  require(json_write_packed(&text, &rest) && text.size <= JSON_PACKED_GROWTH * packed.size, "it can be written");
  require(json_to_packed(buffer_bytes(&text), &again, DEPTH_LIMIT, &fault), "written JSON is parsed");
  bool has_nan = memchr(packed.data, EXTENSION_LITERAL, packed.size);
  require(has_nan || bytes_equal(buffer_bytes(&packed), buffer_bytes(&again)), "a value comes back unchanged");
  Buffer exact = {.data = malloc(packed.size), .capacity = packed.size};
  require(json_to_packed(json, &exact, DEPTH_LIMIT, &fault), "a value fits a buffer of its own size");
  exact = (Buffer){.data = exact.data + 1, .capacity = packed.size - 1};
  require(!json_to_packed(json, &exact, DEPTH_LIMIT, &fault) && fault.reason == REASON_RANGE, "and no smaller one");
  free(exact.data - 1);
}

// The fast way does not look into JSON values that nobody reads, so it may take a record that the parser would not.
static bool has_bad_json(const Run *run) {
  return memmem(run->rejects.data, run->rejects.size, "bad JSON", strlen("bad JSON"));
}

void fuzz_decoding(const char *format, Bytes data) {
  static char logs[2][(SOURCES + 1) * LOG_BYTES];
  if (data.size < 2) return;
  unsigned bits = (uint8_t)data.data[0], step = (uint8_t)data.data[1];
  data = (Bytes){data.data + 2, data.size - 2};
  if (bits & LISTS_LEAVES) {
    leaves_list(&(LeafSample){format, data, .is_cut = bits & IS_STREAM},
                &(LeafVisitor){take_record, take_leaf, .reject = take_reject}, &(Fault){0});
    return;
  }
  const Source *source = source_for(format, bits);
  Run parsed = {source, .only_parses = true, .window_step = data.size, .capacity = MOST_ROWS};
  Run fast = {source, .window_step = data.size, .capacity = MOST_ROWS - 1};
  Run pieced = {source, .scans_portably = true, .restarts = true, .window_step = 1 + step / 4,
                .capacity = 1 + step % 4};
  perform(&fast, data, logs[0]);
  perform(&parsed, data, logs[1]);
  if (!has_bad_json(&parsed)) require_same(&parsed, &fast, "the fast way gives what the parser gives");
  perform(&pieced, data, logs[1]);
  require_same(&fast, &pieced, "windows, batches, restarts and the choice of vector instructions change nothing");
  if (strcmp(format, "json") == 0) check_round_trip(data);
}
