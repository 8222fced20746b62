// weir.http: the loop puts messages in an outbox, and a thread sends them in order, each until it is answered for good.
#include "connector/backoff.h"
#include "connector/catalog.h"
#include "connector/http/client.h"
#include "connector/inbox.h"
#include "connector/outbox.h"
#include "connector/support.h"

#define LONGEST_DELAY (10 * SECOND)
#define SAME_TROUBLE_PERIOD (60 * SECOND)
// After a crash, a spool resends every message that it had handed over and not seen settled. To limit duplicates, the
// outbox behind a spool holds only as many messages as the server takes in this time.
#define SPOOLED_SPAN (100 * MILLISECOND)

typedef struct HttpOutlet {
  Outlet outlet;
  ConnectorSetup setup;
  HttpClient client;
  Inbox inbox;
  pthread_t thread;
  bool has_thread;
  // Only the thread uses these.
  Backoff backoff;
  Fault said;
  int64_t said_at;
  // The lock guards the rest.
  pthread_mutex_t lock;
  pthread_cond_t changed;  // the thread waits on it
  Outbox outbox;
  size_t window;     // the most messages that the outbox takes for now
  bool has_refusal;  // of the oldest message. The thread waits until the loop has reported and removed it
  Fault refusal;
  bool is_stopping;
  Contact contact;
} HttpOutlet;

static const char *name_of(const HttpOutlet *self) { return plan_text(self->setup.plan, "name"); }

// The thread ---------------------------------------------------------------------------------------------------------

// The halves of a refused batch come back through `send`. They keep their place only if nothing waits behind the batch.
static size_t window_after(const HttpOutlet *self, int64_t request_time) {
  if (!plan_flag(self->setup.plan, "is_spooled")) return OUTBOX_MESSAGES;
  if (plan_flag(self->setup.plan, "is_batched")) return 1;
  return (size_t)min_i64(SPOOLED_SPAN / max_i64(request_time, 1) + 1, OUTBOX_MESSAGES);
}

static void note_trouble(HttpOutlet *self, const Answer *answer) {
  if (self->contact.is_up) inbox_post(&self->inbox, NEWS_ANY);
  self->contact.is_up = false;
  backoff_fail(&self->backoff, LONGEST_DELAY);
  int64_t now = clock_steady();
  self->backoff.due_at = max_i64(self->backoff.due_at, now + answer->retry_after);
  // Texts that differ only in their ends, such as in a count of milliseconds, are the same trouble.
  bool is_same = strncmp(answer->why.detail, self->said.detail, strlen("the server answered 503")) == 0;
  if (self->is_stopping || (is_same && now < self->said_at + SAME_TROUBLE_PERIOD)) return;
  self->said = answer->why;
  self->said_at = now;
  inbox_say(&self->inbox, "%s: %s; trying again", name_of(self), answer->why.detail);
}

static void note_answer(HttpOutlet *self, const Answer *answer) {
  if (!self->contact.is_up || !self->contact.connections) {
    self->contact.connections++;
    inbox_post(&self->inbox, NEWS_ANY);  // so that the loop brings the metrics up to date
  }
  self->contact.is_up = true;
  self->backoff = (Backoff){0};
  if (answer->verdict == VERDICT_REFUSED) {
    self->has_refusal = true;
    self->refusal = answer->why;
    inbox_post(&self->inbox, NEWS_ANY);
    return;
  }
  outbox_remove_oldest(&self->outbox);
  if (self->outbox.count <= self->window / 2) inbox_nudge(&self->inbox);
}

// Returns false when it is time to stop.
static bool await_turn(HttpOutlet *self) {
  while (!self->is_stopping) {
    if (self->outbox.count == 0 || self->has_refusal) {
      pthread_cond_wait(&self->changed, &self->lock);
    } else if (backoff_is_due(&self->backoff)) {
      return true;
    } else {
      struct timespec due = {(time_t)(self->backoff.due_at / SECOND), (long)(self->backoff.due_at % SECOND)};
      pthread_cond_timedwait(&self->changed, &self->lock, &due);
    }
  }
  return false;
}

