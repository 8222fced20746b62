#include "connector/zeromq/library.h"

#include <pthread.h>

#include "connector/loader.h"

static const char *const FUNCTIONS[] = {ZMQ_FUNCTIONS(LIBRARY_NAME_OF)};
static const Library LIBRARY = {"libzmq.so.5", "libzmq5", "zmq_", FUNCTIONS, COUNT_OF(FUNCTIONS)};

Zmq zmq;

// A C program may run pipelines on several threads, so the table is written only once.
bool zeromq_load(Fault *fault) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static bool is_loaded;
  pthread_mutex_lock(&lock);
  bool is_usable = is_loaded = is_loaded || library_load(&LIBRARY, &zmq, fault);
  pthread_mutex_unlock(&lock);
  return is_usable || fault_prefix(fault, "cannot use ZeroMQ: ");
}
