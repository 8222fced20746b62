// Numbers and times to text and back, as `tostring`, `string.format`, `os.date` and `tonumber` do it.
#include <math.h>
#include <time.h>

#include "base/cxx.h"
#include "expression/routine.h"
#include "row/text_cursor.h"

// Enough for "%99.99f" of the largest float, and for any format of a date that the Lua side lets through.
enum { PRINTED_BYTES = 512 };

// Copies the text to the scratch as the row's output. Gives up on the row if `end` is NULL.
static bool output_copy(Routine *routine, size_t row, const char *text, const char *end) {
  const char *start = scratch_end(routine);
  if (end) buffer_append(&routine->expression->scratch, text_between(text, end));
  return output_made_text(routine, row, start) && end;
}

static bool integer_text(Routine *routine, size_t row) {
  Buffer *scratch = &routine->expression->scratch;
  if (scratch->capacity - scratch->size < CXX_NUMBER_BYTES) return false;
  char *start = scratch_end(routine);
  scratch->size += (size_t)(cxx_write_integer(start, routine->operands[0][row].integer) - start);
  return output_made_text(routine, row, start);
}

// A NaN is written with its sign, which may differ from the sign that Lua's arithmetic would have given it. So the
// routines that write floats give up on a NaN.

// Lua writes 14 digits, and adds ".0" to what would look like an integer.
static bool real_text(Routine *routine, size_t row) {
  double real = routine->operands[0][row].real;
  char text[CXX_NUMBER_BYTES];
  char *end = cxx_write_rounded(text, text + sizeof text, real, 'g', 14);
  *end = '\0';
  if (!text[strspn(text, "-0123456789")]) end = stpcpy(end, ".0");
  return !isnan(real) && output_copy(routine, row, text, end);
}

// One conversion of `string.format`.
typedef struct Conversion {
  const char *format;  // for printf
  char letter;
  int width, precision;  // a negative width pads on the right
  bool is_plain;         // a float with neither flags nor width
} Conversion;

static void init_conversion(Routine *routine, Arena *arena, const Plan *options) {
  Conversion *conversion = routine->settings = ARENA_NEW(arena, Conversion);
  *conversion =
      (Conversion){plan_text(options, "format"), *plan_text(options, "letter"), (int)plan_int(options, "width", 0),
                   (int)plan_int(options, "precision", INT32_MAX), plan_flag(options, "is_plain")};
}

static bool format_integer(Routine *routine, size_t row) {
  const char *start = scratch_end(routine);
  buffer_print(&routine->expression->scratch, ((const Conversion *)routine->settings)->format,
               (long long)routine->operands[0][row].integer);
  return output_made_text(routine, row, start);
}

static bool format_real(Routine *routine, size_t row) {
  const Conversion *conversion = routine->settings;
  double real = routine->operands[0][row].real;
  if (isnan(real)) return false;
  if (conversion->is_plain) {
    char text[PRINTED_BYTES];
    return output_copy(routine, row, text,
                       cxx_write_rounded(text, text + sizeof text, real, conversion->letter, conversion->precision));
  }
  const char *start = scratch_end(routine);
  buffer_print(&routine->expression->scratch, conversion->format, real);
  return output_made_text(routine, row, start);
}

// With a width or a precision, Lua raises on text that has a NUL.
static bool format_text(Routine *routine, size_t row) {
  const Conversion *conversion = routine->settings;
  Bytes text = operand_text(routine, 0, row);
  if (memchr(text.data, '\0', text.size)) return false;
  const char *start = scratch_end(routine);
  buffer_print(&routine->expression->scratch, "%*.*s", conversion->width,
               (int)min_size(text.size, (size_t)conversion->precision), text.data);
  return output_made_text(routine, row, start);
}

// Dates --------------------------------------------------------------------------------------------------------------

// Consecutive rows mostly format to the same text, so the last text is cached.
typedef struct DateFormat {
  const char *format;
  int64_t grain;  // the seconds of the finest unit that the format shows
  int64_t start;  // `text` is valid for `grain` seconds from this time
  size_t size;    // of `text`; 0 until a date has been formatted
  char text[PRINTED_BYTES];
} DateFormat;

static void init_date(Routine *routine, Arena *arena, const Plan *options) {
  DateFormat *date = routine->settings = ARENA_NEW(arena, DateFormat);
  date->format = plan_text(options, "format");
  date->grain = plan_int(options, "grain", 1);
}

