// Puts a source's decoder together from a reader and the relays in front of it.
#include "codec/read/formats.h"
#include "codec/read/relay.h"

typedef struct Format {
  const char *name;
  Decoder *(*create)(const DecoderSetup *setup, Fault *fault);
  bool needs_messages;  // so a file is read line by line
} Format;

static Decoder *function_format_create(const DecoderSetup *setup, Fault *fault) {
  return function_reader_create(setup, msgpack_reader_create(setup, fault));
}

static Decoder *csv_format_create(const DecoderSetup *setup, Fault *fault) {
  return (setup->leaves ? csv_leaves_create : csv_reader_create)(setup, fault);
}

static const Format formats[] = {
    {"msgpack", msgpack_reader_create, false},  {"json", json_reader_create, false}, {"csv", csv_format_create, false},
    {"function", function_format_create, true}, {"raw", raw_reader_create, true},
};

Decoder *decoder_create(const DecoderSetup *setup, Fault *fault) {
  if (plan_flag(setup->plan, "is_shared")) return ARENA_NEW(setup->arena, Decoder);
  const Format *format = formats;
  while (format < &formats[COUNT_OF(formats) - 1] && !plan_text_is(setup->plan, "format", format->name)) format++;
  DecoderSetup inner = *setup;
  inner.is_stream &= !format->needs_messages;
  Decoder *decoder = format->create(&inner, fault);
  if (setup->is_stream && !inner.is_stream) decoder = line_splitter_create(setup, decoder);
  if (plan_has(setup->plan, "encoding")) decoder = transcoder_create(setup, decoder);
  if (plan_has(setup->plan, "compression")) decoder = inflater_create(setup, decoder);
  return decoder;
}
