// Times and numbers as text, against the C library.
#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "row/number_text.h"
#include "row/time_text.h"
#include "support.h"

static const Zone *berlin;

static void load_zone(void *arena) { berlin = zone_load(arena, "Europe/Berlin", &(Fault){0}); }

static void check_time(int64_t time) {
  TimeText text = time_text(time);
  Instant instant;
  int64_t again = 0;
  require(time_from_text(bytes_of(text.text), NULL, berlin, &instant) && instant_to_time(instant, &again),
          "a written time can be read");
  require(again == time, "a written time reads back the same");
  char expected[sizeof text.text];
  size_t size = strftime(expected, sizeof expected, "%FT%T", gmtime(&(time_t){(time_t)instant.seconds}));
  require(memcmp(expected, text.text, size) == 0, "the calendar is the C library's");
  int64_t local = time_add(time, zone_offset(berlin, time)), first = zone_to_utc(berlin, local);
  require(local == TIME_MAX || (first <= time && first + zone_offset(berlin, first) == local), "a local time is found");
}

static void check_real(double real) {
  char text[NUMBER_TEXT_BYTES + 1];
  if (!isfinite(real)) return;
  *number_write_real(text, real) = '\0';
  Value again;
  require(number_from_text(bytes_of(text), &again) && again.kind == VALUE_REAL, "a written float reads as a float");
  require(again.real == real && signbit(again.real) == signbit(real), "a written float reads back the same");
}

static void check_number_text(Bytes text) {
  Value number;
  if (!number_from_text(text, &number) || number.kind != VALUE_REAL || isnan(number.real)) return;
  char *terminated = strndup(text.data, text.size);
  require(number.real == strtod(terminated, NULL), "a float is read as the C library reads it");
  free(terminated);
  check_real(number.real);
}

// The quick ways give what the general ones give.
static void check_quick_ways(Bytes text) {
  static LastDate last;
  ShownTime usual, general;
  if (time_read_usual(text, &last, &usual)) {
    require(time_read(text, NULL, &general) && general.has_offset == usual.has_offset, "a usual time is a time");
    require(
        general.instant.seconds == usual.instant.seconds && general.instant.nanoseconds == usual.instant.nanoseconds,
        "and the same one");
  }
  char *padded = calloc(1, text.size + 9);
  Value a = {0}, b = {0};
  memcpy(padded, text.data, text.size);
  const char *end = number_scan(padded, padded + text.size, true, &a);
  require(end == number_scan_padded(padded, true, &b), "a padded number ends in the same place");
  require(!end || (a.kind == b.kind && a.integer == b.integer), "and is the same number");
  free(padded);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const char *const formats[] = {NULL, "%d/%m/%Y", "%m/%d/%y %H:%M:%S.%f %p", "%a %d %b %Y %H:%M:%S %z",
                                        "%Y%j %%f"};
  static Arena arena;
  if (!berlin) arena_try(&arena, load_zone, &arena);
  require(berlin, "tzdata is installed");
  Bytes text = {(const char *)data, size};
  for (size_t i = 0; i < COUNT_OF(formats); i++) {
    Instant instant;
    int64_t time = 0;
    if (time_from_text(text, formats[i], berlin, &instant) && instant_to_time(instant, &time)) check_time(time);
  }
  for (Type type = TYPE_INT; type <= TYPE_TIME; type++) {
    Field field = {"x", type, .value_words = type == TYPE_STRING ? 2 : 1, .max_bytes = 12, .unit = SECOND};
    Word cell[2];
    if (field_store(&field, cell, &(Value){VALUE_TEXT, .text = text}, &(Fault){0})) {
      require(cell_is_valid(&field, cell), "a stored cell is valid");
    }
  }
  check_number_text(text);
  check_quick_ways(text);
  if (size >= sizeof(Word)) {
    Word word = {.bits = load_word(text.data)};
    check_time(word.integer);
    check_real(word.real);
  }
  return 0;
}
