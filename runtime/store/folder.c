#include "store/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

Path path_in(const char *folder, const char *name) {
  Path path;
  if (snprintf(path.text, sizeof path.text, "%s/%s", folder, name) >= PATH_MAX) path.text[0] = '\0';
  return path;
}

// A new folder's name is synced in the folder above it, or a power cut could take all that is in it.
static bool create_folder(const char *path) {
  if (access(path, F_OK) == 0) return true;
  if (mkdir(path, S_IRWXU) != 0) return errno == EEXIST;
  int above = open(path_in(path, "..").text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  bool is_synced = above < 0 || fsync(above) == 0;
  if (above >= 0) close(above);
  if (!is_synced) rmdir(path);
  return is_synced;
}

int folder_open_private(const char *path, Fault *fault) {
  Path partial = path_in(path, "");
  for (char *slash = *partial.text ? strchr(partial.text + 1, '/') : NULL; slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    if (!create_folder(partial.text)) {
      fault_from_errno(fault, "create", partial.text);
      return -1;
    }
    *slash = '/';
  }
  int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) fault_from_errno(fault, "open", path);
  return descriptor;
}

bool file_write_at(int descriptor, Bytes bytes, uint64_t offset) {
  for (size_t done = 0; done < bytes.size;) {
    ssize_t wrote = pwrite(descriptor, bytes.data + done, bytes.size - done, (off_t)(offset + done));
    if (wrote < 0 && errno != EINTR) return false;
    if (wrote > 0) done += (size_t)wrote;
  }
  return true;
}

bool folder_put(const char *folder, const char *name, Bytes contents, Fault *fault) {
  int directory = folder_open_private(folder, fault);
  if (directory < 0) return false;
  char unfinished[NAME_MAX + 1];
  snprintf(unfinished, sizeof unfinished, "%s.new", name);
  int file = openat(directory, unfinished, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
  bool is_written = file >= 0 && file_write_at(file, contents, 0) && fsync(file) == 0 &&
                    renameat(directory, unfinished, directory, name) == 0 && fsync(directory) == 0;
  if (!is_written) fault_from_errno(fault, "write", path_in(folder, name).text);
  if (file >= 0) close(file);
  close(directory);
  return is_written;
}

bool folder_get(const char *folder, const char *name, Buffer *into) {
  int file = open(path_in(folder, name).text, O_RDONLY | O_CLOEXEC);
  ssize_t got = file < 0 ? -1 : read(file, into->data, into->capacity);
  if (file >= 0) close(file);
  bool is_whole = got >= 0 && (size_t)got < into->capacity;
  buffer_truncate(into, is_whole ? (size_t)got : 0);
  return is_whole;
}
