#include "connector/secret.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "connector/support.h"

bool secret_require_private(const char *path, Fault *fault) {
  struct stat file;
  if (stat(path, &file) != 0) return fault_from_errno(fault, "read", path);
  return (file.st_mode & (S_IRWXG | S_IRWXO)) == 0 ||
         fault_set(fault, REASON_ERROR, "%s holds a secret, but others have access to it; run: chmod 600 %s", path,
                   path);
}

static bool read_file(Secret *secret, const char *path, Fault *fault) {
  if (!secret_require_private(path, fault)) return false;
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  ssize_t size = descriptor < 0 ? -1 : read(descriptor, secret->text, sizeof secret->text);
  if (size < 0) fault_from_errno(fault, "read", path);
  if (descriptor >= 0) close(descriptor);
  if (size < 0) return false;
  if (size == sizeof secret->text) return fault_set(fault, REASON_ERROR, "%s is too long for a secret", path);
  while (size > 0 && (secret->text[size - 1] == '\n' || secret->text[size - 1] == '\r')) size--;
  secret->text[size] = '\0';
  return true;
}

bool secret_read(Secret *secret, const Plan *plan, Fault *fault) {
  if (plan_has(plan, "file")) return read_file(secret, plan_text(plan, "file"), fault);
  const char *variable = plan_text(plan, "env"), *text = variable ? getenv(variable) : plan_text(plan, "text");
  if (!text) return fault_set(fault, REASON_ERROR, "the environment variable %s is not set", variable);
  if (strlen(text) >= sizeof secret->text) return fault_set(fault, REASON_ERROR, "a secret is too long");
  memcpy(secret->text, text, strlen(text) + 1);
  return true;
}

void secret_forget(Secret *secret) { explicit_bzero(secret, sizeof *secret); }
