// How long one input has been listened to, and what happened to the clocks meanwhile.
//
// Silence is measured in this time. It stands still while weir is down, frozen or held back, and while the input is cut
// off from a broker that keeps its messages. After any of these a backlog may come, in any order, so the watermark
// waits: for 1 s, and then until the input is first empty, but for at most 10 s.
#ifndef WEIR_TIME_LISTENING_H
#define WEIR_TIME_LISTENING_H

#include "time/moment.h"

// The state of an input's connection to its peers.
typedef struct Link {
  bool is_cut_off;         // from a broker that keeps its messages
  uint64_t reconnections;  // in this run
} Link;

typedef struct Listening {
  int64_t time;
  Moment seen;  // at the last turn; all zeros before the first
  Link link;
  bool follows_format_1;  // loaded from a checkpoint of format 1, which lacks `seen`, so an absence is assumed
  bool awaits_backlog;
  int64_t backlog_soonest, backlog_latest;  // the earliest and latest end of the wait for a backlog
} Listening;

// What has happened since the last turn.
typedef struct ClockNews {
  int64_t unheard;           // time that passed while the input was not listened to
  int64_t stepped, skipped;  // as in a Moment
  bool has_restarted;        // arrival time has restarted
  bool is_new_run;
} ClockNews;

// Call on each turn, after the input was read and before its rows are judged.
ClockNews listening_attend(Listening *listening, const Moment *now, Link link);

// The input was found empty.
static inline void listening_hear_nothing(Listening *listening) {
  if (listening->time >= listening->backlog_soonest) listening->awaits_backlog = false;
}

// The time left until the listening time reaches `time`, if nothing interrupts it. TIME_MAX for never.
static inline int64_t listening_wait_for(const Listening *listening, int64_t time) {
  return time == TIME_MAX || listening->link.is_cut_off ? TIME_MAX : max_i64(time_subtract(time, listening->time), 0);
}

void listening_persist(Listening *listening, Archive *archive);

#endif
