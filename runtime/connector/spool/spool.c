// Each message is an entry of a log. Three numbers move through it, and never cross:
//
//   log.first <= marked <= sent <= log.end
//
// The peer has confirmed all before `log.first`, and the inner outlet has taken all before `sent`. `marked` is where
// `sent` was when the inner backlog last turned, so the next turn confirms all before it (see connector/backlog.h).
// Entries are stored only when the peer is behind or slow to confirm, so a spool whose peer keeps up writes no
// messages.
#include "connector/spool/spool.h"

#include <inttypes.h>

#include "connector/backlog.h"
#include "connector/spool/entry.h"
#include "connector/spool/format_1.h"
#include "connector/spool/named.h"
#include "connector/support.h"
#include "connector/transports.h"
#include "store/log_reader.h"

// While the peer is behind, new messages are written to disk as soon as they come, but with at least this long between
// two writes, to spare flash storage.
#define STORE_PERIOD (100 * MILLISECOND)
// What has been sent is stored if nothing is confirmed for this long.
#define CONFIRM_PATIENCE (250 * MILLISECOND)
// Nothing wakes the loop for a confirmation, so it looks this often while one is due.
#define CONFIRM_PERIOD (25 * MILLISECOND)
#define SYNC_PERIOD (750 * MILLISECOND)
#define DISK_RETRY_PERIOD SECOND
// At the end of a run, a peer that has confirmed nothing for this long is not waited for.
#define PEER_PATIENCE (2 * SECOND)
#define NOTICE_EVERY (60 * SECOND)

enum {
  BATCH_BYTES = 64 * 1024,  // stored at once, and sent on in one turn
  TOPIC_BYTES = 64 * 1024,  // the longest that MQTT has
  FRAMING_BYTES = LOG_MAX_HEAD_BYTES + VARINT_MAX_BYTES,
};

typedef enum Keeping {
  KEEPS_ALL,
  KEEPS_TAKEN,  // only what the inner outlet has taken, so that a checkpoint need not wait for the peer
  KEEPS_COUNT,  // only how many messages went out, so that a replay does not send them again
} Keeping;

typedef struct Spool {
  Outlet outlet;
  ConnectorSetup setup;
  Outlet *inner;
  Keeping keeping;
  bool is_counted;  // a journal needs to know how far the peer has confirmed
  bool takes_all;
  Log log;
  LogReader reader;
  Bytes held;  // the entry at `sent`, if the inner outlet had no room for it
  uint64_t marked, sent;
  size_t losses;  // the inner backlog's, when last seen
  uint64_t size;
  uint64_t disk_limit;  // what `log_bytes` may reach before the disk is full
  bool is_head_wanted, is_unsynced;
  // On the steady clock.
  int64_t stored_at, head_saved_at, synced_at, measured_at, asked_at, quiet_until;
  int64_t waiting_since;  // the last confirmation, or when the queue stopped being empty
} Spool;

static bool is_empty(const Spool *self) { return self->log.first == self->log.end; }
static bool has_unsent(const Spool *self) { return self->sent < self->log.end; }

// The disk ------------------------------------------------------------------------------------------------------------

static void mention_trouble(Spool *self, const char *cause) {
  if (clock_steady() < self->quiet_until) return;
  self->quiet_until = clock_steady() + NOTICE_EVERY;
  console_say(self->setup.console, "the spool in %s counts as full until that is mended: %s", self->log.folder, cause);
}

static void measure_disk(Spool *self) {
  uint64_t room = log_disk_room(&self->log);
  self->disk_limit = self->log.disk_bytes + min_u64(room, self->size);
  self->measured_at = clock_steady();
}

static void store(Spool *self) {
  if (self->log.stored == self->log.end || self->keeping == KEEPS_COUNT) return;
  Fault fault;
  self->is_head_wanted = self->is_unsynced = true;
  self->stored_at = clock_steady();
  measure_disk(self);
  if (log_store(&self->log, &fault)) return;
  mention_trouble(self, fault.detail);
  self->disk_limit = 0;
  self->stored_at += DISK_RETRY_PERIOD;
}

static int64_t store_deadline(const Spool *self) {
  if (self->log.stored == self->log.end || self->keeping != KEEPS_ALL) return TIME_MAX;
  return max_i64(has_unsent(self) ? 0 : self->waiting_since + CONFIRM_PATIENCE, self->stored_at + STORE_PERIOD);
}

static int64_t head_deadline(const Spool *self) {
  bool is_due = self->log.saved_first != self->log.first && (self->is_head_wanted || self->is_counted);
  return is_due ? self->head_saved_at + (self->is_head_wanted ? STORE_PERIOD : CONFIRM_PATIENCE) : TIME_MAX;
}

