// Writes records to a conduit. A record stays in the outbox until the other end has taken all of it from the kernel. So
// when a program dies or a port is unplugged, the restarted program or reopened port gets each record that was not
// wholly read, from its start.
#include <errno.h>
#include <sys/ioctl.h>

#include "connector/file.h"
#include "connector/header.h"
#include "connector/outbox.h"
#include "connector/stream/conduit.h"

// Nothing wakes the loop when the other end reads, so it looks this often while records wait in the kernel.
#define LOOK_PERIOD (100 * MILLISECOND)
#define BLOCKED_LOOK_PERIOD (5 * MILLISECOND)
// At the end, the time for a program that has read everything to finish its work, as `sort` must.
#define CLOSING_PATIENCE (5 * SECOND)

// Records are written together once there are this many bytes of them, or else at the end of the turn.
enum { WRITE_BYTES = 32 * 1024 };

typedef struct ConduitOutlet {
  Outlet outlet;
  Conduit *conduit;
  bool ends_lines;
  bool wants_one_line;  // a device reads lines, and would not see the quotes around a line end in CSV
  Outbox outbox;
  Bytes header;
  size_t header_written;
  size_t queued, written;     // bytes in the outbox, and those of them that the kernel has
  size_t next, next_written;  // the first record that is not wholly written, and how much of it is
} ConduitOutlet;

// Returns false if the conduit has broken.
static bool settle_taken(ConduitOutlet *self) {
  int unread = 0;
  if (self->next == 0) return true;
  if (ioctl(self->conduit->descriptor, self->conduit->kind->unread_request, &unread) != 0) return false;
  for (; self->next > 0; self->next--) {
    size_t size = outbox_at(&self->outbox, 0).size;
    if (size && self->written - size < (size_t)unread) break;
    self->written -= size;
    self->queued -= size;
    outbox_remove_oldest(&self->outbox);
  }
  return true;
}

// The unwritten bytes that lie together in the outbox.
static Bytes next_run(const ConduitOutlet *self) {
  Bytes run = outbox_at(&self->outbox, self->next);
  for (size_t i = self->next + 1; i < self->outbox.count && run.size < self->next_written + 2 * WRITE_BYTES; i++) {
    Bytes record = outbox_at(&self->outbox, i);
    if (record.data != run.data + run.size) break;
    run.size += record.size;
  }
  return (Bytes){run.data + self->next_written, run.size - self->next_written};
}

static void note_written(ConduitOutlet *self, size_t size) {
  self->written += size;
  self->next_written += size;
  while (self->next < self->outbox.count && self->next_written >= outbox_at(&self->outbox, self->next).size) {
    self->next_written -= outbox_at(&self->outbox, self->next++).size;
  }
}

static bool has_unwritten(const ConduitOutlet *self) {
  return self->header_written < self->header.size || self->next < self->outbox.count;
}

// Returns false if the conduit has broken.
static bool write_what_fits(ConduitOutlet *self) {
  while (has_unwritten(self)) {
    size_t header_left = self->header.size - self->header_written;
    Bytes bytes = header_left ? (Bytes){self->header.data + self->header_written, header_left} : next_run(self);
    ssize_t wrote = file_write_to_pipe(self->conduit->descriptor, bytes);
    if (wrote < 0) return errno == EAGAIN || errno == EINTR;
    if (header_left) {
      self->header_written += (size_t)wrote;
    } else {
      note_written(self, (size_t)wrote);
    }
    if ((size_t)wrote < bytes.size) break;
  }
  return true;
}

static void start_over(ConduitOutlet *self) {
  if (self->conduit->state == CONDUIT_UP) conduit_break(self->conduit);
  self->header_written = self->written = self->next = self->next_written = 0;
}

