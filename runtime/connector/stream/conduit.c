#include "connector/stream/conduit.h"

#include <assert.h>
#include <errno.h>
#include <unistd.h>

#include "connector/support.h"

// A conduit that was up for this long had recovered, so its back-off starts over.
#define RECOVERED_AFTER (10 * SECOND)
#define GONE_CHECK_PERIOD SECOND
#define SAME_TROUBLE_PERIOD (60 * SECOND)

void *conduit_create(const ConnectorSetup *setup, size_t size, const ConduitKind *kind, bool is_output) {
  Conduit *self = arena_take(setup->arena, 1, size);
  *self = (Conduit){.kind = kind, .setup = setup_keep(setup), .is_output = is_output, .descriptor = -1};
  return self;
}

static void enter(Conduit *self, ConduitState state) {
  self->state = state;
  self->connections += state == CONDUIT_UP;
  self->changed_at = clock_steady();
}

static void go_down(Conduit *self, const Fault *trouble) {
  enter(self, CONDUIT_DOWN);
  backoff_fail(&self->backoff, self->kind->longest_delay);
  if (strcmp(trouble->detail, self->said.detail) == 0 && self->changed_at < self->said_at + SAME_TROUBLE_PERIOD) return;
  self->said = *trouble;
  self->said_at = self->changed_at;
  console_say(self->setup.console, "%s; %s", trouble->detail, self->kind->next_step);
}

bool conduit_open(Conduit *self, Fault *fault) {
  if (self->kind->connect(self, fault)) {
    enter(self, CONDUIT_UP);
    return true;
  }
  if (self->kind->is_mistake(errno)) return false;
  go_down(self, fault);
  return true;
}

Ending conduit_advance(Conduit *self, Fault *why) {
  if (self->state == CONDUIT_ENDING) {
    Ending ending = self->kind->end(self, why);
    if (ending != ENDING_NOT_YET) go_down(self, why);
    return ending;
  }
  if (self->state == CONDUIT_UP || !backoff_is_due(&self->backoff)) return ENDING_NOT_YET;
  if (self->kind->connect(self, why)) {
    enter(self, CONDUIT_UP);
  } else {
    go_down(self, why);
  }
  return ENDING_NOT_YET;
}

bool conduit_is_gone(Conduit *self) {
  if (!self->kind->is_gone || clock_steady() < self->checked_at + GONE_CHECK_PERIOD) return false;
  self->checked_at = clock_steady();
  return self->kind->is_gone(self);
}

static void close_descriptor(Conduit *self) {
  if (self->descriptor >= 0) close(self->descriptor);
  self->descriptor = -1;
}

void conduit_break(Conduit *self) {
  assert(self->state == CONDUIT_UP);
  close_descriptor(self);
  if (clock_steady() - self->changed_at >= RECOVERED_AFTER) self->backoff = (Backoff){0};
  enter(self, CONDUIT_ENDING);
}

void conduit_watch(const Conduit *self, Watch *watch, short events) {
  if (self->state == CONDUIT_DOWN) {
    watch_until(watch, self->backoff.due_at);
  } else if (self->state == CONDUIT_ENDING) {
    // Nothing signals the end. Most come at once, so the pauses start short and grow with the wait.
    int64_t now = clock_steady();
    watch_until(watch, now + min_i64(now - self->changed_at, 100 * MILLISECOND));
  } else {
    if (events) watch_descriptor(watch, self->descriptor, events);
    if (self->kind->is_gone) watch_until(watch, self->checked_at + GONE_CHECK_PERIOD);
  }
}

void conduit_close(Conduit *self, int64_t patience) {
  close_descriptor(self);
  if (self->kind->close) self->kind->close(self, patience);
  self->state = CONDUIT_DOWN;
}
