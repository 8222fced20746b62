// Event time under `clock_by`: a watermark for each sender, so that its rows give what they would give alone.
//
// Only the pool of held rows is shared. The machine's clock does not limit any sender's watermark. A row that is far
// from its sender's time is doubted, and waits for that sender's next rows to show whether the row or the sender's time
// is wrong.
//
// Rows are emitted as they are judged, so the intake's ready list is empty between calls. A row costs O(1), or
// O(log N) if it is out of order. Silent senders cost nothing until something below is due for them.
#ifndef WEIR_TIME_SENDER_CLOCKS_H
#define WEIR_TIME_SENDER_CLOCKS_H

#include "time/intake.h"

typedef struct SenderClocks SenderClocks;

// Reads `clock_by`, `max_keys`, `expire` and `sequence` from the plan of the intake's step, and sets its `senders`.
SenderClocks *sender_clocks_create(Intake *intake, Arena *arena);

// Call on each turn of a live input, before rows are judged.
void sender_clocks_attend(SenderClocks *self, int64_t wall);

// Judges at most `count` staged rows, and emits the rows that this releases.
void sender_clocks_admit(SenderClocks *self, size_t count);

// The input was found empty: advances the watermarks of senders that have been silent for `idle`, and ends those silent
// for `expire`.
void sender_clocks_hear_nothing(SenderClocks *self);

// Raises the watermark of every sender.
void sender_clocks_advance(SenderClocks *self, int64_t time);

// Emits all held rows, as at the end of input.
void sender_clocks_drain(SenderClocks *self);

// How long the loop may sleep.
int64_t sender_clocks_patience(const SenderClocks *self);

void sender_clocks_persist(SenderClocks *self, Archive *archive);

#endif
