// Recordings. The data is read once as the body of a sound entry, so that it gets past the checksum, and once as it is.
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "connector/recording.h"
#include "connector/support.h"
#include "support.h"

enum { MESSAGE_LIMIT = 2048, PATH_BYTES = 32 };

typedef struct Reading {
  Arena arena;
  char path[PATH_BYTES];
  Transports *transports;
  Inlet *inlet;
} Reading;

static void say_nothing(void *context, const char *line) {}

static void create(void *context) {
  static const Console console = {say_nothing, NULL};
  Reading *reading = context;
  Plan plan = TABLE(NULL, TEXT("kind", "recording"), {PLAN_TEXT, "path", .text = bytes_of(reading->path)});
  reading->transports = transports_create(&reading->arena, -1);
  reading->inlet = inlet_create(
      &(ConnectorSetup){&reading->arena, &plan, reading->transports, &console, .message_limit = MESSAGE_LIMIT});
}

static void write_recording(int file, Bytes data) {
  char room[8192 + RECORDING_ENTRY_OVERHEAD];
  Buffer out = {.data = room, .capacity = sizeof room};
  uint32_t head[] = {(uint32_t)data.size, ~(uint32_t)data.size, (uint32_t)checksum_of(data, 0)};
  recording_append_header(&out);
  buffer_append(&out, (Bytes){(const char *)head, sizeof head});
  buffer_append(&out, data);
  buffer_append(&out, data);
  require(write(file, out.data, out.size) == (ssize_t)out.size, "the recording is written");
}

static void read_all(Inlet *inlet, size_t most) {
  Message message;
  Fault fault;
  for (Receipt receipt = RECEIPT_DATA; receipt != RECEIPT_END && receipt != RECEIPT_FAILED;) {
    require(most-- > 0, "reading comes to an end");
    receipt = inlet->receive(inlet, 0, &message, &fault);
    if (receipt != RECEIPT_DATA) continue;
    require(message.frame_count >= 1 && message.frame_count <= MESSAGE_MAX_FRAMES, "a message has frames");
    for (size_t i = 0; i < message.frame_count; i++) {
      volatile uint64_t touched = checksum_of(message.frames[i], 0);
      (void)touched;
    }
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  int file = memfd_create("recording", 0);
  Reading reading = {0};
  snprintf(reading.path, sizeof reading.path, "/proc/self/fd/%d", file);
  write_recording(file, (Bytes){(const char *)data, size});
  require(!arena_try(&reading.arena, create, &reading) && reading.inlet->open(reading.inlet, &(Fault){0}), "it opens");
  read_all(reading.inlet, size + 8);
  reading.inlet->close(reading.inlet);
  transports_close(reading.transports);
  arena_release(&reading.arena);
  close(file);
  return 0;
}
