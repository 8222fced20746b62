// host SCRIPT SOURCE: a program with a poll loop of its own, and a weir pipeline within it. It pushes each line of
// stdin to the source as JSON, and prints what the sinks give back.
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <weir.h>

enum { MAX_DESCRIPTORS = 16, MAX_LINE_BYTES = 65536 };

typedef struct Lines {
  char text[MAX_LINE_BYTES];
  size_t size;
} Lines;

static void print_message(void *context, const weir_message *message) {
  printf("%.*s\n", (int)message->size, message->data);
  fflush(stdout);
}

// Pushes the whole lines that stdin has ready, and keeps the rest for the next call.
static weir_status push_lines(weir *pipeline, const char *source, Lines *lines) {
  ssize_t count = read(STDIN_FILENO, lines->text + lines->size, sizeof lines->text - lines->size);
  if (count < 0) return errno == EINTR ? WEIR_RUNNING : WEIR_FAILED;
  lines->size += count;
  size_t whole = lines->size;
  while (count > 0 && whole > 0 && lines->text[whole - 1] != '\n') whole--;
  if (whole == 0 && lines->size == sizeof lines->text) whole = lines->size;  // too long: weir will reject its parts
  weir_status status = whole > 0 ? weir_push(pipeline, source, lines->text, whole) : WEIR_OK;
  if (status != WEIR_OK) return status;
  lines->size -= whole;
  memmove(lines->text, lines->text + whole, lines->size);
  return count == 0 ? weir_finish(pipeline) : WEIR_RUNNING;
}

static weir_status run(weir *pipeline, const char *source) {
  static Lines lines;
  struct pollfd descriptors[1 + MAX_DESCRIPTORS] = {{.fd = STDIN_FILENO, .events = POLLIN}};
  weir_status status;
  while ((status = weir_poll(pipeline, 0)) == WEIR_RUNNING) {
    int timeout_ms;
    size_t count = weir_descriptors(pipeline, descriptors + 1, MAX_DESCRIPTORS, &timeout_ms);
    if (count > MAX_DESCRIPTORS) return WEIR_FAILED;
    if (poll(descriptors, 1 + count, timeout_ms) <= 0 || !descriptors[0].revents) continue;
    if ((status = push_lines(pipeline, source, &lines)) != WEIR_RUNNING) break;
  }
  return status;
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fputs("usage: host SCRIPT SOURCE\n", stderr);
    return WEIR_MISUSED;
  }
  weir_options options = {.push = true, .format = "json", .on_message = print_message};
  weir *pipeline;
  weir_status status = weir_open(argv[1], &options, &pipeline);
  if (status == WEIR_OK) status = run(pipeline, argv[2]);
  if (status == WEIR_FAILED || status == WEIR_MISUSED) fprintf(stderr, "host: %s\n", weir_error(pipeline));
  weir_close(pipeline);
  return (int)status;
}
