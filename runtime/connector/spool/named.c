#include "connector/spool/named.h"

#include <dirent.h>
#include <stdio.h>
#include <unistd.h>

#include "base/checksum.h"

static const char SPOOLS[] = "spools", PEER[] = "peer";

Path spool_folder(const Plan *spool, const char *state_directory) {
  Path path = {""};
  if (plan_has(spool, "name")) return path_in(path_in(state_directory, SPOOLS).text, plan_text(spool, "name"));
  snprintf(path.text, sizeof path.text, "%s", plan_text(spool, "dir"));
  return path;
}

// Only a hash is stored, as a connector's options may hold secrets.
static uint64_t peer_of(const Plan *spool) { return checksum_of(plan_get(spool, "peer")->text, 0); }

static bool is_for_peer(const Plan *spool, const char *folder) {
  uint64_t stored[2] = {0};
  return folder_get(folder, PEER, &(Buffer){.data = (char *)stored, .capacity = sizeof stored}) &&
         stored[0] == peer_of(spool);
}

void spool_note_peer(const Plan *spool, const char *folder) {
  if (!plan_has(spool, "name") || is_for_peer(spool, folder)) return;
  folder_put(folder, PEER, (Bytes){(const char *)&(uint64_t){peer_of(spool)}, sizeof(uint64_t)}, &(Fault){0});
}

// Gives the next folder whose name is not in use. False after the last.
static bool next_orphan(DIR *listing, const char *state_directory, const Plan *in_use, Path *folder) {
  for (const struct dirent *entry = NULL; listing && (entry = readdir(listing));) {
    if (entry->d_name[0] == '.' || plan_has(in_use, entry->d_name)) continue;
    *folder = path_in(path_in(state_directory, SPOOLS).text, entry->d_name);
    return true;
  }
  return false;
}

void spool_follow_rename(const Plan *spool, const char *state_directory, const Plan *in_use) {
  Path own = spool_folder(spool, state_directory), other;
  if (!plan_has(spool, "name") || access(own.text, F_OK) == 0) return;
  DIR *listing = opendir(path_in(state_directory, SPOOLS).text);
  while (next_orphan(listing, state_directory, in_use, &other)) {
    if (is_for_peer(spool, other.text) && rename(other.text, own.text) == 0) break;
  }
  if (listing) closedir(listing);
}

static bool has_segments(const char *folder) {
  DIR *listing = opendir(folder);
  bool is_found = false;
  for (const struct dirent *entry = NULL; listing && !is_found && (entry = readdir(listing));)
    is_found = strstr(entry->d_name, ".log");
  if (listing) closedir(listing);
  return is_found;
}

void spool_mention_orphans(const char *state_directory, const Plan *in_use, const Console *console) {
  DIR *listing = opendir(path_in(state_directory, SPOOLS).text);
  for (Path folder; next_orphan(listing, state_directory, in_use, &folder);) {
    if (!has_segments(folder.text)) continue;
    console_say(console,
                "the spool in %s holds messages, but no sink has it; name it as a sink's `spool`, or delete it",
                folder.text);
  }
  if (listing) closedir(listing);
}
