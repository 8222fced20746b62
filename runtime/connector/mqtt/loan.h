// Lets the loop use a connection in place of the client's thread, which sleeps meanwhile. A message then wakes one
// thread and not two. The thread takes the connection back at a deadline, so a loop that is held up costs no message.
#ifndef WEIR_CONNECTOR_MQTT_LOAN_H
#define WEIR_CONNECTOR_MQTT_LOAN_H

#include "connector/mqtt/client.h"

typedef struct Loan {
  MqttClient *client;
  pthread_mutex_t lock;  // guards the rest, and is held while the loop uses the connection
  bool is_open;
  bool is_watched;    // the loop's latest sleep includes the connection
  int status, error;  // the library's status and `errno` after the loop's last use
} Loan;

void loan_init(Loan *loan, MqttClient *client);

// On the client's thread: lends the connection until `deadline`, or until the thread is woken. Returns the library's
// status, with `errno` as the library left it.
int loan_offer(Loan *loan, int64_t deadline);

// The rest is for the loop.

// Returns whether the connection is on loan. If so, the loop may use it and all that is the thread's own, until it
// calls `loan_leave`.
bool loan_enter(Loan *loan);

// The connection goes back to the thread at once if `status` is a failure, or `needs_thread`.
void loan_leave(Loan *loan, int status, bool needs_thread);

// Has the loop's sleep end when a connection that is on loan has something to read. Follows `inbox_await`, through
// which a later offer wakes the loop.
void loan_watch(Loan *loan, Watch *watch);

#endif
