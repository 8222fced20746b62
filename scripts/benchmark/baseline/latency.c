// latency TO FROM WARM_UP COUNT: sends ticks to a relay, which must give each back in order. After WARM_UP ticks at
// full speed it sends COUNT at 50,000 a second, and prints their median and 99th percentile delay, in microseconds.
#include <msgpack.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <time.h>

#include "sockets.h"

enum { INTERVAL_NS = 20000, SECOND_NS = 1000000000 };

typedef struct Receiver {
  void *socket;
  long count;
  int64_t *arrivals;
} Receiver;

static int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (int64_t)time.tv_sec * SECOND_NS + time.tv_nsec;
}

static void *receive(void *argument) {
  Receiver *receiver = argument;
  for (long i = 0; i < receiver->count; i++) {
    zmq_recv(receiver->socket, NULL, 0, 0);
    receiver->arrivals[i] = now();
  }
  return NULL;
}

static void send_tick(void *socket, msgpack_sbuffer *buffer, long row) {
  msgpack_packer packer = {buffer, msgpack_sbuffer_write};
  msgpack_sbuffer_clear(buffer);
  msgpack_pack_map(&packer, 4);
  msgpack_pack_str_with_body(&packer, "ts", 2);
  msgpack_pack_int64(&packer, FIRST_TICK_MS + row);
  msgpack_pack_str_with_body(&packer, "symbol", 6);
  msgpack_pack_str_with_body(&packer, "ACME", 4);
  msgpack_pack_str_with_body(&packer, "bid", 3);
  msgpack_pack_double(&packer, 100 + drand48());
  msgpack_pack_str_with_body(&packer, "qty", 3);
  msgpack_pack_long(&packer, 1 + lrand48() % 1000);
  zmq_send(socket, buffer->data, buffer->size, 0);
}

// Returns each tick's delay. The caller frees them.
static int64_t *exchange(void *out, void *in, long first_row, long count, int64_t interval) {
  int64_t *delays = calloc(count, sizeof *delays), *arrivals = calloc(count, sizeof *arrivals), start = now();
  msgpack_sbuffer buffer = {0};
  Receiver receiver = {in, count, arrivals};
  pthread_t thread;
  if (!delays || !arrivals || pthread_create(&thread, NULL, receive, &receiver) != 0) errx(1, "out of resources");
  for (long i = 0; i < count; i++) {
    int64_t due = start + i * interval;
    if (interval) {
      clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){due / SECOND_NS, due % SECOND_NS}, NULL);
    }
    delays[i] = -now();
    send_tick(out, &buffer, first_row + i);
  }
  pthread_join(thread, NULL);
  for (long i = 0; i < count; i++) delays[i] += arrivals[i];
  msgpack_sbuffer_destroy(&buffer);
  free(arrivals);
  return delays;
}

static int compare(const void *a, const void *b) {
  int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
  return (left > right) - (left < right);
}

int main(int argc, char **argv) {
  if (argc != 5) errx(2, "usage: latency TO FROM WARM_UP COUNT");
  long warm_up = number(argv[3]), count = number(argv[4]);
  void *context = zmq_ctx_new();
  void *out = socket_open(context, ZMQ_PUSH, zmq_connect, argv[1]);
  void *in = socket_open(context, ZMQ_PULL, zmq_bind, argv[2]);
  prctl(PR_SET_TIMERSLACK, 1);  // the default slack is longer than the interval
  free(exchange(out, in, 0, warm_up, 0));
  int64_t *delays = exchange(out, in, warm_up, count, INTERVAL_NS);
  qsort(delays, count, sizeof *delays, compare);
  int64_t median = delays[count / 2], p99 = delays[count / 100 * 99];
  printf("%.1f %.1f\n", (double)median / 1000, (double)p99 / 1000);
  free(delays);
}
