// Writes one file, a named pipe or stdout.
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>

#include "connector/catalog.h"
#include "connector/file/output.h"
#include "connector/header.h"
#include "connector/support.h"

typedef struct FileOutlet {
  OutputFile output;
  // Of a pipe: how much it has taken of the header, and of the bytes for which it had no room.
  size_t header_taken, taken;
} FileOutlet;

static bool is_pipe(const OutputFile *output) {
  return S_ISFIFO(output->file.st_mode) || S_ISSOCK(output->file.st_mode);
}

static bool open_file(Outlet *outlet, bool keeps_contents, Fault *fault) {
  OutputFile *output = (OutputFile *)outlet;
  if (!output->path) return output_open_stdout(output, fault);
  if (!output_open(output, output->path, fault)) return false;
  outlet->is_pipe = is_pipe(output);
  return !output_claim(output) || keeps_contents || output_cut(output, 0, fault);
}

// How much can be written without blocking. Setting O_NONBLOCK on stdout would change it for other processes too.
static size_t room_in_pipe(int descriptor) {
  if (poll(&(struct pollfd){descriptor, POLLOUT, 0}, 1, 0) <= 0) return 0;
  int unread = 0, capacity = ioctl(descriptor, FIONREAD, &unread) == 0 && !unread ? fcntl(descriptor, F_GETPIPE_SZ) : 0;
  return capacity > PIPE_BUF ? (size_t)capacity : PIPE_BUF;
}

// Writes `bytes` from `taken` on, as far as the pipe has room.
static Delivery fill_pipe(OutputFile *output, Bytes bytes, size_t *taken, Fault *fault) {
  while (*taken < bytes.size) {
    Bytes part = {bytes.data + *taken, min_size(bytes.size - *taken, room_in_pipe(output->descriptor))};
    ssize_t wrote = part.size ? file_write_to_pipe(output->descriptor, part) : 0;
    if (wrote < 0 && errno != EAGAIN && errno != EINTR) {
      fault_from_errno(fault, "write", output->name);
      return DELIVERY_FAILED;
    }
    if (wrote <= 0) return DELIVERY_FULL;
    *taken += (size_t)wrote;
  }
  return DELIVERY_SENT;
}

static Delivery send_bytes(Outlet *outlet, Bytes topic, Bytes payload, Fault *fault) {
  FileOutlet *self = (FileOutlet *)outlet;
  if (!is_pipe(&self->output)) return output_write(&self->output, payload, fault) ? DELIVERY_SENT : DELIVERY_FAILED;
  Delivery delivery = fill_pipe(&self->output, self->output.header, &self->header_taken, fault);
  if (delivery == DELIVERY_SENT) delivery = fill_pipe(&self->output, payload, &self->taken, fault);
  if (delivery == DELIVERY_SENT) self->taken = 0;
  return delivery;
}

// What a pipe has no room for now goes out before the next row.
static bool set_header(Outlet *outlet, Bytes header, bool is_new, Fault *fault) {
  FileOutlet *self = (FileOutlet *)outlet;
  if (!is_pipe(&self->output)) return output_set_header(outlet, header, is_new, fault);
  if (!bytes_equal(header, self->output.header)) self->header_taken = 0;
  return header_replace(&self->output.header, header, fault) &&
         fill_pipe(&self->output, header, &self->header_taken, fault) != DELIVERY_FAILED;
}

static void watch_file(Outlet *outlet, Watch *watch, bool is_blocked) {
  if (is_blocked) watch_descriptor(watch, ((OutputFile *)outlet)->descriptor, POLLOUT);
}

static void persist_file(Outlet *outlet, Archive *archive) {
  OutputFile *output = (OutputFile *)outlet;
  OutputEnd end = output_persist_end(output, archive);
  if (!archive->loading || archive->failed || !output->is_claimed) return;
  archive_require(archive, output_go_back(output, end, &(Fault){0}));
}

Outlet *file_outlet_create(const ConnectorSetup *setup) {
  OutputFile *output = output_create(setup, sizeof(FileOutlet), false);
  Outlet *outlet = &output->outlet;
  outlet->open = open_file;
  outlet->send = send_bytes;
  outlet->set_header = set_header;
  outlet->watch = watch_file;
  if (output->path) {
    outlet->persist = persist_file;
    outlet->reopen = output_reopen;
  }
  return outlet;
}
