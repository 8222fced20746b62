// A queue on disk in front of another outlet.
//
// Messages are one run of bytes, each a byte that says whether it has a topic, a topic part and a payload
// part. Positions in it never cross:
//
//   confirmed <= marked <= sent <= end        confirmed <= stored <= end
//
// The peer has all before `confirmed`; the inner outlet has taken all before `sent`; the disk holds what lies from
// `confirmed` to `stored`, and `tail` the rest. The tail is stored only when the peer is behind or slow to confirm, so
// a spool whose peer keeps up writes nothing.
#include "base/clock.h"
#include "connector/backlog.h"
#include "connector/catalog.h"
#include "connector/spool/store.h"
#include "connector/support.h"

// While the peer is behind, the tail is stored at once but not more often than this, to spare flash.
#define STORE_PERIOD (100 * MILLISECOND)
// What has been sent is stored if nothing is confirmed for this long.
#define CONFIRM_PATIENCE (250 * MILLISECOND)
// Nothing wakes the loop for a confirmation, so it looks this often while one is due.
#define CONFIRM_PERIOD (50 * MILLISECOND)
// At the end of a run, a peer that has confirmed nothing for this long is not waited for.
#define PEER_PATIENCE (2 * SECOND)

enum {
  BATCH_BYTES = 64 * 1024,
  TOPIC_BYTES = 64 * 1024,  // the longest that MQTT has
  FRAMING_BYTES = 1 + 2 * sizeof(uint32_t),
};

typedef struct Spool {
  Outlet outlet;
  ConnectorSetup setup;
  Outlet *inner;
  Store store;
  pthread_mutex_t lock;  // `sync` stores the tail from another thread
  uint64_t confirmed, marked, sent, stored;
  Buffer tail;
  Buffer batch;  // read back from the disk
  Bytes unsent;  // the part of it from `sent` on
  size_t batch_bytes;
  size_t losses;  // the inner backlog's, when last seen
  int64_t stored_at;
  int64_t waiting_since;  // the last confirmation, or when the queue stopped being empty
  bool is_blocked;        // the inner outlet did not take the message at `sent`
} Spool;

static uint64_t end_of(const Spool *self) { return self->stored + self->tail.size; }

static bool is_quiet(const Spool *self) { return self->confirmed == end_of(self); }

// Moves `confirmed` on as far as the inner outlet allows, or goes back there if what followed may have been dropped.
static bool confirm(Spool *self, Fault *fault) {
  Backlog *backlog = self->inner->backlog;
  uint64_t before = self->confirmed, reached = before, marked = self->marked;
  for (int turn = 0; turn < 2 && reached < self->sent && backlog_turn(backlog); turn++) {
    reached = marked;
    marked = self->sent;
  }
  if (self->losses != atomic_load(&backlog->losses)) {
    self->losses = atomic_load(&backlog->losses);
    self->sent = reached = marked = before;
    self->unsent.size = 0;
  }
  self->confirmed = reached;
  self->marked = marked;
  if (reached == before) return true;
  self->waiting_since = clock_steady();
  bool was_on_disk = before < self->stored;
  if (reached > self->stored) {
    buffer_drop_front(&self->tail, (size_t)(reached - self->stored));
    self->stored = reached;
  }
  return !was_on_disk || store_forget(&self->store, reached, fault);
}

static bool store_tail(Spool *self, Fault *fault) {
  if (self->tail.size == 0) return true;
  if (!store_append(&self->store, buffer_bytes(&self->tail), end_of(self), fault)) return false;
  self->stored = end_of(self);
  self->tail.size = 0;
  self->stored_at = clock_steady();
  return true;
}

static int64_t store_deadline(const Spool *self) {
  if (self->tail.size == 0) return TIME_MAX;
  if (self->sent < end_of(self)) return self->stored_at + STORE_PERIOD;
  return max_i64(self->waiting_since + CONFIRM_PATIENCE, self->stored_at + STORE_PERIOD);
}

