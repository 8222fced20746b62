// Bare loops on libcurl and on system calls, and their peers. A FILE has one message a line. All is on 127.0.0.1.
//   gateway serve PORT           answers each HTTP request with 204, until it is killed
//   gateway post URL FILE        one request a line
//   gateway send PORT FILE       one datagram a line
//   gateway flood PORT FILE      the same again and again, until it is killed
//   gateway receive PORT COUNT   receives that many datagrams
//   gateway read PATH COUNT      reads that many lines
//   gateway write PATH FILE      one `write` a line
#include <arpa/inet.h>
#include <curl/curl.h>
#include <unistd.h>

#include "ticks.h"

enum { ROOM_BYTES = 64 * 1024 };

typedef struct Line {
  const char *text;
  size_t size;  // without its end
} Line;

static bool take_line(Ticks *file, Line *line) {
  const uint8_t *end = memchr(file->start, '\n', (size_t)(file->end - file->start));
  if (!end) return false;
  *line = (Line){(const char *)file->start, (size_t)(end - file->start)};
  file->start = end + 1;
  return true;
}

static struct sockaddr_in address_of(const char *port) {
  return (struct sockaddr_in){AF_INET, htons((uint16_t)number(port)), {htonl(INADDR_LOOPBACK)}, {0}};
}

static int bound_socket(int type, const char *port) {
  struct sockaddr_in address = address_of(port);
  int made = socket(AF_INET, type, 0);
  if (bind(made, (struct sockaddr *)&address, sizeof address) != 0) err(1, "bind");
  return made;
}

// A tick is a flat JSON object, so a request ends with its only `}`.
static void serve(const char *port, const char *unused) {
  static const char answer[] = "HTTP/1.1 204 No Content\r\n\r\n";
  char room[ROOM_BYTES];
  int listener = bound_socket(SOCK_STREAM, port);
  listen(listener, 1);
  for (int client = 0; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
    for (ssize_t size = 0; (size = read(client, room, sizeof room)) > 0;) {
      if (room[size - 1] == '}' && write(client, answer, strlen(answer)) < 0) break;
    }
  }
}

static void post(const char *url, const char *path) {
  CURL *request = curl_easy_init();
  curl_easy_setopt(request, CURLOPT_URL, url);
  curl_easy_setopt(request, CURLOPT_NOSIGNAL, 1L);
  Ticks file = ticks_map(path);
  for (Line line; take_line(&file, &line);) {
    curl_easy_setopt(request, CURLOPT_POSTFIELDSIZE, (long)line.size);
    curl_easy_setopt(request, CURLOPT_POSTFIELDS, line.text);
    if (curl_easy_perform(request) != CURLE_OK) errx(1, "a request failed");
  }
  curl_easy_cleanup(request);
}

static void send_file(const char *port, Ticks file) {
  struct sockaddr_in address = address_of(port);
  int sender = socket(AF_INET, SOCK_DGRAM, 0);
  for (Line line; take_line(&file, &line);) {
    if (sendto(sender, line.text, line.size, 0, (struct sockaddr *)&address, sizeof address) < 0) err(1, "sendto");
  }
  close(sender);
}

static void send_once(const char *port, const char *path) { send_file(port, ticks_map(path)); }

static void flood(const char *port, const char *path) {
  for (Ticks file = ticks_map(path);;) send_file(port, file);
}

static void receive(const char *port, const char *count) {
  char room[ROOM_BYTES];
  struct sockaddr_in sender;
  int receiver = bound_socket(SOCK_DGRAM, port);
  for (long left = number(count); left > 0; left--) {
    socklen_t size = sizeof sender;
    if (recvfrom(receiver, room, sizeof room, 0, (struct sockaddr *)&sender, &size) < 0) err(1, "recvfrom");
  }
}

static void read_lines(const char *path, const char *count) {
  uint8_t room[ROOM_BYTES];
  int input = open(path, O_RDONLY | O_NOCTTY);
  for (long left = number(count); left > 0;) {
    ssize_t size = read(input, room, sizeof room);
    if (size <= 0) errx(1, "%s ended early", path);
    Ticks chunk = {.start = room, .end = room + size};
    for (Line line; take_line(&chunk, &line);) left--;
  }
}

static void write_lines(const char *path, const char *lines) {
  int output = open(path, O_WRONLY | O_CREAT | O_NOCTTY, 0600);
  Ticks file = ticks_map(lines);
  for (Line line; take_line(&file, &line);) {
    if (write(output, line.text, line.size + 1) < 0) err(1, "%s", path);
  }
}

int main(int argc, char **argv) {
  static const struct {
    const char *name;
    void (*run)(const char *, const char *);
  } roles[] = {{"serve", serve},     {"post", post},       {"send", send_once},   {"flood", flood},
               {"receive", receive}, {"read", read_lines}, {"write", write_lines}};
  for (size_t i = 0; argc >= 3 && i < sizeof roles / sizeof *roles; i++) {
    if (!is(argv[1], roles[i].name)) continue;
    roles[i].run(argv[2], argv[3]);
    return 0;
  }
  errx(2, "usage: gateway serve|post|send|flood|receive|read|write ARGUMENT...");
}
