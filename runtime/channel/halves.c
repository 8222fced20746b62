// The halves of a refused batch wait in a list, and go out one at a time, ahead of any new message. They take memory
// from the heap, as the peer's library does for the messages that it holds.
#include "channel/halves.h"

#include <stdlib.h>

#include "codec/write/batch.h"
#include "connector/backlog.h"
#include "connector/support.h"

// Nothing wakes the loop when a half has been answered, so it looks this often.
#define ANSWER_PERIOD (5 * MILLISECOND)

typedef struct Piece {
  struct Piece *next;
  Bytes topic;  // lies in `topic_bytes`, unless there is none
  Buffer payload;
  char topic_bytes[];
} Piece;

typedef struct Halves {
  Outlet outlet;
  Outlet *inner;
  BatchFormat format;
  Piece *waiting;
  // Pieces are waiting or being sent. Meanwhile each generation of the backlog counts one extra message, so that
  // nothing takes the refused batch for delivered.
  bool is_busy;
  bool is_trying;  // the only message on its way is a piece
} Halves;

static void drop_first(Halves *self) {
  Piece *piece = self->waiting;
  self->waiting = piece->next;
  free(piece->payload.data);
  free(piece);
}

// Takes over the payload.
static Piece *make_piece(Bytes topic, Buffer payload) {
  Piece *piece = malloc(sizeof *piece + topic.size);
  if (!piece) return NULL;
  *piece = (Piece){.topic = {topic.data ? piece->topic_bytes : NULL, topic.size}, .payload = payload};
  if (topic.data) memcpy(piece->topic_bytes, topic.data, topic.size);
  return piece;
}

// False if the message has only one record, or there is no memory.
static bool queue_halves(Halves *self, Bytes topic, Bytes payload) {
  Buffer halves[2];
  if (!batch_halve(self->format, payload, halves)) return false;
  Piece *first = make_piece(topic, halves[0]), *second = make_piece(topic, halves[1]);
  if (!first || !second) {
    free(first);
    free(second);
    free(halves[0].data);
    free(halves[1].data);
    return false;
  }
  Piece **place = &self->waiting;
  while (*place && !self->is_trying) place = &(*place)->next;
  first->next = second;
  second->next = *place;
  *place = first;
  for (size_t i = 0; i < 2 && !self->is_busy; i++) generation_add(&self->inner->backlog->generations[i]);
  self->is_busy = true;
  return true;
}

static void hear_refusal(void *context, Bytes topic, Bytes payload, const Fault *fault) {
  Halves *self = context;
  if (payload.data && queue_halves(self, topic, payload)) return;
  Buffer plain = batch_decompress(self->format, payload);
  outlet_refuse(&self->outlet, topic, plain.data ? buffer_bytes(&plain) : payload, fault);
  free(plain.data);
}

static bool send_next_piece(Halves *self, Fault *fault) {
  Piece *piece = self->waiting;
  Delivery delivery = self->inner->send(self->inner, piece->topic, buffer_bytes(&piece->payload), fault);
  if (delivery == DELIVERY_FULL || delivery == DELIVERY_FAILED) return delivery == DELIVERY_FULL;
  self->is_trying = true;
  self->waiting = piece->next;
  if (delivery == DELIVERY_REFUSED) hear_refusal(self, piece->topic, buffer_bytes(&piece->payload), fault);
  free(piece->payload.data);
  free(piece);
  return true;
}

static void release_places(Halves *self) {
  for (size_t i = 0; i < 2 && self->is_busy; i++) backlog_settle(&self->inner->backlog->generations[i]);
  self->is_busy = self->is_trying = false;
}

static bool service(Outlet *outlet, Fault *fault) {
  Halves *self = (Halves *)outlet;
  if (self->inner->service && !self->inner->service(self->inner, fault)) return false;
  if (!self->is_busy || backlog_count(self->inner->backlog) > 2) return true;
  if (self->waiting) return send_next_piece(self, fault);
  release_places(self);
  return true;
}

static Delivery send_message(Outlet *outlet, Bytes topic, Bytes payload, Fault *fault) {
  Halves *self = (Halves *)outlet;
  if (self->is_busy) return DELIVERY_FULL;
  Delivery delivery = self->inner->send(self->inner, topic, payload, fault);
  return delivery == DELIVERY_REFUSED && queue_halves(self, topic, payload) ? DELIVERY_SENT : delivery;
}

static void watch_halves(Outlet *outlet, Watch *watch, bool is_blocked) {
  Halves *self = (Halves *)outlet;
  if (self->inner->watch) self->inner->watch(self->inner, watch, is_blocked && !self->is_busy);
  if (self->is_busy) watch_until(watch, clock_steady() + ANSWER_PERIOD);
}

static uint64_t drain_halves(Outlet *outlet, int64_t deadline) {
  Halves *self = (Halves *)outlet;
  Fault fault;
  while (service(outlet, &fault) && self->is_busy && nap_before(deadline)) continue;
  if (!self->is_busy) return self->inner->drain(self->inner, deadline);
  uint64_t left = backlog_count(self->inner->backlog) - 2;
  for (const Piece *piece = self->waiting; piece; piece = piece->next) left++;
  return left;
}

static bool open_halves(Outlet *outlet, bool keeps_contents, Fault *fault) {
  Outlet *inner = ((Halves *)outlet)->inner;
  return inner->open(inner, keeps_contents, fault);
}

static void close_halves(Outlet *outlet) {
  Halves *self = (Halves *)outlet;
  while (self->waiting) drop_first(self);
  release_places(self);
  self->inner->close(self->inner);
}

static Contact contact(Outlet *outlet) {
  Outlet *inner = ((Halves *)outlet)->inner;
  return inner->contact(inner);
}

Outlet *halves_wrap(Arena *arena, const Plan *batches, Outlet *inner) {
  Halves *self = ARENA_NEW(arena, Halves);
  self->outlet = (Outlet){.open = open_halves,
                          .send = send_message,
                          .service = service,
                          .watch = watch_halves,
                          .contact = inner->contact ? contact : NULL,
                          .drain = drain_halves,
                          .close = close_halves,
                          .backlog = inner->backlog};
  self->inner = inner;
  self->format = batch_format_of(batches);
  inner->refusals = (Refusals){hear_refusal, self};
  return &self->outlet;
}
