#include "connector/kept_rejects.h"

#include "connector/catalog.h"
#include "connector/support.h"
#include "connector/transports.h"
#include "store/folder.h"
#include "store/log.h"

typedef struct KeptRejects {
  Outlet outlet;
  ConnectorSetup setup;
  Log log;
} KeptRejects;

static bool open_log(Outlet *outlet, bool keeps_contents, Fault *fault) {
  KeptRejects *self = (KeptRejects *)outlet;
  Path folder = path_in(self->setup.state_directory, KEPT_REJECTS_FOLDER);
  return log_open(&self->log, folder.text, KEPT_REJECTS_BYTES, self->setup.transports->wake_descriptor, fault);
}

// The oldest go first, also to make room on a disk that is nearly full.
static bool store(Outlet *outlet, Fault *fault) {
  Log *log = &((KeptRejects *)outlet)->log;
  if (log->stored == log->end) return true;
  while (log->segment_count > 1 &&
         (log_bytes(log) > KEPT_REJECTS_BYTES || log_disk_room(log) < log_unstored_bytes(log))) {
    log_forget(log, log->segments[1].first);
  }
  return log_store(log, fault);
}

static Delivery keep(Outlet *outlet, Bytes topic, Bytes line, Fault *fault) {
  Log *log = &((KeptRejects *)outlet)->log;
  if (log_append(log, &line, 1)) return DELIVERY_SENT;
  return store(outlet, fault) && log_append(log, &line, 1) ? DELIVERY_SENT : DELIVERY_FAILED;
}

static uint64_t count_taken(Outlet *outlet) { return ((KeptRejects *)outlet)->log.end; }
static bool sync_log(Outlet *outlet, Fault *fault) { return log_sync(&((KeptRejects *)outlet)->log, fault); }
static void close_log(Outlet *outlet) { log_close(&((KeptRejects *)outlet)->log); }

Outlet *kept_rejects_outlet_create(const ConnectorSetup *setup) {
  KeptRejects *self = ARENA_NEW(setup->arena, KeptRejects);
  self->outlet = (Outlet){
      .open = open_log, .send = keep, .flush = store, .count_taken = count_taken, .sync = sync_log, .close = close_log};
  self->setup = setup_keep(setup);
  log_init(&self->log, setup->arena, KEPT_REJECT_MAX_BYTES);
  return &self->outlet;
}
