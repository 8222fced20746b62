// A sink whose `format` is a function that returns the bytes of each row.
#include "codec/write/writer.h"

typedef struct FunctionWriter {
  Writer writer;
  Function *function;
} FunctionWriter;

static bool write_row(Encoder *self, const Word *row, Buffer *out, Fault *fault) {
  Function *function = ((FunctionWriter *)self)->function;
  Value result;
  if (!function->call(function, &(Argument){ARGUMENT_ROW, .row = row}, 1, &result, fault)) return false;
  if (result.kind != VALUE_TEXT) return fault_set(fault, REASON_TYPE, "the `format` function must return a string");
  size_t start = out->size;
  buffer_append(out, result.text);
  return writer_accept_appended((Writer *)self, out, start, fault);
}

Writer *function_writer_create(const EncoderSetup *setup) {
  FunctionWriter *self = writer_create(setup, sizeof *self, NULL);
  self->function = functions_get(setup->functions, setup->plan, "fn");
  self->writer.encoder.row = write_row;
  return &self->writer;
}
