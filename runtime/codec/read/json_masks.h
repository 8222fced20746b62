// Sorts 64 bytes of JSON by what they are: a mask for each kind, with the first byte as its lowest bit.
// This is all that json_scan.c needs from a processor's vector instructions.
#ifndef WEIR_CODEC_READ_JSON_MASKS_H
#define WEIR_CODEC_READ_JSON_MASKS_H

#include "row/text_cursor.h"

#ifdef __x86_64__
#include <immintrin.h>
#elif defined(__ARM_NEON)
#include <arm_neon.h>
#endif

typedef struct JsonMasks {
  uint64_t quotes, openers, closers, colons, commas, spaces;
  uint64_t controls;  // bytes below a space
  uint64_t unusual;   // backslashes, and bytes that are not ASCII
} JsonMasks;

// Adds the masks of one vector of bytes. `tops` gathers the top bit of each byte. `[` and `{` differ only in the bit
// that a space has, as do `]` and `}`.
#define JSON_MASKS_ADD(masks, bytes, tops, shift)                    \
  do {                                                               \
    (masks).quotes |= tops((bytes) == '"') << (shift);               \
    (masks).openers |= tops(((bytes) | ' ') == '{') << (shift);      \
    (masks).closers |= tops(((bytes) | ' ') == '}') << (shift);      \
    (masks).colons |= tops((bytes) == ':') << (shift);               \
    (masks).commas |= tops((bytes) == ',') << (shift);               \
    (masks).spaces |= tops((bytes) == ' ') << (shift);               \
    (masks).controls |= tops(((bytes) & -32) == 0) << (shift);       \
    (masks).unusual |= tops(((bytes) == '\\') | (bytes)) << (shift); \
  } while (0)

// The compiler makes SSE2 or NEON of this type, and plain code where there is neither.
typedef signed char Bytes16 __attribute__((vector_size(16)));

ALWAYS_INLINE uint64_t tops_of_16(Bytes16 bytes) {
#ifdef __x86_64__
  return (uint32_t)_mm_movemask_epi8((__m128i)bytes);
#elif defined(__ARM_NEON)
  // Each step joins the bits of two neighbours, until each half has its eight in its lowest byte.
  uint16x8_t ones = vreinterpretq_u16_u8(vshrq_n_u8((uint8x16_t)bytes, 7));
  uint32x4_t twos = vreinterpretq_u32_u16(vsraq_n_u16(ones, ones, 7));
  uint64x2_t fours = vreinterpretq_u64_u32(vsraq_n_u32(twos, twos, 14));
  uint8x16_t eights = vreinterpretq_u8_u64(vsraq_n_u64(fours, fours, 28));
  return vgetq_lane_u8(eights, 0) | (uint32_t)vgetq_lane_u8(eights, 8) << 8;
#else
  const uint64_t gather = UINT64_C(0x0002040810204081);
  uint64_t low = load_text_word((const char *)&bytes), high = load_text_word((const char *)&bytes + 8);
  return (low & EACH_BYTE(0x80)) * gather >> 56 | (high & EACH_BYTE(0x80)) * gather >> 56 << 8;
#endif
}

static inline JsonMasks json_masks(const char *block) {
  JsonMasks masks = {0};
#pragma GCC unroll 4
  for (unsigned at = 0; at < 64; at += sizeof(Bytes16)) {
    Bytes16 bytes;
    memcpy(&bytes, block + at, sizeof bytes);
    JSON_MASKS_ADD(masks, bytes, tops_of_16, at);
  }
  return masks;
}

// Sets each bit that has an odd number of set bits at or below it.
ALWAYS_INLINE uint64_t running_parity(uint64_t bits) {
#pragma GCC unroll 6
  for (unsigned shift = 1; shift < 64; shift *= 2) bits ^= bits << shift;
  return bits;
}

#ifdef __x86_64__

#define WITH_AVX2 __attribute__((target("avx2,bmi,bmi2,lzcnt")))

// Every processor that has the first and BMI2 has the other two.
static inline bool has_avx2(void) { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"); }

typedef signed char Bytes32 __attribute__((vector_size(32)));

WITH_AVX2 ALWAYS_INLINE uint64_t tops_of_32(Bytes32 bytes) { return (uint32_t)_mm256_movemask_epi8((__m256i)bytes); }

WITH_AVX2 static inline JsonMasks json_masks_avx2(const char *block) {
  JsonMasks masks = {0};
#pragma GCC unroll 2
  for (unsigned at = 0; at < 64; at += sizeof(Bytes32)) {
    Bytes32 bytes;
    memcpy(&bytes, block + at, sizeof bytes);
    JSON_MASKS_ADD(masks, bytes, tops_of_32, at);
  }
  return masks;
}

#endif

#endif
