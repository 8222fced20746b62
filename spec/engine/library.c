// library SCRIPT WORD...: a host for library_spec.lua, which prints what weir.h gives it.
// Options come first: format=F count=N send (sinks keep their connectors) on_wait reenter.
// Then calls: push=TEXT topic=TEXT (for the pushes that follow) poll finish. The source is `s`.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weir.h>

typedef struct Host {
  weir *pipeline;
  bool reenters;
  const char *topic;
} Host;

static void report(const Host *host, const char *call, weir_status status) {
  bool is_error = status == WEIR_FAILED || status == WEIR_MISUSED;
  printf("%s %d%s%s\n", call, status, is_error ? " " : "", is_error ? weir_error(host->pipeline) : "");
}

static void reenter(const Host *host) {
  if (!host->reenters) return;
  printf("within: %d %d %d %d\n", weir_push(host->pipeline, "s", "{}", 2), weir_advance(host->pipeline, NULL, 1),
         weir_poll(host->pipeline, 0), weir_finish(host->pipeline));
}

static void print_message(void *context, const weir_message *message) {
  printf("%.*s\n", (int)message->size, message->data);
  reenter(context);
}

static void print_note(void *context, const char *line) {
  puts(line);
  reenter(context);
}

static void wait_aloud(void *context, struct pollfd *descriptors, size_t count, int timeout_ms) {
  puts("the host's loop runs");
  poll(descriptors, count, timeout_ms);
}

static const char *after(const char *word, const char *prefix) {
  return strncmp(word, prefix, strlen(prefix)) == 0 ? word + strlen(prefix) : NULL;
}

static bool take_option(Host *host, weir_options *options, const char *word) {
  if (after(word, "format=")) return (options->format = after(word, "format="));
  if (after(word, "count=")) return (options->count = strtoull(after(word, "count="), NULL, 10));
  if (after(word, "on_wait")) return (options->on_wait = wait_aloud);
  if (after(word, "reenter")) return (host->reenters = true);
  if (after(word, "send")) options->on_message = NULL;
  return after(word, "send");
}

static void call(Host *host, const char *word) {
  const char *text = after(word, "push=");
  if (text && host->topic) report(host, "push", weir_push_topic(host->pipeline, "s", host->topic, text, strlen(text)));
  if (text && !host->topic) report(host, "push", weir_push(host->pipeline, "s", text, strlen(text)));
  if (after(word, "topic=")) host->topic = after(word, "topic=");
  if (after(word, "poll")) report(host, word, weir_poll(host->pipeline, 0));
  if (after(word, "finish")) report(host, word, weir_finish(host->pipeline));
}

int main(int argc, char **argv) {
  setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
  Host host = {0};
  weir_options options = {.push = true, .on_message = print_message, .on_note = print_note, .context = &host};
  int next = 2;
  while (next < argc && take_option(&host, &options, argv[next])) next++;
  report(&host, "open", weir_open(argv[1], &options, &host.pipeline));
  while (next < argc) call(&host, argv[next++]);
  weir_close(host.pipeline);
}