// Saves how far the peer has confirmed. A failure is ignored: at worst, messages are sent again after a crash.
static void save_head(Spool *self) {
  self->head_saved_at = clock_steady();
  if (!log_save_head(&self->log, &(Fault){0})) return;
  self->is_head_wanted = self->log.disk_bytes > 0;
  self->is_unsynced = true;
}

static int64_t sync_deadline(const Spool *self) { return self->is_unsynced ? self->synced_at + SYNC_PERIOD : TIME_MAX; }

static void tend_disk(Spool *self, int64_t now) {
  if (now >= store_deadline(self)) store(self);
  if (now >= head_deadline(self)) save_head(self);
  if (now < sync_deadline(self)) return;
  self->synced_at = now;
  self->is_unsynced = false;
  log_sync_soon(&self->log);
}

// The peer ------------------------------------------------------------------------------------------------------------

// Forgets the messages that the peer has confirmed. If the inner outlet may have dropped some, as when a connection
// broke, sending starts again from the oldest unconfirmed message.
static void confirm(Spool *self) {
  Backlog *backlog = self->inner->backlog;
  uint64_t reached = self->log.first, marked = self->marked;
  self->asked_at = clock_steady();
  if (self->keeping == KEEPS_COUNT) {
    // One stuck subscriber would keep the backlog from ever emptying. So the backlog is not asked here, and a message
    // counts as delivered at the second call after it was sent.
    reached = marked;
    marked = self->sent;
  } else {
    for (int turn = 0; turn < 2 && reached < self->sent && backlog_turn(backlog); turn++) {
      reached = marked;
      marked = self->sent;
    }
    if (self->losses != atomic_load(&backlog->losses)) {
      self->losses = atomic_load(&backlog->losses);
      self->sent = reached = marked = self->log.first;
      self->held.data = NULL;
    }
  }
  self->marked = marked;
  if (reached > self->log.first) self->waiting_since = self->asked_at;
  log_forget(&self->log, reached);
}

static void refuse_damaged(Spool *self) {
  Fault fault;
  fault_set(&fault, REASON_UNDELIVERED, "it was damaged on disk, in the spool in %s", self->log.folder);
  for (; self->reader.lost; self->reader.lost--, self->sent++)
    outlet_refuse(&self->outlet, (Bytes){0}, (Bytes){0}, &fault);
}

static bool hold_next(Spool *self) {
  if (self->held.data) return true;
  log_seek(&self->reader, self->sent);
  bool is_read = log_read(&self->reader, UINT64_MAX, &self->held);
  if (!is_read) self->held.data = NULL;
  if (self->reader.lost) refuse_damaged(self);
  return is_read;
}

// Sends on at most one batch, so that a long queue does not keep the loop from its sources.
static bool forward(Spool *self, Fault *fault) {
  for (size_t bytes = 0; bytes < BATCH_BYTES && has_unsent(self) && hold_next(self); self->sent++) {
    Bytes payload = self->held;
    Bytes topic = spool_take_topic(&payload);
    Delivery delivery = self->inner->send(self->inner, topic, payload, fault);
    if (delivery == DELIVERY_FULL || delivery == DELIVERY_FAILED) return delivery == DELIVERY_FULL;
    if (delivery == DELIVERY_REFUSED) outlet_refuse(&self->outlet, topic, payload, fault);
    bytes += self->held.size + FRAMING_BYTES;
    self->held.data = NULL;
  }
  return true;
}

// Messages that the inner outlet may have dropped go out again before any new one.
static bool has_new_losses(const Spool *self) {
  return self->keeping != KEEPS_COUNT && self->losses != atomic_load(&self->inner->backlog->losses);
}

static bool service(Outlet *outlet, Fault *fault) {
  Spool *self = (Spool *)outlet;
  self->inner->refusals = outlet->refusals;
  if (self->inner->service && !self->inner->service(self->inner, fault)) return false;
  Fault trouble;
  if (!log_check_sync(&self->log, &trouble)) {
    mention_trouble(self, trouble.detail);
    self->is_unsynced = true;
  }
  if (is_empty(self) && !self->is_unsynced && head_deadline(self) == TIME_MAX) return true;
  int64_t now = clock_steady();
  if (now >= self->asked_at + CONFIRM_PERIOD || has_new_losses(self)) confirm(self);
  if (!forward(self, fault)) return false;
  tend_disk(self, now);
  return true;
}

// Taking messages -----------------------------------------------------------------------------------------------------

// A message that is larger than the whole spool is let into an empty one.
static bool is_within_size(Spool *self, size_t size) {
  uint64_t bytes = log_bytes(&self->log) + size;
  if (is_empty(self) || bytes <= min_u64(self->size, self->disk_limit)) return true;
  if (bytes > self->size) return false;
  if (clock_steady() >= self->measured_at + DISK_RETRY_PERIOD && self->log.stored == self->log.end) measure_disk(self);
  if (bytes <= self->disk_limit) return true;
  // A peer that keeps up needs no disk.
  if (!has_unsent(self)) return true;
  mention_trouble(self, "its disk has no room");
  return false;
}

