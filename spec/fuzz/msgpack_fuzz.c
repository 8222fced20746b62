#include "support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  fuzz_decoding("msgpack", (Bytes){(const char *)data, size});
  return 0;
}
