// generate msgpack|json|csv SHAPE ROWS KEYS: writes ticks to stdout, one a millisecond, the same on every run.
//
//   plain       { ts, symbol, bid, qty }, with keys drawn evenly
//   skewed      key k is drawn in proportion to 1/k
//   long        symbols of 40 bytes
//   disordered  times are up to a second out of order
//   numbered    also an id, and the frame, x and y of a cell in a grid of 256 x 256
//   wide        36 more fields
//   shuffled    the fields come in any order
//   widths      qty takes from 1 to 8 bytes
//   changing    any order, any width, and one more field whose name is never the same
//   dated       ts is RFC 3339 text
//   nested      bid and qty lie within `quote` (msgpack only, as are the next two)
//   arrays      each record is a list
//   lists       { ticks = [ten records] }
#include <inttypes.h>
#include <math.h>
#include <msgpack.h>
#include <msgpack/fbuffer.h>
#include <time.h>

#include "ticks.h"

enum { MAX_FIELDS = 40, LIST_LENGTH = 10, GRID_SIDE = 256 };

typedef struct Field {
  char name[16];
  enum { INTEGER, PRICE, TEXT } type;
  int64_t integer;  // a price is in cents
  char text[48];
} Field;

typedef struct Record {
  Field fields[MAX_FIELDS];
  int count;
} Record;

static Field *add(Record *record, const char *name, int type, int64_t integer) {
  Field *field = &record->fields[record->count++];
  *stpncpy(field->name, name, sizeof field->name - 1) = 0;
  field->type = type;
  field->integer = integer;
  return field;
}

static void add_time(Record *record, const char *shape, long row) {
  int64_t time = FIRST_TICK_MS + row - (is(shape, "disordered") ? lrand48() % 1000 : 0);
  Field *field = add(record, "ts", is(shape, "dated") ? TEXT : INTEGER, time);
  if (field->type != TEXT) return;
  size_t length = strftime(field->text, sizeof field->text, "%FT%T", gmtime(&(time_t){time / 1000}));
  snprintf(field->text + length, sizeof field->text - length, ".%03dZ", (int)(time % 1000));
}

// Four letters where they suffice, else five.
static void add_symbol(Record *record, const char *shape, long key, long keys) {
  char *text = add(record, "symbol", TEXT, 0)->text;
  if (is(shape, "long")) text = stpcpy(text, "plant-7/hall-12/line-3/station-44/t/");
  key *= 449;  // shares no factor with 26, so keys stay distinct
  for (int i = 0; i < (keys <= 26L * 26 * 26 * 26 ? 4 : 5); i++, key /= 26) *text++ = (char)('A' + key % 26);
  *text = 0;
}

static void add_extras(Record *record, const char *shape, long row) {
  if (is(shape, "numbered")) {
    add(record, "id", INTEGER, row);
    add(record, "frame", INTEGER, row / GRID_SIDE / GRID_SIDE);
    add(record, "y", INTEGER, row / GRID_SIDE % GRID_SIDE);
    add(record, "x", INTEGER, row % GRID_SIDE);
  }
  for (int i = record->count; is(shape, "wide") && i < MAX_FIELDS; i++) {
    Field *field = add(record, (char[]){'f', (char)('0' + i / 10), (char)('0' + i % 10), 0}, i % 3, lrand48() % 1000);
    stpcpy(field->text, row % 3 ? "steady" : "ok");
  }
  if (is(shape, "changing")) snprintf(add(record, "", INTEGER, 1)->name, sizeof record->fields->name, "x%d", (int)row);
}

static void shuffle(Record *record) {
  for (int i = record->count - 1; i > 0; i--) {
    Field *other = &record->fields[lrand48() % (i + 1)], kept = *other;
    *other = record->fields[i];
    record->fields[i] = kept;
  }
}

static void make_tick(Record *record, const char *shape, long row, long keys, double *drifts) {
  long key = is(shape, "skewed") ? (long)pow((double)keys + 1, drand48()) - 1 : lrand48() % keys;
  bool is_changing = is(shape, "changing");
  int64_t quantity = is_changing || is(shape, "widths") ? INT64_C(1) << lrand48() % 40 : 1 + lrand48() % 1000;
  drifts[key] += (drand48() - 0.5) * 0.35;
  record->count = 0;
  add_time(record, shape, row);
  add_symbol(record, shape, key, keys);
  add(record, "bid", PRICE, llround(fabs(100 + drifts[key]) * 100));
  add(record, "qty", INTEGER, quantity);
  add_extras(record, shape, row);
  if (is_changing || is(shape, "shuffled")) shuffle(record);
}

static void pack_text(msgpack_packer *packer, const char *text) {
  msgpack_pack_str_with_body(packer, text, strlen(text));
}

static void write_msgpack(const Record *record, const char *shape, long row) {
  msgpack_packer packer = {stdout, msgpack_fbuffer_write};
  bool is_array = is(shape, "arrays"), is_nested = is(shape, "nested");
  if (is(shape, "lists") && row % LIST_LENGTH == 0) {
    msgpack_pack_map(&packer, 1);
    pack_text(&packer, "ticks");
    msgpack_pack_array(&packer, LIST_LENGTH);
  }
  (is_array ? msgpack_pack_array : msgpack_pack_map)(&packer, record->count - is_nested);
  for (const Field *field = record->fields; field < record->fields + record->count; field++) {
    if (is_nested && is(field->name, "bid")) {
      pack_text(&packer, "quote");
      msgpack_pack_map(&packer, 2);
    }
    if (!is_array) pack_text(&packer, field->name);
    if (field->type == INTEGER) msgpack_pack_int64(&packer, field->integer);
    if (field->type == PRICE) msgpack_pack_double(&packer, (double)field->integer / 100);
    if (field->type == TEXT) pack_text(&packer, field->text);
  }
}

static void write_text(const Record *record, bool is_json, long row) {
  for (int i = 0; !is_json && row == 0 && i < record->count; i++) {
    printf("%s%c", record->fields[i].name, i + 1 < record->count ? ',' : '\n');
  }
  for (int i = 0; i < record->count; i++) {
    const Field *field = &record->fields[i];
    if (i > 0 || is_json) putchar(i > 0 ? ',' : '{');
    if (is_json) printf("\"%s\":", field->name);
    if (field->type == INTEGER) printf("%" PRId64, field->integer);
    if (field->type == PRICE) printf("%" PRId64 ".%02d", field->integer / 100, (int)(field->integer % 100));
    if (field->type == TEXT) printf(is_json ? "\"%s\"" : "%s", field->text);
  }
  puts(is_json ? "}" : "");
}

int main(int argc, char **argv) {
  if (argc != 5) errx(2, "usage: generate FORMAT SHAPE ROWS KEYS");
  const char *format = argv[1], *shape = argv[2];
  long rows = number(argv[3]), keys = number(argv[4]);
  double *drifts = calloc(keys, sizeof *drifts);
  if (!drifts) err(1, "%ld keys", keys);
  Record record;
  srand48(42);
  for (long row = 0; row < rows; row++) {
    make_tick(&record, shape, row, keys, drifts);
    if (is(format, "msgpack")) {
      write_msgpack(&record, shape, row);
    } else {
      write_text(&record, is(format, "json"), row);
    }
  }
  free(drifts);
  return fflush(stdout) != 0;
}
