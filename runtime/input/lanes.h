// An input with several orders of its own, such as a topic's partitions. Reading the lane that is furthest behind,
// and holding the watermark at that lane, keeps a backlog in one from making rows late.
//
// In each turn, begin a round and then choose lanes until one gives messages.
#ifndef WEIR_INPUT_LANES_H
#define WEIR_INPUT_LANES_H

#include "channel/context.h"

typedef struct Lane {
  int64_t reached;   // the newest time read from it; TIME_MIN before the first
  int64_t heard_at;  // in a Moment's listening time
  bool is_tried;     // it is not to be chosen again in this round
} Lane;

typedef struct Lanes {
  Lane *items;
  size_t count;  // those that the inlet has named so far, in this run or an earlier one
  size_t capacity;
  int64_t patience;  // how long a lane that is caught up and silent still holds the watermark
  int64_t ceiling;   // how far the slowest lane that counts has come; TIME_MAX if none counts
} Lanes;

void lanes_init(Lanes *lanes, Arena *arena, size_t capacity, int64_t patience);

void lanes_begin_round(Lanes *lanes, const Inlet *inlet, const Moment *now);

// Call only when all rows that were read have been judged, as it lets the watermark pass them.
void lanes_update_ceiling(Lanes *lanes, Inlet *inlet, const Moment *now);

// The lane to read next. False when none is left to try in this round.
bool lanes_choose(Lanes *lanes, size_t *lane);

void lanes_heard(Lanes *lanes, size_t lane, int64_t newest, const Moment *now);

// Marks the lane as tried. If it has a backlog that is still being fetched, the lanes ahead of it are skipped too.
void lanes_gave_nothing(Lanes *lanes, Inlet *inlet, size_t lane);

void lanes_persist(Lanes *lanes, Archive *archive);

#endif