static bool date_in_utc(Routine *routine, size_t row) {
  DateFormat *date = routine->settings;
  int64_t seconds = routine->operands[0][row].integer;
  time_t time = (time_t)seconds;
  if (time != seconds) return false;
  if (!date->size || (uint64_t)seconds - (uint64_t)date->start >= (uint64_t)date->grain) {
    struct tm parts;
    if (!gmtime_r(&time, &parts)) return false;
    date->size = strftime(date->text, sizeof date->text, date->format, &parts);
    date->start = floor_divide(seconds, date->grain) * date->grain;
  }
  return date->size && output_copy(routine, row, date->text, date->text + date->size);
}

// Reading numbers ----------------------------------------------------------------------------------------------------

// The first output says which of these the text is, and the second is the number.
enum { NO_NUMBER, AN_INTEGER, A_FLOAT };

// More than SAFE_DIGITS digits may not fit an integer. LONGEST_NUMERAL is Lua's limit on a numeral that it has to copy.
enum { SAFE_DIGITS = 18, LONGEST_NUMERAL = 200 };

static bool is_lua_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

// The operand without the space around it and without its sign.
static Cursor numeral_of(const Routine *routine, size_t row, bool *is_negative) {
  Cursor text = cursor_of(operand_text(routine, 0, row));
  while (text.at < text.end && is_lua_space(*text.at)) text.at++;
  while (text.at < text.end && is_lua_space(text.end[-1])) text.end--;
  *is_negative = cursor_take(&text, '-');
  if (!*is_negative) cursor_take(&text, '+');
  return text;
}

static bool output_number(Routine *routine, size_t row, int64_t kind, Slot number) {
  routine->outputs[0].slots[row].integer = kind;
  routine->outputs[1].slots[row] = number;
  return true;
}

// Reads an integer in `base`. Overflow wraps around, as in Lua's `tonumber` with a base.
static bool output_digits(Routine *routine, size_t row, Cursor digits, uint64_t base, bool is_negative) {
  uint64_t number = 0;
  bool is_number = digits.at < digits.end;
  for (; is_number && digits.at < digits.end; digits.at++) {
    char c = lower_case(*digits.at);
    uint64_t digit = is_digit(c) ? (uint64_t)(c - '0') : c >= 'a' && c <= 'z' ? (uint64_t)(c - 'a' + 10) : base;
    is_number = digit < base;
    number = number * base + digit;
  }
  return output_number(routine, row, is_number ? AN_INTEGER : NO_NUMBER,
                       (Slot){.bits = is_negative ? 0 - number : number});
}

static size_t skip_digits(Cursor *text) {
  const char *start = text->at;
  while (is_digit(cursor_peek(text))) text->at++;
  return (size_t)(text->at - start);
}

static bool is_decimal(Cursor text) {
  size_t digits = skip_digits(&text);
  if (cursor_take(&text, '.')) digits += skip_digits(&text);
  if (cursor_take_word(&text, "e")) {
    if (!cursor_take(&text, '-')) cursor_take(&text, '+');
    if (!skip_digits(&text)) return false;
  }
  return digits && text.at == text.end;
}

// Gives up on hexadecimal, and on numbers at the edges of their range.
static bool to_number(Routine *routine, size_t row) {
  bool is_negative = false;
  Cursor numeral = numeral_of(routine, row, &is_negative), rest = numeral;
  if (cursor_take_word(&rest, "0x")) return false;
  if (skip_digits(&rest) == cursor_left(&numeral)) {
    return cursor_left(&numeral) <= SAFE_DIGITS && output_digits(routine, row, numeral, 10, is_negative);
  }
  if (!is_decimal(numeral)) return output_number(routine, row, NO_NUMBER, (Slot){0});
  double real = 0;
  return cursor_left(&numeral) < LONGEST_NUMERAL && cxx_read_real(numeral.at, numeral.end, &real) &&
         output_number(routine, row, A_FLOAT, (Slot){.real = is_negative ? -real : real});
}

// The second operand is the base, from 2 to 36.
static bool to_number_in_base(Routine *routine, size_t row) {
  bool is_negative = false;
  Cursor numeral = numeral_of(routine, row, &is_negative);
  return output_digits(routine, row, numeral, routine->operands[1][row].bits, is_negative);
}

const RoutineKind number_routines[] = {
    {"integer_text", integer_text, .makes_text = true},
    {"real_text", real_text, .makes_text = true, .needs_c_locale = true},
    {"format_integer", format_integer, init_conversion, .makes_text = true},
    {"format_real", format_real, init_conversion, .makes_text = true, .needs_c_locale = true},
    {"format_text", format_text, init_conversion, .makes_text = true},
    {"date", date_in_utc, init_date, .makes_text = true, .needs_c_locale = true},
    {"to_number", to_number, .needs_c_locale = true},
    {"to_number_in_base", to_number_in_base, .needs_c_locale = true},
    {0},
};
