#include "connector/zeromq/ipc.h"

#include <errno.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "connector/file.h"
#include "connector/support.h"
#include "connector/zeromq/library.h"

#define SCHEME "ipc://"

const char *ipc_path_of(const char *endpoint) {
  if (!bytes_start_with(bytes_of(endpoint), bytes_of(SCHEME))) return NULL;
  const char *path = endpoint + strlen(SCHEME);
  return path[0] == '@' ? NULL : path;
}

static bool is_abandoned(const char *path) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
  int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (probe < 0) return false;
  bool is_refused = connect(probe, (struct sockaddr *)&address, sizeof address) != 0 && errno == ECONNREFUSED;
  close(probe);
  return is_refused;
}

static bool require_free(const char *endpoint, Fault *fault) {
  struct stat file;
  if (lstat(ipc_path_of(endpoint), &file) != 0) return true;
  if (!S_ISSOCK(file.st_mode)) {
    return fault_set(fault, REASON_ERROR, "cannot bind %s: a file that is no socket is in the way", endpoint);
  }
  return is_abandoned(ipc_path_of(endpoint)) ||
         fault_set(fault, REASON_ERROR, "cannot bind %s: another socket is listening there", endpoint);
}

bool ipc_bind(void *socket, const char *endpoint, Fault *fault) {
  // The folder's lock keeps two runs that start together from both finding the path free.
  int folder = file_open_folder_of(ipc_path_of(endpoint));
  int64_t deadline = clock_steady() + SECOND;
  while (folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK && nap_before(deadline)) continue;
  bool is_bound =
      require_free(endpoint, fault) && (zmq.bind(socket, endpoint) == 0 || fault_from_errno(fault, "bind", endpoint));
  if (folder >= 0) close(folder);
  return is_bound;
}

void ipc_remove(const char *endpoint) {
  struct stat file;
  const char *path = ipc_path_of(endpoint);
  if (path && lstat(path, &file) == 0 && S_ISSOCK(file.st_mode)) unlink(path);
}
