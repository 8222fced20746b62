#include "codec/topic.h"

#include "row/text_cursor.h"

// Fixed text, and then one level that may be anything.
typedef struct Wildcard {
  Bytes before;
  size_t part;  // from 1; 0 for `+`
} Wildcard;

typedef enum Ending {
  ENDING_PREFIX,  // any bytes may follow
  ENDING_EXACT,
  ENDING_LEVELS,  // `#`: any levels may follow, or none
} Ending;

typedef struct TopicPattern {
  Wildcard *wildcards;
  size_t count;
  Bytes last;  // the fixed text after the last wildcard
  Ending ending;
  bool starts_with_wildcard;
} TopicPattern;

Topics topics_from_plan(Arena *arena, const Plan *plan) {
  Topics topics = {ARENA_ARRAY(arena, TopicPattern, plan->count), plan->count, 0};
  for (size_t i = 0; i < plan->count; i++) {
    const Plan *item = &plan->items[i], *wildcards = plan_get(item, "wildcards");
    TopicPattern *pattern = &topics.patterns[i];
    *pattern =
        (TopicPattern){ARENA_ARRAY(arena, Wildcard, wildcards->count), wildcards->count, plan_get(item, "last")->text,
                       plan_flag(item, "is_prefix")    ? ENDING_PREFIX
                       : plan_flag(item, "takes_more") ? ENDING_LEVELS
                                                       : ENDING_EXACT,
                       plan_flag(item, "starts_with_wildcard")};
    for (size_t j = 0; j < wildcards->count; j++) {
      pattern->wildcards[j] =
          (Wildcard){plan_get(&wildcards->items[j], "before")->text, (size_t)plan_int(&wildcards->items[j], "part", 0)};
      topics.part_count = max_size(topics.part_count, pattern->wildcards[j].part);
    }
  }
  return topics;
}

// The texts are a few bytes each, for which a call of memcmp would cost more than the loop.
static inline bool take_text(Cursor *topic, Bytes text) {
  if (text.size > cursor_left(topic)) return false;
  size_t same = 0;
  while (text.size - same >= 8 && load_word(topic->at + same) == load_word(text.data + same)) same += 8;
  while (same < text.size && topic->at[same] == text.data[same]) same++;
  topic->at += same;
  return same == text.size;
}

static inline Bytes take_level(Cursor *topic) {
  const char *start = topic->at;
  uint64_t slashes = 0;
  while (!slashes && cursor_left(topic) >= 8) {
    slashes = bytes_below(load_text_word(topic->at) ^ EACH_BYTE('/'), 1);
    topic->at += slashes ? first_marked(slashes) : 8;
  }
  while (topic->at < topic->end && *topic->at != '/') topic->at++;
  return text_between(start, topic->at);
}

static inline bool pattern_matches(const TopicPattern *pattern, Bytes topic, Bytes *parts) {
  Cursor rest = cursor_of(topic);
  // A broker's own topics, such as $SYS, must be asked for by name.
  if (pattern->starts_with_wildcard && cursor_peek(&rest) == '$') return false;
  for (const Wildcard *wildcard = pattern->wildcards; wildcard < pattern->wildcards + pattern->count; wildcard++) {
    if (!take_text(&rest, wildcard->before)) return false;
    Bytes level = take_level(&rest);
    if (wildcard->part) parts[wildcard->part - 1] = level;
  }
  if (!take_text(&rest, pattern->last)) return false;
  if (rest.at == rest.end) return true;
  bool is_lone_hash = pattern->starts_with_wildcard && pattern->count == 0;
  return pattern->ending == ENDING_LEVELS && (*rest.at == '/' || is_lone_hash);
}

bool topics_match(const Topics *topics, Bytes topic, Bytes start, Bytes *parts) {
  for (const TopicPattern *pattern = topics->patterns; pattern < topics->patterns + topics->count; pattern++) {
    for (size_t i = 0; topics->count > 1 && i < topics->part_count; i++) parts[i] = (Bytes){0};
    if (pattern->ending == ENDING_PREFIX ? bytes_start_with(start, pattern->last)
                                         : pattern_matches(pattern, topic, parts))
      return true;
  }
  return topics->count == 0;
}
