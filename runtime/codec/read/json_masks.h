// Classifies 64 bytes of JSON: a bit mask for each kind of byte, with the first byte as its lowest bit. This is all
// that json_scan.c needs from a processor's vector instructions.
#ifndef WEIR_CODEC_READ_JSON_MASKS_H
#define WEIR_CODEC_READ_JSON_MASKS_H

#include "row/byte_masks.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

typedef struct JsonMasks {
  uint64_t quotes, brackets;
  uint64_t unusual;     // backslashes, control characters, and bytes that are not ASCII
  uint64_t key_starts;  // bytes that may start a key in some path; may have false positives
} JsonMasks;

// What the bytes are compared with, each repeated across the widest vector. They are kept in memory, as compilers
// otherwise build them anew for each block. `[` and `{` differ only in the bit that a space has, as do `]` and `}`.
typedef struct JsonProbes {
  char quote[32], space[32], opener[32], closer[32], backslash[32];
  // A table of 16 entries, stored twice, indexed by a byte's low four bits. An ASCII byte that is at or below its entry
  // starts no key in any path.
  signed char below_keys[32];
} JsonProbes;

static inline void json_probes_init(JsonProbes *probes) {
  memset(probes->quote, '"', sizeof probes->quote);
  memset(probes->space, ' ', sizeof probes->space);
  memset(probes->opener, '{', sizeof probes->opener);
  memset(probes->closer, '}', sizeof probes->closer);
  memset(probes->backslash, '\\', sizeof probes->backslash);
  memset(probes->below_keys, INT8_MAX, sizeof probes->below_keys);
}

static inline void json_probes_add_key(JsonProbes *probes, char first) {
  signed char *below = &probes->below_keys[first & 15];
  if (!(first & 0x80) && first <= *below) below[0] = below[16] = (signed char)(first - 1);
}

// `bytes` is one vector of the block, `load` and `mask_of` are the functions for that vector size, and `shift` is its
// offset.
#define JSON_MASKS_ADD(masks, bytes, probes, load, mask_of, shift)                                                     \
  do {                                                                                                                 \
    (masks).quotes |= mask_of((bytes) == load((probes)->quote)) << (shift);                                            \
    (masks).brackets |= mask_of((((bytes) | load((probes)->space)) == load((probes)->opener)) |                        \
                                (((bytes) | load((probes)->space)) == load((probes)->closer)))                         \
                        << (shift);                                                                                    \
    (masks).unusual |= mask_of(((bytes) == load((probes)->backslash)) | (load((probes)->space) > (bytes))) << (shift); \
  } while (0)

static inline JsonMasks json_masks(const char *block, const JsonProbes *probes) {
  JsonMasks masks = {.key_starts = UINT64_MAX};
#pragma GCC unroll 4
  for (unsigned at = 0; at < 64; at += sizeof(Bytes16)) {
    Bytes16 bytes = load_16(block + at);
    JSON_MASKS_ADD(masks, bytes, probes, load_16, mask_of_16, at);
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

WITH_AVX2 ALWAYS_INLINE Bytes32 load_32(const char *at) { return (Bytes32)_mm256_loadu_si256((const __m256i *)at); }

WITH_AVX2 static inline JsonMasks json_masks_avx2(const char *block, const JsonProbes *probes) {
  JsonMasks masks = {0};
#pragma GCC unroll 2
  for (unsigned at = 0; at < 64; at += sizeof(Bytes32)) {
    Bytes32 bytes = load_32(block + at);
    JSON_MASKS_ADD(masks, bytes, probes, load_32, mask_of_32, at);
    Bytes32 below = (Bytes32)_mm256_shuffle_epi8((__m256i)load_32((const char *)probes->below_keys), (__m256i)bytes);
    // Every non-ASCII byte counts as a possible key start.
    masks.key_starts |= mask_of_32((bytes > below) | bytes) << at;
  }
  return masks;
}

WITH_AVX2 static inline uint64_t running_parity_avx2(uint64_t bits) {
  return (uint64_t)_mm_cvtsi128_si64(_mm_clmulepi64_si128(_mm_cvtsi64_si128((int64_t)bits), _mm_set1_epi8(-1), 0));
}

#endif

#endif
