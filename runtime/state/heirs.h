// Which step or channel of a script takes each record of a snapshot, and what that means for the user.
//
// A record goes to a step with its signature, if it fits there. lua/weir/identity.lua says what a signature holds, and
// gives the other traits, which tell apart steps that have the same one.
#ifndef WEIR_STATE_HEIRS_H
#define WEIR_STATE_HEIRS_H

#include "state/snapshot.h"

// Finds each record's heir. Returns how many that hold state have none.
size_t snapshot_match(Snapshot *snapshot, const Engine *engine);

// The same for a later snapshot of the engine that `earlier` was taken of. No record gets an heir that had none there.
void snapshot_match_as(Snapshot *snapshot, const Snapshot *earlier, const Engine *engine);

// Whether the steps, with all their options and bounds, are exactly those that were saved. Call after matching.
bool snapshot_is_exact(const Snapshot *snapshot, const Engine *engine);

typedef enum Fate { FATE_KEPT, FATE_KEPT_IN_PART, FATE_AFRESH, FATE_DROPPED } Fate;

// `text` is a sentence that names the step.
typedef void (*FateListener)(void *context, Bytes step_name, Fate fate, const char *text);

// Tells what becomes of each saved state, and of each step that has state. `was_emptied` says that the steps without
// an heir have emitted what they held.
void snapshot_list_fates(const Snapshot *snapshot, const Engine *engine, bool was_emptied, FateListener listen,
                         void *context);

// Says all of those but FATE_KEPT on the console.
void snapshot_mention_changes(const Snapshot *snapshot, const Engine *engine, bool was_emptied);

#endif
