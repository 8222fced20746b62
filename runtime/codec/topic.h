// Which topics a source takes: a list of prefixes, and of patterns that match level by level as in MQTT.
#ifndef WEIR_CODEC_TOPIC_H
#define WEIR_CODEC_TOPIC_H

#include "codec/codec.h"

typedef struct Topics {
  struct TopicPattern *patterns;
  size_t count;       // with none, every topic is taken
  size_t part_count;  // the fields that are taken from the topic
} Topics;

// `plan` is what lua/weir/format/topic.lua made.
Topics topics_from_plan(Arena *arena, const Plan *plan);

// A prefix is compared with `start`: the topic, or the frame's own bytes if the message has no topic, as in ZeroMQ.
// `parts` gets what each `{name}` matched, or NULL data for a name that the matching pattern lacks.
bool topics_match(const Topics *topics, Bytes topic, Bytes start, Bytes *parts);

#endif
