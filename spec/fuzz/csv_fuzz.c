#include "support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  fuzz_decoding("csv", (Bytes){(const char *)data, size});
  return 0;
}
