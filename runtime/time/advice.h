// The text of `late` and `future` rejects. Each names the one option that caused it, with a value that would have
// admitted the row if that is a value which a person might choose.
#ifndef WEIR_TIME_ADVICE_H
#define WEIR_TIME_ADVICE_H

#include "row/time_text.h"
#include "time/watermark.h"

// A date, or a number where time is an `int`.
TimeText advice_time(const TimeRules *rules, int64_t time);

void advise_late(Fault *fault, const TimeRules *rules, const Watermark *watermark, int64_t time);

// The row is more than `max_ahead` past the machine's clock.
void advise_past_clock(Fault *fault, const TimeRules *rules, int64_t time, int64_t clock);

// The row is past the clock by at most `max_ahead`, but the buffer is full and cannot hold it.
void advise_no_room(Fault *fault, const TimeRules *rules, int64_t time, int64_t clock);

void advise_ahead_of_neighbours(Fault *fault, const TimeRules *rules, int64_t time);

#endif