static bool make_room(Spool *self, size_t size) {
  bool has_batch = has_unsent(self) && log_unstored_bytes(&self->log) >= min_u64(BATCH_BYTES, self->log.segment_limit);
  if (!has_batch && is_within_size(self, size) && log_make_room(&self->log, size)) return true;
  confirm(self);
  if (self->keeping == KEEPS_COUNT) confirm(self);
  if ((has_batch || !log_make_room(&self->log, size)) && clock_steady() >= self->stored_at) store(self);
  return is_within_size(self, size) && log_make_room(&self->log, size);
}

static Delivery send_message(Outlet *outlet, Bytes topic, Bytes payload, Fault *fault) {
  Spool *self = (Spool *)outlet;
  bool keeps_bytes = self->keeping != KEEPS_COUNT;
  size_t size = FRAMING_BYTES + (keeps_bytes ? topic.size + payload.size : 0);
  if (size + LOG_MAX_HEAD_BYTES > self->log.tail.capacity) {
    fault_set(fault, REASON_UNDELIVERED, "a message of %zu bytes is too large to spool; raise `message` in weir.limits",
              payload.size);
    return DELIVERY_REFUSED;
  }
  if (has_new_losses(self)) confirm(self);
  if (!make_room(self, size)) return DELIVERY_FULL;
  Delivery delivery = has_unsent(self) ? DELIVERY_FULL : self->inner->send(self->inner, topic, payload, fault);
  bool may_queue = self->keeping == KEEPS_ALL || (self->keeping == KEEPS_TAKEN && self->takes_all);
  if (!delivery_is_taken(delivery) && !(delivery == DELIVERY_FULL && may_queue)) return delivery;
  if (is_empty(self)) self->waiting_since = self->asked_at = clock_steady();
  spool_append(&self->log, keeps_bytes ? topic : (Bytes){0}, keeps_bytes ? payload : (Bytes){0});
  if (delivery == DELIVERY_FULL) return DELIVERY_SENT;
  self->sent++;
  return delivery;
}

static void watch_spool(Outlet *outlet, Watch *watch, bool is_blocked) {
  Spool *self = (Spool *)outlet;
  bool awaits_room = self->held.data || (is_blocked && !has_unsent(self) && self->keeping != KEEPS_ALL);
  if (self->inner->watch) self->inner->watch(self->inner, watch, awaits_room);
  watch_until(watch, min_i64(store_deadline(self), min_i64(head_deadline(self), sync_deadline(self))));
  if (has_unsent(self) && !self->held.data) watch_until(watch, self->reader.error ? clock_steady() + STORE_PERIOD : 0);
  // A peer that has long confirmed nothing is asked less often.
  int64_t now = clock_steady(), period = min_i64(max_i64((now - self->waiting_since) / 4, CONFIRM_PERIOD), SECOND);
  if (self->log.first < self->sent) watch_until(watch, self->asked_at + period);
  if (is_blocked) watch_until(watch, now + period);
}

// Opening and closing -------------------------------------------------------------------------------------------------

static void say_what_waits(const Spool *self, const char *outcome) {
  if (is_empty(self) || self->keeping == KEEPS_COUNT) return;
  uint64_t count = spool_messages(&self->outlet);
  console_say(self->setup.console, "the spool in %s holds %" PRIu64 " message%s, %s", self->log.folder, count,
              count == 1 ? "" : "s", outcome);
}

static bool open_spool(Outlet *outlet, bool keeps_contents, Fault *fault) {
  Spool *self = (Spool *)outlet;
  Path folder = spool_folder(self->setup.plan, self->setup.state_directory);
  if (!log_open(&self->log, folder.text, self->size, self->setup.transports->wake_descriptor, fault) ||
      !spool_take_format_1(&self->log, self->setup.console, fault) ||
      !self->inner->open(self->inner, keeps_contents, fault)) {
    log_close(&self->log);
    return false;
  }
  spool_note_peer(self->setup.plan, folder.text);
  self->marked = self->sent = self->log.first;
  self->is_head_wanted = self->is_unsynced = self->log.disk_bytes > 0;
  self->waiting_since = clock_steady();
  measure_disk(self);
  say_what_waits(self, "to be sent first");
  return true;
}

