#include "cli/top/scrape.h"

#include <errno.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/clock.h"

static const char REQUEST[] = "GET /metrics HTTP/1.0\r\n\r\n", END_OF_HEAD[] = "\r\n\r\n";

// Sets errno if it fails.
static bool exchange(int connection, const struct addrinfo *address, Buffer *room) {
  struct timeval patience = {.tv_sec = 1};
  int64_t deadline = clock_steady() + 2 * SECOND;
  if (setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) != 0 ||
      setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) != 0 ||
      connect(connection, address->ai_addr, address->ai_addrlen) != 0 ||
      send(connection, REQUEST, sizeof REQUEST - 1, MSG_NOSIGNAL) < 0) {
    return false;
  }
  while (room->size < room->capacity && clock_steady() < deadline) {
    ssize_t got = recv(connection, room->data + room->size, room->capacity - room->size, 0);
    if (got <= 0) return got == 0;
    room->size += (size_t)got;
  }
  errno = room->size < room->capacity ? EAGAIN : EMSGSIZE;
  return false;
}

static bool fetch(const struct addrinfo *address, Buffer *room, Fault *fault) {
  int connection = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  bool is_fetched = connection >= 0 && exchange(connection, address, room);
  if (!is_fetched) {
    fault_set(fault, REASON_ERROR, "%s", errno == EAGAIN || errno == EINPROGRESS ? "no answer" : strerror(errno));
  }
  if (connection >= 0) close(connection);
  return is_fetched;
}

bool scrape(const struct addrinfo *address, Buffer *room, Bytes *page, Fault *fault) {
  buffer_truncate(room, 0);
  if (!fetch(address, room, fault)) return false;
  const char *body = memmem(room->data, room->size, END_OF_HEAD, strlen(END_OF_HEAD));
  if (!body) return fault_set(fault, REASON_ERROR, "what answers there speaks no HTTP");
  body += strlen(END_OF_HEAD);
  *page = (Bytes){body, (size_t)(room->data + room->size - body)};
  return true;
}
