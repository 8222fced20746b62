// Sixteen bytes at once. The compiler makes SSE2 or NEON of this type, and plain code where there is neither.
#ifndef WEIR_ROW_BYTE_MASKS_H
#define WEIR_ROW_BYTE_MASKS_H

#include "row/text_cursor.h"

#ifdef __x86_64__
#include <emmintrin.h>
#elif defined(__ARM_NEON)
#include <arm_neon.h>
#endif

// Signed, so the bytes that are not ASCII are below all others.
typedef signed char Bytes16 __attribute__((vector_size(16)));

ALWAYS_INLINE Bytes16 load_16(const char *at) {
  Bytes16 bytes;
  memcpy(&bytes, at, sizeof bytes);
  return bytes;
}

// The top bit of each byte, which a comparison sets where it holds. The first byte gives the lowest bit.
ALWAYS_INLINE uint64_t mask_of_16(Bytes16 bytes) {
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

#endif
