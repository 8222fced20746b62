// Puts a sink's encoder together from the writer of its format, `merge` and compression.
#include "codec/write/merge.h"

Encoder *encoder_create(const EncoderSetup *setup) {
  static const struct {
    const char *format;
    Writer *(*create)(const EncoderSetup *setup);
  } formats[] = {{"msgpack", msgpack_writer_create},
                 {"json", json_writer_create},
                 {"csv", csv_writer_create},
                 {"influx", influx_writer_create},
                 {"function", function_writer_create}};
  size_t i = 0;
  while (i + 1 < COUNT_OF(formats) && !plan_text_is(setup->plan, "format", formats[i].format)) i++;
  Writer *writer = formats[i].create(setup);
  if (plan_has(setup->plan, "merge")) merge_into(writer, setup);
  if (plan_has(setup->plan, "compression")) {
    Encoder *encoder = &writer->encoder;
    uint64_t records = (uint64_t)plan_int(setup->plan, "batch_rows", 1);
    writer->deflater = deflater_create(setup->arena, plan_text_is(setup->plan, "compression", "gzip"));
    encoder->max_frame_bytes += deflater_slack(records * encoder->max_record_bytes + encoder->max_frame_bytes);
  }
  return &writer->encoder;
}
