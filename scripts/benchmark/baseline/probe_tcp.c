// A probe that never sleeps and has one thread, so that on a core of its own it adds next to nothing to a delay. For
// that it speaks ZeroMQ's protocol (ZMTP 3.0) itself, on loopback. Messages must be under 256 bytes. See probe.h.
#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "probe.h"

// So few ticks are out at a time that a write never waits for the probe's own reading.
enum { MOST_IN_FLIGHT = 1000 };

enum { GREETING_BYTES = 64, FRAME_HEAD_BYTES = 2, RETRY_US = 1000 };

static struct sockaddr_in address_of(const char *endpoint) {
  uint16_t port = (uint16_t)number(strrchr(endpoint, ':') + 1);
  return (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static void put(int peer, const void *bytes, size_t size) {
  if (write(peer, bytes, size) != (ssize_t)size) err(1, "write");
}

static void get(int peer, void *bytes, size_t size) {
  if (recv(peer, bytes, size, MSG_WAITALL) != (ssize_t)size) errx(1, "the relay broke off its handshake");
}

// `ready` is the command that names the probe's socket type.
static int shake_hands(int peer, const char *ready, size_t size) {
  static const uint8_t greeting[GREETING_BYTES] = {0xff, [9] = 0x7f, 3, 0, 'N', 'U', 'L', 'L'};
  uint8_t reply[UINT8_MAX];
  setsockopt(peer, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
  put(peer, greeting, sizeof greeting);
  get(peer, reply, sizeof greeting);
  put(peer, ready, size);
  get(peer, reply, FRAME_HEAD_BYTES);
  get(peer, reply, reply[1]);
  return peer;
}

#define READY(type) "\4\32\5READY\13Socket-Type\0\0\0\4" type

static int connect_push(const char *endpoint) {
  struct sockaddr_in address = address_of(endpoint);
  for (;; usleep(RETRY_US)) {
    int peer = socket(AF_INET, SOCK_STREAM, 0);
    if (peer < 0) err(1, "socket");
    if (connect(peer, (void *)&address, sizeof address) == 0) {
      return shake_hands(peer, READY("PUSH"), sizeof READY("PUSH") - 1);
    }
    close(peer);
  }
}

static int accept_pull(const char *endpoint) {
  struct sockaddr_in address = address_of(endpoint);
  int server = socket(AF_INET, SOCK_STREAM, 0);
  if (server < 0 || bind(server, (void *)&address, sizeof address) != 0 || listen(server, 1) != 0) err(1, "listen");
  int peer = accept(server, NULL, NULL);
  if (peer < 0) err(1, "accept");
  return shake_hands(peer, READY("PULL"), sizeof READY("PULL") - 1);
}

static void frame_tick(msgpack_sbuffer *buffer, long row) {
  size_t start = buffer->size;
  msgpack_sbuffer_write(buffer, (char[FRAME_HEAD_BYTES]){0}, FRAME_HEAD_BYTES);
  pack_tick(buffer, row);
  buffer->data[start + 1] = (char)(buffer->size - start - FRAME_HEAD_BYTES);
}

typedef struct Incoming {
  int peer;
  size_t size;
  uint8_t bytes[1 << 16];
} Incoming;

// Returns how many more messages have come whole.
static long count_arrivals(Incoming *in) {
  ssize_t size = recv(in->peer, in->bytes + in->size, sizeof in->bytes - in->size, MSG_DONTWAIT);
  if (size < 0 && errno == EAGAIN) return 0;
  if (size <= 0) errx(1, "the relay has gone");
  const uint8_t *frame = in->bytes, *end = in->bytes + in->size + size;
  long count = 0;
  for (; end - frame >= FRAME_HEAD_BYTES && end - frame >= FRAME_HEAD_BYTES + frame[1]; count++) {
    frame += FRAME_HEAD_BYTES + frame[1];
  }
  in->size = (size_t)(end - frame);
  memmove(in->bytes, frame, in->size);
  return count;
}

// Returns each tick's delay, from when it was due.
static int64_t *exchange(int out, Incoming *in, long first_row, long count, int64_t interval) {
  int64_t *delays = take_times(count), start = now();
  msgpack_sbuffer buffer = {0};
  for (long sent = 0, back = 0; back < count;) {
    msgpack_sbuffer_clear(&buffer);
    while (sent < count && sent - back < MOST_IN_FLIGHT && now() >= start + sent * interval) {
      frame_tick(&buffer, first_row + sent++);
    }
    if (buffer.size) put(out, buffer.data, buffer.size);
    for (long left = count_arrivals(in); left > 0 && back < count; left--, back++) {
      delays[back] = now() - (start + back * interval);
    }
  }
  msgpack_sbuffer_destroy(&buffer);
  return delays;
}

int main(int argc, char **argv) {
  if (argc != 5) errx(2, "usage: probe_tcp TO FROM WARM_UP COUNT");
  long warm_up = number(argv[3]), count = number(argv[4]);
  int out = connect_push(argv[1]);
  Incoming in = {.peer = accept_pull(argv[2])};
  free(exchange(out, &in, 0, warm_up, 0));
  print_delays(exchange(out, &in, warm_up, count, INTERVAL_NS), count);
}
