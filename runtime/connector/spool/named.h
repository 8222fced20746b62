// The spools in the state directory, which are named after their sinks.
#ifndef WEIR_CONNECTOR_SPOOL_NAMED_H
#define WEIR_CONNECTOR_SPOOL_NAMED_H

#include "base/console.h"
#include "base/plan.h"
#include "store/folder.h"

// Where the spool with this plan is: its `dir`, or its `name` in the state directory.
Path spool_folder(const Plan *spool, const char *state_directory);

// Gives a sink that has been renamed the spool that it had: one for the same peer, whose name is not `in_use`.
void spool_follow_rename(const Plan *spool, const char *state_directory, const Plan *in_use);

// Notes in the spool's folder, which exists, for which peer it is.
void spool_note_peer(const Plan *spool, const char *folder);

// Names the spools that hold messages, and whose names are not `in_use`.
void spool_mention_orphans(const char *state_directory, const Plan *in_use, const Console *console);

#endif
