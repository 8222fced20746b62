// A probe that sends and receives as most programs would: on libzmq, from two threads that sleep. See probe.h.
#include <pthread.h>
#include <sys/prctl.h>

#include "probe.h"
#include "sockets.h"

typedef struct Receiver {
  void *socket;
  long count;
  int64_t *arrivals;
} Receiver;

static void *receive(void *argument) {
  Receiver *receiver = argument;
  for (long i = 0; i < receiver->count; i++) {
    zmq_recv(receiver->socket, NULL, 0, 0);
    receiver->arrivals[i] = now();
  }
  return NULL;
}

// Returns each tick's delay. The caller frees them.
static int64_t *exchange(void *out, void *in, long first_row, long count, int64_t interval) {
  int64_t *delays = take_times(count), *arrivals = take_times(count), start = now();
  msgpack_sbuffer buffer = {0};
  Receiver receiver = {in, count, arrivals};
  pthread_t thread;
  if (pthread_create(&thread, NULL, receive, &receiver) != 0) errx(1, "cannot start a thread");
  for (long i = 0; i < count; i++) {
    int64_t due = start + i * interval;
    if (interval) {
      clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){due / SECOND_NS, due % SECOND_NS}, NULL);
    }
    delays[i] = -now();
    msgpack_sbuffer_clear(&buffer);
    pack_tick(&buffer, first_row + i);
    zmq_send(out, buffer.data, buffer.size, 0);
  }
  pthread_join(thread, NULL);
  for (long i = 0; i < count; i++) delays[i] += arrivals[i];
  msgpack_sbuffer_destroy(&buffer);
  free(arrivals);
  return delays;
}

int main(int argc, char **argv) {
  if (argc != 5) errx(2, "usage: probe_zmq TO FROM WARM_UP COUNT");
  long warm_up = number(argv[3]), count = number(argv[4]);
  void *context = zmq_ctx_new();
  void *out = socket_open(context, ZMQ_PUSH, zmq_connect, argv[1]);
  void *in = socket_open(context, ZMQ_PULL, zmq_bind, argv[2]);
  prctl(PR_SET_TIMERSLACK, 1);  // the default slack is longer than the interval
  free(exchange(out, in, 0, warm_up, 0));
  print_delays(exchange(out, in, warm_up, count, INTERVAL_NS), count);
}
