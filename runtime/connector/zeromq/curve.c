#include "connector/zeromq/curve.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "connector/file.h"
#include "connector/secret.h"
#include "connector/zeromq/library.h"

static bool read_keys(const Plan *source, KeyPair *keys, Fault *fault) {
  Secret file;
  if (!secret_read(&file, source, fault)) return false;
  const char *line = strstr(file.text, "secret-key");
  bool is_found = line && sscanf(line, "secret-key = %*1[\"']%40[^\"'\n]", keys->secret) == 1 &&
                  strlen(keys->secret) == KEY_TEXT_BYTES && zmq.curve_public(keys->public, keys->secret) == 0;
  secret_forget(&file);
  return is_found || fault_set(fault, REASON_ERROR, "%s holds no secret key; `weir keygen` writes a .key_secret file",
                               plan_text(source, "file"));
}

static bool make_keys(KeyPair *keys, Fault *fault) {
  return zmq.curve_keypair(keys->public, keys->secret) == 0 || fault_from_errno(fault, "make", "CURVE keys");
}

bool curve_own_keys(const Plan *curve, KeyPair *keys, Fault *fault) {
  return plan_has(curve, "secret") ? read_keys(plan_get(curve, "secret"), keys, fault) : make_keys(keys, fault);
}

static bool write_certificate(const char *path, const KeyPair *keys, bool is_secret, Fault *fault) {
  int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, is_secret ? 0600 : 0644);
  if (descriptor < 0) return fault_from_errno(fault, "write", path);
  Secret contents;
  Buffer text = {.data = contents.text, .capacity = sizeof contents.text};
  buffer_print(&text, "# A ZeroMQ CURVE certificate. %s\nmetadata\ncurve\n    public-key = \"%s\"\n",
               is_secret ? "Keep it on this machine." : "Give it to peers.", keys->public);
  if (is_secret) buffer_print(&text, "    secret-key = \"%s\"\n", keys->secret);
  bool is_written = (file_write_all(descriptor, buffer_bytes(&text)) && fsync(descriptor) == 0) ||
                    fault_from_errno(fault, "write", path);
  secret_forget(&contents);
  close(descriptor);
  if (!is_written) unlink(path);
  return is_written;
}

bool curve_write_keys(const char *name, Fault *fault) {
  char public_path[PATH_MAX], secret_path[PATH_MAX];
  snprintf(public_path, sizeof public_path, "%s.key", name);
  if (snprintf(secret_path, sizeof secret_path, "%s.key_secret", name) >= PATH_MAX) {
    return fault_set(fault, REASON_ERROR, "the name for the keys is too long");
  }
  KeyPair keys;
  bool has_secret = zeromq_load(fault) && make_keys(&keys, fault) && write_certificate(secret_path, &keys, true, fault);
  bool has_both = has_secret && write_certificate(public_path, &keys, false, fault);
  explicit_bzero(&keys, sizeof keys);
  if (has_secret && !has_both) unlink(secret_path);
  return has_both;
}