// Returns 1, to be called again, only while messages are left and the peer has confirmed some within PEER_PATIENCE.
// Otherwise the rest waits on disk for the next run.
static uint64_t drain_spool(Outlet *outlet, int64_t deadline) {
  Spool *self = (Spool *)outlet;
  if (self->keeping == KEEPS_COUNT) return self->inner->drain(self->inner, deadline);
  Fault fault;
  for (confirm(self); service(outlet, &fault) && !is_empty(self) && clock_steady() < deadline; confirm(self)) {
    if (self->held.data || !has_unsent(self)) nap_before(deadline);
  }
  bool is_busy = !is_empty(self) || (self->inner->drain && self->inner->drain(self->inner, deadline) > 0);
  if (is_busy) store(self);
  return is_busy && clock_steady() < self->waiting_since + PEER_PATIENCE;
}

static void leave_on_disk(Spool *self) {
  confirm(self);
  if (self->keeping == KEEPS_COUNT) confirm(self);
  store(self);
  Fault fault;
  if (self->log.stored < self->log.end) {
    console_say(self->setup.console, "%" PRIu64 " messages could not be stored in the spool in %s, and are lost%s",
                self->log.end - self->log.stored, self->log.folder,
                self->is_counted ? " unless a replay makes them again" : "");
  }
  if (self->is_head_wanted || head_deadline(self) != TIME_MAX) {
    bool is_kept = log_sync(&self->log, &fault) && log_save_head(&self->log, &fault) && log_sync(&self->log, &fault);
    if (!is_kept) console_say(self->setup.console, "%s", fault.detail);
  }
  say_what_waits(self, "for the next run to send");
}

static void close_spool(Outlet *outlet) {
  Spool *self = (Spool *)outlet;
  if (self->log.folder) leave_on_disk(self);
  log_reader_close(&self->reader);
  log_close(&self->log);
  self->inner->close(self->inner);
}

static bool sync_spool(Outlet *outlet, Fault *fault) {
  Spool *self = (Spool *)outlet;
  if (self->keeping == KEEPS_COUNT) backlog_await(self->inner->backlog, clock_steady() + CONFIRM_PATIENCE);
  return log_sync(&self->log, fault);
}

bool spool_store(Outlet *outlet, Fault *fault) {
  Spool *self = (Spool *)outlet;
  if (self->keeping != KEEPS_COUNT) confirm(self);
  store(self);
  if (head_deadline(self) != TIME_MAX) save_head(self);
  return self->keeping == KEEPS_COUNT || self->log.stored == self->log.end ||
         fault_set(fault, REASON_ERROR, "the spool in %s cannot store its messages", self->log.folder);
}

void spool_take_all(Outlet *outlet, bool takes_all) { ((Spool *)outlet)->takes_all = takes_all; }

uint64_t spool_messages(const Outlet *outlet) {
  const Spool *self = (const Spool *)outlet;
  return self->keeping == KEEPS_COUNT ? 0 : self->log.end - self->log.first;
}

uint64_t spool_bytes(const Outlet *outlet) {
  return spool_messages(outlet) ? log_bytes(&((const Spool *)outlet)->log) : 0;
}

static uint64_t count_taken(Outlet *outlet) { return ((Spool *)outlet)->log.end; }

static Contact contact(Outlet *outlet) {
  Outlet *inner = ((Spool *)outlet)->inner;
  return inner->contact(inner);
}

static bool set_header(Outlet *outlet, Bytes header, bool is_new, Fault *fault) {
  Outlet *inner = ((Spool *)outlet)->inner;
  return inner->set_header(inner, header, is_new, fault);
}

static Keeping keeping_of(const Plan *plan) {
  if (plan_text_is(plan, "keeps", "count")) return KEEPS_COUNT;
  return plan_text_is(plan, "keeps", "taken") ? KEEPS_TAKEN : KEEPS_ALL;
}

Outlet *spool_wrap(const ConnectorSetup *setup, Outlet *inner) {
  Spool *self = ARENA_NEW(setup->arena, Spool);
  self->inner = inner;
  self->keeping = keeping_of(setup->plan);
  self->outlet = (Outlet){.open = open_spool,
                          .send = send_message,
                          .set_header = inner->set_header ? set_header : NULL,
                          .service = service,
                          .watch = watch_spool,
                          .contact = inner->contact ? contact : NULL,
                          .count_taken = count_taken,
                          .sync = sync_spool,
                          .drain = drain_spool,
                          .close = close_spool,
                          .is_durable = self->keeping != KEEPS_COUNT};
  self->setup = setup_keep(setup);
  self->is_counted = plan_flag(setup->plan, "is_counted");
  self->size = (uint64_t)plan_int(setup->plan, "size", 0);
  uint64_t largest = self->keeping == KEEPS_COUNT ? BATCH_BYTES : setup->message_limit + TOPIC_BYTES + FRAMING_BYTES;
  log_init(&self->log, setup->arena, largest);
  log_reader_init(&self->reader, setup->arena, &self->log, largest);
  return &self->outlet;
}
