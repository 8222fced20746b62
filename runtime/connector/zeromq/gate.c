#include "connector/zeromq/gate.h"

#include <inttypes.h>
#include <stdio.h>

#include "connector/support.h"
#include "connector/zeromq/library.h"

// The frames of a request.
enum { VERSION, REQUEST_ID, DOMAIN, ADDRESS, IDENTITY, MECHANISM, CLIENT_KEY, REQUEST_FRAMES };

typedef struct Request {
  char storage[REQUEST_FRAMES][64];  // only an address or an identity is longer, and neither is looked at
  Bytes frames[REQUEST_FRAMES];
} Request;

// Returns false once the context is shut down.
static bool read_request(void *socket, Request *request) {
  memset(request, 0, sizeof *request);
  for (int frame = 0, has_more = 1; has_more; frame++) {
    int place = frame < REQUEST_FRAMES ? frame : ADDRESS;
    int size = zmq.recv(socket, request->storage[place], sizeof request->storage[place], 0);
    if (size < 0 || zmq.getsockopt(socket, ZMQ_RCVMORE, &has_more, &(size_t){sizeof has_more}) != 0) return false;
    request->frames[place] = (Bytes){request->storage[place], min_size((size_t)size, sizeof request->storage[place])};
  }
  return true;
}

static bool is_admitted(Gate *gate, const Request *request) {
  const Bytes *frames = request->frames;
  if (!bytes_equal(frames[MECHANISM], bytes_of("CURVE")) || frames[CLIENT_KEY].size != KEY_BYTES) return false;
  char key[KEY_TEXT_BYTES + 1];
  zmq.z85_encode(key, (const uint8_t *)frames[CLIENT_KEY].data, KEY_BYTES);
  bool is_listed = false;
  pthread_mutex_lock(&gate->lock);
  const GuestList *list = gate->lists;
  while (list && !bytes_equal(frames[DOMAIN], bytes_of(list->domain))) list = list->next;
  for (size_t i = 0; list && i < list->keys->count; i++)
    is_listed |= bytes_equal(list->keys->items[i].text, bytes_of(key));
  pthread_mutex_unlock(&gate->lock);
  return is_listed;
}

static void *answer_requests(void *context) {
  Gate *gate = context;
  for (Request request; read_request(gate->socket, &request);) {
    Bytes status = bytes_of(is_admitted(gate, &request) ? "200" : "400"), none = bytes_of("");
    // Version, request, status, status text, user and metadata.
    const Bytes reply[] = {bytes_of("1.0"), request.frames[REQUEST_ID], status, none, none, none};
    for (size_t i = 0; i < COUNT_OF(reply); i++) {
      zmq.send(gate->socket, reply[i].data, reply[i].size, i + 1 < COUNT_OF(reply) ? ZMQ_SNDMORE : 0);
    }
  }
  return NULL;
}

static bool start(Gate *gate, void *context, Fault *fault) {
  gate->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  gate->socket = zmq.socket(context, ZMQ_REP);
  if (gate->socket && zmq.setsockopt(gate->socket, ZMQ_LINGER, &(int){0}, sizeof(int)) == 0 &&
      zmq.bind(gate->socket, "inproc://zeromq.zap.01") == 0 && thread_start(&gate->thread, answer_requests, gate)) {
    return true;
  }
  fault_from_errno(fault, "start", "the check of CURVE clients");
  if (gate->socket) zmq.close(gate->socket);
  gate->socket = NULL;
  return false;
}

bool gate_add_list(Gate *gate, void *context, GuestList *list, const Plan *keys, Fault *fault) {
  if (!gate->socket && !start(gate, context, fault)) return false;
  pthread_mutex_lock(&gate->lock);
  *list = (GuestList){.next = gate->lists, .keys = keys};
  snprintf(list->domain, sizeof list->domain, "%" PRIu64, ++gate->lists_added);
  gate->lists = list;
  pthread_mutex_unlock(&gate->lock);
  return true;
}

void gate_remove_list(Gate *gate, GuestList *list) {
  if (!list->keys) return;
  pthread_mutex_lock(&gate->lock);
  GuestList **place = &gate->lists;
  while (*place != list) place = &(*place)->next;
  *place = list->next;
  list->keys = NULL;
  pthread_mutex_unlock(&gate->lock);
}

void gate_close(Gate *gate) {
  if (!gate->socket) return;
  pthread_join(gate->thread, NULL);
  zmq.close(gate->socket);
  gate->socket = NULL;
}
