#include "codec/write/batch.h"

#include <stdlib.h>

#include "base/varint.h"
#include "codec/zlib_memory.h"
#include "row/packed.h"

enum { GZIP_WRAPPER = 16, MEMORY_LEVEL = 8, FRAMING_BYTES = 16 };

BatchFormat batch_format_of(const Plan *encoder) {
  BatchFormat format = {BATCH_LINES, plan_has(encoder, "compression"), plan_text_is(encoder, "compression", "gzip")};
  if (plan_text_is(encoder, "format", "msgpack")) format.framing = BATCH_MSGPACK;
  if (plan_text_is(encoder, "format", "json")) format.framing = BATCH_JSON;
  if (plan_text_is(encoder, "format", "csv")) format.framing = BATCH_CSV;
  return format;
}

static int window_bits(BatchFormat format) { return ZLIB_WINDOW_BITS + (format.is_gzip ? GZIP_WRAPPER : 0); }

Buffer batch_decompress(BatchFormat format, Bytes message) {
  Buffer plain = {0};
  z_stream stream = {.next_in = (const Bytef *)message.data, .avail_in = (uInt)message.size};
  if (!format.is_compressed || inflateInit2(&stream, window_bits(format)) != Z_OK) return plain;
  int status = Z_OK;
  for (char *grown = NULL; status == Z_OK; plain.size = stream.total_out) {
    plain.capacity = 2 * (plain.capacity + message.size);
    grown = realloc(plain.data, plain.capacity);
    if (!grown) break;
    plain.data = grown;
    stream.next_out = (Bytef *)plain.data + plain.size;
    stream.avail_out = (uInt)(plain.capacity - plain.size);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  inflateEnd(&stream);
  if (status == Z_STREAM_END) return plain;
  free(plain.data);
  return (Buffer){0};
}

// Frees `plain`.
static Buffer compress_half(BatchFormat format, Buffer plain) {
  Buffer packed = {0};
  z_stream stream = {.next_in = (const Bytef *)plain.data, .avail_in = (uInt)plain.size};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, window_bits(format), MEMORY_LEVEL, Z_DEFAULT_STRATEGY) ==
      Z_OK) {
    packed.capacity = stream.avail_out = (uInt)deflateBound(&stream, plain.size);
    packed.data = malloc(packed.capacity);
    stream.next_out = (Bytef *)packed.data;
    deflate(&stream, Z_FINISH);
    packed.size = stream.total_out;
    deflateEnd(&stream);
  }
  free(plain.data);
  return packed;
}

// The size of the first record, with the comma or line end that follows it.
static size_t first_record_size(BatchFraming framing, Bytes records) {
  if (framing == BATCH_MSGPACK) {
    Cursor cursor = {records.data, records.data + records.size};
    return packed_skip(&cursor, PACKED_MAX_DEPTH) == SCAN_OK ? (size_t)(cursor.at - records.data) : records.size;
  }
  bool is_quoted = false;
  for (size_t at = 0, depth = 0; at < records.size; at++) {
    char byte = records.data[at];
    if (byte == '"' && framing != BATCH_LINES) is_quoted = !is_quoted;
    if (framing == BATCH_JSON && byte == '\\') at++;
    if (framing == BATCH_JSON && !is_quoted) depth += (byte == '{' || byte == '[') - (byte == '}' || byte == ']');
    if (!is_quoted && depth == 0 && byte == (framing == BATCH_JSON ? ',' : '\n')) return at + 1;
  }
  return records.size;
}

// Removes the framing from both ends of `message`, leaving only its records. Returns the framing that preceded them.
static Bytes take_head(BatchFraming framing, Bytes *message) {
  if (framing == BATCH_CSV) return bytes_take(message, first_record_size(framing, *message));
  if (framing == BATCH_LINES) return bytes_take(message, 0);
  // A spool may still hold messages from before its sink had `batch`. Those are not lists.
  bool is_list = bytes_start_with(*message, bytes_of(framing == BATCH_JSON ? "[" : "\xdd"));
  if (!is_list) return bytes_take(message, message->size);
  if (framing == BATCH_MSGPACK) return bytes_take(message, PACKED_HEAD_BYTES);
  message->size--;
  return bytes_take(message, 1);
}

static Buffer make_half(BatchFormat format, Bytes head, Bytes records, size_t count) {
  Buffer half = {.capacity = head.size + records.size + FRAMING_BYTES};
  half.data = malloc(half.capacity);
  if (!half.data) return half;
  buffer_append(&half, head);
  buffer_append(&half, records);
  if (format.framing == BATCH_MSGPACK) packed_write_wide_head(half.data, TOKEN_LIST, count);
  if (format.framing == BATCH_JSON) {
    half.size -= half.data[half.size - 1] == ',';
    buffer_append(&half, bytes_of("]"));
  }
  return format.is_compressed ? compress_half(format, half) : half;
}

static bool halve_plain(BatchFormat format, Bytes records, Buffer halves[2]) {
  Bytes head = take_head(format.framing, &records), rest = records;
  size_t count = 0;
  for (; rest.size; count++) bytes_take(&rest, first_record_size(format.framing, rest));
  if (count < 2) return false;
  rest = records;
  for (size_t i = 0; i < count / 2; i++) bytes_take(&rest, first_record_size(format.framing, rest));
  halves[0] = make_half(format, head, (Bytes){records.data, records.size - rest.size}, count / 2);
  halves[1] = make_half(format, head, rest, count - count / 2);
  if (halves[0].data && halves[1].data) return true;
  free(halves[0].data);
  free(halves[1].data);
  return false;
}

bool batch_halve(BatchFormat format, Bytes message, Buffer halves[2]) {
  if (!format.is_compressed) return halve_plain(format, message, halves);
  Buffer plain = batch_decompress(format, message);
  bool is_halved = plain.data && halve_plain(format, buffer_bytes(&plain), halves);
  free(plain.data);
  return is_halved;
}
