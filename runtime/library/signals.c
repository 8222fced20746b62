// Signal handlers are the process's, so this is the one piece of state outside a pipeline. It is set only on request.
#include <errno.h>
#include <signal.h>

#include "library/session.h"

static const int HANDLED[] = {SIGINT, SIGTERM, SIGHUP};

static weir *_Atomic owner;
static struct sigaction before[COUNT_OF(HANDLED)];

static void handle(int number) {
  int saved = errno;
  weir *session = atomic_load(&owner);
  if (session) (number == SIGHUP ? weir_reload : weir_stop)(session);
  errno = saved;
}

bool signals_take(weir *session) {
  weir *nobody = NULL;
  if (!atomic_compare_exchange_strong(&owner, &nobody, session)) return false;
  // SIGINT and SIGTERM interrupt a blocked system call. SIGHUP lets it go on, as a reload can wait.
  for (size_t i = 0; i < COUNT_OF(HANDLED); i++) {
    struct sigaction action = {.sa_handler = handle, .sa_flags = HANDLED[i] == SIGHUP ? SA_RESTART : 0};
    sigaction(HANDLED[i], &action, &before[i]);
  }
  return true;
}

void signals_release(weir *session) {
  if (atomic_load(&owner) != session) return;
  for (size_t i = 0; i < COUNT_OF(HANDLED); i++) sigaction(HANDLED[i], &before[i], NULL);
  atomic_store(&owner, NULL);
}