static void *send_in_order(void *context) {
  HttpOutlet *self = context;
  pthread_mutex_lock(&self->lock);
  while (await_turn(self)) {
    Bytes body = outbox_at(&self->outbox, 0);
    pthread_mutex_unlock(&self->lock);
    Answer answer;
    int64_t began_at = clock_steady();
    http_client_request(&self->client, body, &answer);
    pthread_mutex_lock(&self->lock);
    if (answer.verdict == VERDICT_RETRY) {
      note_trouble(self, &answer);
    } else {
      self->window = window_after(self, clock_steady() - began_at);
      note_answer(self, &answer);
    }
  }
  pthread_mutex_unlock(&self->lock);
  return NULL;
}

// The loop -----------------------------------------------------------------------------------------------------------

static bool open_outlet(Outlet *outlet, bool keeps_contents, Fault *fault) {
  HttpOutlet *self = (HttpOutlet *)outlet;
  inbox_init(&self->inbox, self->setup.transports);
  if (!http_client_open(&self->client, self->setup.plan, fault)) return false;
  pthread_condattr_t steady;
  pthread_condattr_init(&steady);
  pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
  pthread_cond_init(&self->changed, &steady);
  self->window = window_after(self, TIME_MAX);
  self->has_thread = thread_start(&self->thread, send_in_order, self);
  return self->has_thread || fault_from_errno(fault, "start a thread for", name_of(self));
}

static Delivery send_message(Outlet *outlet, Bytes topic, Bytes payload, Fault *fault) {
  HttpOutlet *self = (HttpOutlet *)outlet;
  pthread_mutex_lock(&self->lock);
  bool was_empty = self->outbox.count == 0;
  Delivery delivery =
      self->outbox.count < self->window ? outbox_add(&self->outbox, payload, (Bytes){0}, fault) : DELIVERY_FULL;
  pthread_mutex_unlock(&self->lock);
  if (was_empty) pthread_cond_signal(&self->changed);
  return delivery;
}

static void report_refusal(HttpOutlet *self) {
  pthread_mutex_lock(&self->lock);
  bool has_refusal = self->has_refusal;
  pthread_mutex_unlock(&self->lock);
  if (!has_refusal) return;
  outlet_refuse(&self->outlet, (Bytes){0}, outbox_at(&self->outbox, 0), &self->refusal);
  pthread_mutex_lock(&self->lock);
  outbox_remove_oldest(&self->outbox);
  self->has_refusal = false;
  pthread_mutex_unlock(&self->lock);
  pthread_cond_signal(&self->changed);
  inbox_nudge(&self->inbox);
}

static bool service(Outlet *outlet, Fault *fault) {
  HttpOutlet *self = (HttpOutlet *)outlet;
  if (inbox_take(&self->inbox, self->setup.console)) report_refusal(self);
  return true;
}

// A send that waits is tried again when a message leaves the outbox, or at once if the last has left already.
static void watch_outlet(Outlet *outlet, Watch *watch, bool is_blocked) {
  HttpOutlet *self = (HttpOutlet *)outlet;
  if (is_blocked) inbox_await(&self->inbox);
  if (is_blocked && backlog_count(outlet->backlog) == 0) watch_until(watch, 0);
  inbox_watch(&self->inbox, watch);
}

static Contact contact(Outlet *outlet) {
  HttpOutlet *self = (HttpOutlet *)outlet;
  pthread_mutex_lock(&self->lock);
  Contact now = self->contact;
  pthread_mutex_unlock(&self->lock);
  return now;
}

static void close_outlet(Outlet *outlet) {
  HttpOutlet *self = (HttpOutlet *)outlet;
  if (self->has_thread) {
    pthread_mutex_lock(&self->lock);
    self->is_stopping = true;
    pthread_mutex_unlock(&self->lock);
    pthread_cond_signal(&self->changed);
    http_client_interrupt(&self->client);
    pthread_join(self->thread, NULL);
    self->has_thread = false;
  }
  http_client_close(&self->client);
}

Outlet *http_outlet_create(const ConnectorSetup *setup) {
  HttpOutlet *self = ARENA_NEW(setup->arena, HttpOutlet);
  self->outlet = (Outlet){.open = open_outlet,
                          .send = send_message,
                          .service = service,
                          .watch = watch_outlet,
                          .contact = contact,
                          .drain = backlog_drain_with_service,
                          .close = close_outlet,
                          .backlog = &self->outbox.backlog};
  self->setup = setup_keep(setup);
  self->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  self->contact.is_up = true;  // until a request shows otherwise
  outbox_init(&self->outbox, setup);
  return &self->outlet;
}
