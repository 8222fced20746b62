#include "codec/read/relay.h"

typedef struct LineSplitter {
  Relay relay;
  uint64_t lines_done;
  bool is_skipping_line;  // skipping the rest of a line that is too long
} LineSplitter;

static DecodeResult pass_line(LineSplitter *self, Bytes line, int64_t arrival, Decoded *out, Fault *fault) {
  if (self->lines_done == 0 && bytes_start_with(line, bytes_of(BYTE_ORDER_MARK))) {
    line = text_between(line.data + strlen(BYTE_ORDER_MARK), line.data + line.size);
  }
  if (line.size && line.data[line.size - 1] == '\r') line.size--;
  if (line.size == 0) return DECODE_DONE;
  if (!decoded_room(out)) return DECODE_FULL;
  self->relay.input = (Input){line.data,
                              line.size,
                              .is_last = true,
                              .topic = bytes_of(""),
                              .frames = &line,
                              .frame_count = 1,
                              .arrival = arrival,
                              .number = self->lines_done,
                              .line = self->lines_done + 1};
  return relay_pass(&self->relay, out, fault);
}

// A line over the limit is passed on as far as it has been read, and the inner decoder rejects it.
static DecodeResult decode(Decoder *decoder, Input *input, Decoded *out, Fault *fault) {
  LineSplitter *self = (LineSplitter *)decoder;
  while (input->at < input->size) {
    Cursor rest = input_rest(input);
    const char *end = memchr(rest.at, '\n', cursor_left(&rest));
    Bytes line = text_between(rest.at, end ? end : rest.end);
    if (!self->is_skipping_line) {
      if (!end && !input->is_last && line.size <= self->relay.setup.message_limit + strlen(BYTE_ORDER_MARK "\r")) break;
      if (pass_line(self, line, input->arrival, out, fault) == DECODE_FULL) return DECODE_FULL;
    }
    self->is_skipping_line = !end && !input->is_last;
    self->lines_done += end != NULL;
    input_move(input, end ? end + 1 : rest.end);
  }
  return input->is_last ? DECODE_DONE : DECODE_STARVED;
}

static void persist(Decoder *decoder, Archive *archive) {
  LineSplitter *self = (LineSplitter *)decoder;
  self->relay.inner->persist(self->relay.inner, archive);
  archive_u64(archive, &self->lines_done);
  archive_bool(archive, &self->is_skipping_line);
}

static void restart(Decoder *decoder) {
  LineSplitter *self = (LineSplitter *)decoder;
  relay_restart(decoder);
  self->lines_done = 0;
  self->is_skipping_line = false;
}

Decoder *line_splitter_create(const DecoderSetup *setup, Decoder *inner) {
  LineSplitter *self = relay_create(setup, sizeof *self, inner, 0);
  if (!self) return NULL;
  self->relay.decoder.decode = decode;
  self->relay.decoder.persist = persist;
  self->relay.decoder.restart = restart;
  return &self->relay.decoder;
}
