#include "connector/inbox.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/eventfd.h>

#include "connector/transports.h"

#define NEWS_FAILED (1U << 31)

void inbox_init(Inbox *inbox, const Transports *transports) {
  *inbox = (Inbox){.wake_descriptor = transports->wake_descriptor, .lock = PTHREAD_MUTEX_INITIALIZER};
}

static void post_and_unlock(Inbox *inbox, unsigned news) {
  if (atomic_fetch_or(&inbox->news, news) == 0) eventfd_write(inbox->wake_descriptor, 1);
  pthread_mutex_unlock(&inbox->lock);
}

void inbox_post(Inbox *inbox, unsigned news) {
  pthread_mutex_lock(&inbox->lock);
  post_and_unlock(inbox, news);
}

void inbox_say(Inbox *inbox, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  pthread_mutex_lock(&inbox->lock);
  inbox->line_count = min_size(inbox->line_count + 1, INBOX_LINES);
  vsnprintf(inbox->lines[inbox->line_count - 1], INBOX_LINE_BYTES, format, arguments);
  post_and_unlock(inbox, NEWS_ANY);
  va_end(arguments);
}

void inbox_fail(Inbox *inbox, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  pthread_mutex_lock(&inbox->lock);
  if (!(atomic_load(&inbox->news) & NEWS_FAILED)) {
    inbox->failure.reason = REASON_ERROR;
    vsnprintf(inbox->failure.detail, sizeof inbox->failure.detail, format, arguments);
  }
  post_and_unlock(inbox, NEWS_FAILED);
  va_end(arguments);
}

unsigned inbox_take(Inbox *inbox, const Console *console) {
  if (atomic_load(&inbox->news) == 0) return 0;
  pthread_mutex_lock(&inbox->lock);
  for (size_t i = 0; i < inbox->line_count; i++) console_say(console, "%s", inbox->lines[i]);
  inbox->line_count = 0;
  unsigned news = atomic_fetch_and(&inbox->news, NEWS_FAILED);
  pthread_mutex_unlock(&inbox->lock);
  return news;
}

bool inbox_check(Inbox *inbox, const Console *console, Fault *fault) {
  if (!(inbox_take(inbox, console) & NEWS_FAILED)) return true;
  *fault = inbox->failure;
  return false;
}