// Gives the inner outlet the messages that start at `sent`, until it is full.
static bool forward(Spool *self, Bytes *messages, Fault *fault) {
  while (messages->size > 0) {
    Bytes rest = {messages->data + 1, messages->size - 1}, topic, payload;
    if (!bytes_take_part(&rest, &topic) || !bytes_take_part(&rest, &payload)) {
      return store_refuse_damaged(&self->store, fault);
    }
    Delivery delivery = self->inner->send(self->inner, messages->data[0] ? topic : (Bytes){0}, payload, fault);
    self->is_blocked = delivery == DELIVERY_FULL;
    if (delivery == DELIVERY_FULL || delivery == DELIVERY_FAILED) return self->is_blocked;
    if (delivery == DELIVERY_REFUSED)
      console_say(self->setup.console, "a spooled message is dropped: %s", fault->detail);
    self->sent += messages->size - rest.size;
    *messages = rest;
  }
  return true;
}

// Sends on at most one batch, so that a long queue does not keep the loop from its sources.
static bool forward_batch(Spool *self, Fault *fault) {
  if (self->sent >= self->stored) {
    size_t at = (size_t)(self->sent - self->stored);
    return forward(self, &(Bytes){self->tail.data + at, self->tail.size - at}, fault);
  }
  if (self->unsent.size == 0) {
    if (!store_read(&self->store, self->sent, &self->batch, fault)) return false;
    self->unsent = buffer_bytes(&self->batch);
  }
  return forward(self, &self->unsent, fault);
}

static bool advance(Spool *self, Fault *fault) {
  if (self->inner->service && !self->inner->service(self->inner, fault)) return false;
  if (is_quiet(self)) return true;
  return confirm(self, fault) && forward_batch(self, fault) &&
         (clock_steady() < store_deadline(self) || store_tail(self, fault));
}

// A message that is larger than the whole spool is let into an empty one.
static bool has_room(const Spool *self, size_t size) {
  return self->tail.size + size <= self->store.room || is_quiet(self);
}

static bool make_room(Spool *self, size_t size, Fault *fault) {
  size_t most = self->sent < end_of(self) ? self->batch_bytes : self->tail.capacity;
  if (has_room(self, size) && self->tail.size + size <= most) return true;
  return advance(self, fault) && (self->tail.size + size <= most || store_tail(self, fault));
}

static Delivery enqueue(Spool *self, Bytes topic, Bytes payload, Fault *fault) {
  size_t size = FRAMING_BYTES + topic.size + payload.size;
  if (size > self->tail.capacity) {
    fault_set(fault, REASON_UNDELIVERED, "a message of %zu bytes is too large to spool; raise `message` in weir.limits",
              size);
    return DELIVERY_REFUSED;
  }
  if (!make_room(self, size, fault)) return DELIVERY_FAILED;
  if (!has_room(self, size)) return DELIVERY_FULL;
  Delivery delivery =
      self->sent == end_of(self) ? self->inner->send(self->inner, topic, payload, fault) : DELIVERY_FULL;
  if (delivery == DELIVERY_REFUSED || delivery == DELIVERY_FAILED) return delivery;
  if (is_quiet(self)) self->waiting_since = clock_steady();
  buffer_append(&self->tail, (Bytes){topic.data ? "\1" : "\0", 1});
  buffer_append_part(&self->tail, topic.data ? topic : bytes_of(""));
  buffer_append_part(&self->tail, payload);
  if (delivery == DELIVERY_FULL) return DELIVERY_SENT;
  self->sent += size;
  return delivery;
}

static Delivery send_message(Outlet *outlet, Bytes topic, Bytes payload, Fault *fault) {
  Spool *self = (Spool *)outlet;
  pthread_mutex_lock(&self->lock);
  Delivery delivery = enqueue(self, topic, payload, fault);
  pthread_mutex_unlock(&self->lock);
  return delivery;
}

static bool locked(Spool *self, bool (*work)(Spool *self, Fault *fault), Fault *fault) {
  pthread_mutex_lock(&self->lock);
  bool is_done = work(self, fault);
  pthread_mutex_unlock(&self->lock);
  return is_done;
}

