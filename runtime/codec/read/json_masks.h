// Sorts 64 bytes of JSON by what they are: a mask for each kind, with the first byte as its lowest bit.
// This is all that json_scan.c needs from a processor's vector instructions.
#ifndef WEIR_CODEC_READ_JSON_MASKS_H
#define WEIR_CODEC_READ_JSON_MASKS_H

#include "row/byte_masks.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

typedef struct JsonMasks {
  uint64_t quotes, brackets;
  uint64_t unusual;  // backslashes, control characters, and bytes that are not ASCII
} JsonMasks;

// `[` and `{` differ only in the bit that a space has, as do `]` and `}`.
#define JSON_MASKS_ADD(masks, bytes, mask_of, shift)                                              \
  do {                                                                                            \
    (masks).quotes |= mask_of((bytes) == '"') << (shift);                                         \
    (masks).brackets |= mask_of((((bytes) | ' ') == '{') | (((bytes) | ' ') == '}')) << (shift);  \
    (masks).unusual |= mask_of(((bytes) == '\\') | ((bytes) < ' ')) << (shift);                   \
  } while (0)

static inline JsonMasks json_masks(const char *block) {
  JsonMasks masks = {0};
#pragma GCC unroll 4
  for (unsigned at = 0; at < 64; at += sizeof(Bytes16)) {
    Bytes16 bytes = load_16(block + at);
    JSON_MASKS_ADD(masks, bytes, mask_of_16, at);
  }
  return masks;
}

static inline uint64_t json_commas(const char *block) {
  uint64_t commas = 0;
#pragma GCC unroll 4
  for (unsigned at = 0; at < 64; at += sizeof(Bytes16)) commas |= mask_of_16(load_16(block + at) == ',') << at;
  return commas;
}

// Sets each bit that has an odd number of set bits at or below it.
static inline uint64_t running_parity(uint64_t bits) {
#pragma GCC unroll 6
  for (unsigned shift = 1; shift < 64; shift *= 2) bits ^= bits << shift;
  return bits;
}

#ifdef __x86_64__

#define WITH_AVX2 __attribute__((target("avx2,bmi,bmi2,pclmul")))

static inline bool has_avx2(void) {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
         __builtin_cpu_supports("pclmul");
}

typedef signed char Bytes32 __attribute__((vector_size(32)));

WITH_AVX2 ALWAYS_INLINE uint64_t mask_of_32(Bytes32 bytes) { return (uint32_t)_mm256_movemask_epi8((__m256i)bytes); }

WITH_AVX2 static inline JsonMasks json_masks_avx2(const char *block) {
  JsonMasks masks = {0};
#pragma GCC unroll 2
  for (unsigned at = 0; at < 64; at += sizeof(Bytes32)) {
    Bytes32 bytes;
    memcpy(&bytes, block + at, sizeof bytes);
    JSON_MASKS_ADD(masks, bytes, mask_of_32, at);
  }
  return masks;
}

WITH_AVX2 static inline uint64_t running_parity_avx2(uint64_t bits) {
  return (uint64_t)_mm_cvtsi128_si64(_mm_clmulepi64_si128(_mm_cvtsi64_si128((int64_t)bits), _mm_set1_epi8(-1), 0));
}

#endif

#endif