static bool service(Outlet *outlet, Fault *fault) {
  ConduitOutlet *self = (ConduitOutlet *)outlet;
  Conduit *conduit = self->conduit;
  Fault why;
  conduit_advance(conduit, &why);
  if (conduit->state != CONDUIT_UP) return true;
  bool is_sound = !conduit_is_gone(conduit) && write_what_fits(self);
  if (!settle_taken(self) || !is_sound) start_over(self);
  return true;
}

static bool ends_line(Bytes record) {
  return record.size && (record.data[record.size - 1] == '\n' || record.data[record.size - 1] == '\r');
}

static bool has_several_lines(Bytes record) {
  while (ends_line(record)) record.size--;
  return memchr(record.data, '\n', record.size) || memchr(record.data, '\r', record.size);
}

static Delivery send_record(Outlet *outlet, Bytes topic, Bytes record, Fault *fault) {
  ConduitOutlet *self = (ConduitOutlet *)outlet;
  if (self->wants_one_line && has_several_lines(record)) {
    fault_set(fault, REASON_UNDELIVERED, "its text has a line end, which the device would take for the end of the row");
    return DELIVERY_REFUSED;
  }
  Bytes line_end = {"\n", self->ends_lines && !ends_line(record)};
  Delivery delivery = outbox_add(&self->outbox, record, line_end, fault);
  if (delivery == DELIVERY_FULL && service(outlet, fault))
    delivery = outbox_add(&self->outbox, record, line_end, fault);
  if (delivery != DELIVERY_SENT) return delivery;
  size_t unwritten = self->queued - self->written;
  self->queued += record.size + line_end.size;
  if (unwritten < WRITE_BYTES && self->queued - self->written >= WRITE_BYTES) service(outlet, fault);
  return DELIVERY_SENT;
}

// A program that has been given another header is started again, once it has had a moment to read what is left.
static bool set_header(Outlet *outlet, Bytes header, bool is_new, Fault *fault) {
  ConduitOutlet *self = (ConduitOutlet *)outlet;
  if (bytes_equal(header, self->header)) return true;
  if (self->header_written || self->written) {
    outlet->drain(outlet, clock_steady() + SECOND);
    start_over(self);
  }
  return header_replace(&self->header, header, fault);
}

static void watch_outlet(Outlet *outlet, Watch *watch, bool is_blocked) {
  const ConduitOutlet *self = (const ConduitOutlet *)outlet;
  conduit_watch(self->conduit, watch, has_unwritten(self) ? POLLOUT : 0);
  if (self->next > 0 && !has_unwritten(self)) {
    watch_until(watch, clock_steady() + (is_blocked ? BLOCKED_LOOK_PERIOD : LOOK_PERIOD));
  }
  // `service` may have made room since the send that waits was tried.
  if (is_blocked && self->outbox.count == 0) watch_until(watch, 0);
}

static bool open_outlet(Outlet *outlet, bool keeps_contents, Fault *fault) {
  return conduit_open(((ConduitOutlet *)outlet)->conduit, fault);
}

static Contact contact(Outlet *outlet) { return conduit_contact(((ConduitOutlet *)outlet)->conduit); }

static void close_outlet(Outlet *outlet) {
  ConduitOutlet *self = (ConduitOutlet *)outlet;
  conduit_close(self->conduit, self->outbox.count ? 0 : CLOSING_PATIENCE);
  header_free(&self->header);
}

Outlet *conduit_outlet_create(const ConnectorSetup *setup, Conduit *conduit, bool ends_lines) {
  ConduitOutlet *self = ARENA_NEW(setup->arena, ConduitOutlet);
  self->outlet = (Outlet){.open = open_outlet,
                          .send = send_record,
                          .set_header = set_header,
                          .service = service,
                          .watch = watch_outlet,
                          .contact = contact,
                          .drain = backlog_drain_with_service,
                          .close = close_outlet,
                          .backlog = &self->outbox.backlog};
  self->conduit = conduit;
  self->ends_lines = ends_lines;
  self->wants_one_line = plan_flag(setup->plan, "wants_one_line");
  outbox_init(&self->outbox, setup);
  return &self->outlet;
}