static bool service(Outlet *outlet, Fault *fault) { return locked((Spool *)outlet, advance, fault); }

static bool sync_spool(Outlet *outlet, Fault *fault) {
  Spool *self = (Spool *)outlet;
  return locked(self, store_tail, fault) && store_sync(&self->store, fault);
}

static void watch_spool(Outlet *outlet, Watch *watch, bool is_blocked) {
  Spool *self = (Spool *)outlet;
  pthread_mutex_lock(&self->lock);
  bool has_unsent = self->sent < end_of(self);
  self->inner->watch(self->inner, watch, has_unsent && self->is_blocked);
  watch_until(watch, store_deadline(self));
  if (has_unsent && !self->is_blocked) watch_until(watch, clock_steady());
  // Room may have come since the send that waits was tried.
  if (self->confirmed < self->sent || is_blocked) watch_until(watch, clock_steady() + CONFIRM_PERIOD);
  pthread_mutex_unlock(&self->lock);
}

static void say_what_waits(const Spool *self, const char *outcome) {
  if (is_quiet(self)) return;
  console_say(self->setup.console, "the spool in %s holds %s of messages, %s", self->store.folder,
              size_text(end_of(self) - self->confirmed).text, outcome);
}

static bool open_spool(Outlet *outlet, bool is_resuming, Fault *fault) {
  Spool *self = (Spool *)outlet;
  const Plan *plan = self->setup.plan;
  uint64_t size = (uint64_t)plan_int(plan, "size", 0);
  if (!store_open(&self->store, plan_text(plan, "dir"), size, &self->confirmed, &self->stored, fault) ||
      !self->inner->open(self->inner, is_resuming, fault)) {
    store_close(&self->store);
    return false;
  }
  self->marked = self->sent = self->confirmed;
  self->waiting_since = clock_steady();
  say_what_waits(self, "which go out first");
  return true;
}

// It asks for more time only while the peer is taking messages. The rest can wait on disk.
static uint64_t drain_spool(Outlet *outlet, int64_t deadline) {
  Spool *self = (Spool *)outlet;
  Fault fault;
  while (service(outlet, &fault) && !is_quiet(self) && clock_steady() < deadline) {
    if (self->is_blocked || self->sent == end_of(self)) nap_before(deadline);
  }
  bool is_busy = !is_quiet(self) || self->inner->drain(self->inner, deadline) > 0;
  return is_busy && clock_steady() < self->waiting_since + PEER_PATIENCE;
}

static bool leave_on_disk(Spool *self, Fault *fault) {
  return confirm(self, fault) && store_tail(self, fault) && store_trim(&self->store, self->confirmed, fault);
}

static void close_spool(Outlet *outlet) {
  Spool *self = (Spool *)outlet;
  Fault fault;
  if (self->store.database && !locked(self, leave_on_disk, &fault))
    console_say(self->setup.console, "%s", fault.detail);
  if (self->store.database) say_what_waits(self, "for the next run to send");
  store_close(&self->store);
  self->inner->close(self->inner);
}

Outlet *spool_outlet_create(const ConnectorSetup *setup) {
  Spool *self = ARENA_NEW(setup->arena, Spool);
  self->outlet = (Outlet){.open = open_spool,
                          .send = send_message,
                          .service = service,
                          .watch = watch_spool,
                          .sync = sync_spool,
                          .drain = drain_spool,
                          .close = close_spool,
                          .is_durable = true};
  self->setup = setup_keep(setup);
  self->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  ConnectorSetup inner = *setup;
  inner.plan = plan_get(setup->plan, "outlet");
  self->inner = outlet_create(&inner);
  self->batch_bytes = (size_t)min_i64(plan_int(setup->plan, "size", 0) / 16, BATCH_BYTES);
  self->tail = arena_buffer(setup->arena, (uint64_t)setup->message_limit + TOPIC_BYTES + FRAMING_BYTES);
  self->batch = arena_buffer(setup->arena, self->tail.capacity);
  return &self->outlet;
}
