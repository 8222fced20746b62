// The frame of a checkpoint in format 1, which has no names: everything is found by its position.
//
// A record's body is read by the same `persist` functions as in format 2, with `is_format_1` set. It has no schemas, so
// it only goes to a step that is declared as it was then: lua/weir/step/format_1.lua says how that was.
#ifndef WEIR_STATE_FORMAT_1_H
#define WEIR_STATE_FORMAT_1_H

#include "state/snapshot.h"

// As `snapshot_read`.
bool format_1_read(Snapshot *snapshot);

// Tells the archive of a step's record which fields its rows had, where those are not the present ones.
void format_1_bind_schemas(const Step *step, Archive *archive);

// Loads a step's counters, which follow its three counts of rows.
void format_1_load_counters(Step *step, Archive *archive);

#endif
