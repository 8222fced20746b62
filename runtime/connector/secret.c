#include "connector/secret.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "connector/file.h"
#include "connector/support.h"

// Whether the file is one that systemd made for LoadCredential=, in a folder that only this service can enter.
static bool is_credential(const char *path) {
  const char *credentials = getenv("CREDENTIALS_DIRECTORY");
  int descriptor = credentials ? file_open_folder_of(path) : -1;
  if (descriptor < 0) return false;
  struct stat wanted, folder;
  bool is_inside = stat(credentials, &wanted) == 0 && fstat(descriptor, &folder) == 0 && file_is_same(&wanted, &folder);
  close(descriptor);
  return is_inside;
}

// Read access for the group is how root hands a secret to a service: by the file's group, or as systemd does by an
// ACL, whose mask shows in the group's bits.
bool secret_require_private(const char *path, Fault *fault) {
  struct stat file;
  if (stat(path, &file) != 0) return fault_from_errno(fault, "read", path);
  bool is_handed_over = (file.st_uid == 0 && geteuid() != 0) || is_credential(path);
  mode_t forbidden = S_IRWXO | (is_handed_over ? S_IWGRP | S_IXGRP : S_IRWXG);
  if (file.st_mode & forbidden) {
    return fault_set(fault, REASON_ERROR, "%s holds a secret, but others have access to it; run: chmod %s %s", path,
                     is_handed_over ? "640" : "600", path);
  }
  return faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) == 0 || errno != EACCES ||
         fault_set(fault, REASON_ERROR,
                   "cannot read %s: it belongs to another user; a service gets such a file with LoadCredential=", path);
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
