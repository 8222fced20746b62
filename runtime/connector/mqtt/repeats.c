#include "connector/mqtt/repeats.h"

#include "base/checksum.h"

uint64_t repeats_hash(Bytes topic, Bytes payload) { return checksum_of(payload, checksum_of(topic, 0)); }

void repeats_remember(Repeats *repeats, uint16_t id, uint64_t hash) {
  repeats->recent[repeats->count++ % REPEATS_REMEMBERED] = hash << 16 | id;
}

bool repeats_has(const Repeats *repeats, uint16_t id, uint64_t hash, size_t in_doubt) {
  uint64_t most = min_u64(min_u64(in_doubt, repeats->count), REPEATS_REMEMBERED);
  for (uint64_t back = 1; back <= most; back++) {
    uint64_t seen = repeats->recent[(repeats->count - back) % REPEATS_REMEMBERED];
    if ((uint16_t)seen == id) return seen == (hash << 16 | id);
  }
  return false;
}

// A message that is published twice comes twice for the same filter, so it is not taken for a copy.
bool repeats_is_copy(Repeats *repeats, uint64_t hash, uint32_t identifier) {
  bool is_copy = repeats->copy_count && repeats->copy_count < REPEATS_MAX_COPIES && hash == repeats->last_hash;
  for (size_t i = 0; i < repeats->copy_count; i++) is_copy &= repeats->copies[i] != identifier;
  if (!is_copy) repeats->copy_count = 0;
  repeats->last_hash = hash;
  repeats->copies[repeats->copy_count++] = identifier;
  return is_copy;
}

void repeats_persist(Repeats *repeats, Archive *archive, bool omits_last) {
  size_t count =
      archive_count(archive, (size_t)min_u64(repeats->count, REPEATS_REMEMBERED) - omits_last, REPEATS_REMEMBERED);
  if (archive->loading) repeats->count = count;
  uint64_t end = archive->loading ? count : repeats->count - omits_last;
  for (uint64_t i = end - count; i < end; i++) archive_u64(archive, &repeats->recent[i % REPEATS_REMEMBERED]);
}
