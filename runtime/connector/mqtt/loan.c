#include "connector/mqtt/loan.h"

#include <errno.h>

void loan_init(Loan *loan, MqttClient *client) { *loan = (Loan){.client = client, .lock = PTHREAD_MUTEX_INITIALIZER}; }

int loan_offer(Loan *loan, int64_t deadline) {
  pthread_mutex_lock(&loan->lock);
  loan->status = MOSQ_ERR_SUCCESS;
  loan->is_open = true;
  bool is_watched = loan->is_watched;
  pthread_mutex_unlock(&loan->lock);
  if (!is_watched) inbox_nudge(&loan->client->inbox);
  mqtt_client_wait(loan->client, 0, deadline);
  pthread_mutex_lock(&loan->lock);
  loan->is_open = false;
  pthread_mutex_unlock(&loan->lock);
  errno = loan->error;
  return loan->status;
}

bool loan_enter(Loan *loan) {
  pthread_mutex_lock(&loan->lock);
  if (loan->is_open) return true;
  pthread_mutex_unlock(&loan->lock);
  return false;
}

void loan_leave(Loan *loan, int status, bool needs_thread) {
  loan->status = status;
  loan->error = errno;
  loan->is_open = status == MOSQ_ERR_SUCCESS && !needs_thread;
  if (!loan->is_open) mqtt_client_wake(loan->client);
  pthread_mutex_unlock(&loan->lock);
}

void loan_watch(Loan *loan, Watch *watch) {
  pthread_mutex_lock(&loan->lock);
  loan->is_watched = loan->is_open;
  if (loan->is_open) watch_descriptor(watch, loan->client->mosquitto.socket(loan->client->handle), POLLIN);
  pthread_mutex_unlock(&loan->lock);
}
