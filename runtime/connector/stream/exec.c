// weir.exec: a program as a conduit. It leads a process group of its own, so that what it starts can be ended with it.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "connector/catalog.h"
#include "connector/file.h"
#include "connector/stream/conduit.h"
#include "connector/support.h"

// A program whose pipe has closed gets this long to exit before SIGTERM, and as long again before SIGKILL.
#define GRACE SECOND

enum { CANNOT_EXECUTE = 127 };  // the shell's status for it

typedef struct Program {
  Conduit conduit;
  char **command;  // ends in NULL
  pid_t pid;       // 0 if none is running or left to reap
  bool was_told_to_end;
} Program;

// Runs in the child of `vfork`, with all signals blocked. It shares weir's memory, so it only makes system calls.
// Returns only if it fails, with errno set.
static void become_program(const Program *self, int pipe_end, pid_t parent) {
  bool is_output = self->conduit.is_output;
  // Should weir be killed, a sink's program may still want to write out the rows that it holds.
  if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, is_output ? SIGTERM : SIGKILL) != 0 || getppid() != parent) return;
  int target = is_output ? STDIN_FILENO : STDOUT_FILENO;
  if (dup2(pipe_end, target) < 0 || fcntl(target, F_SETFD, 0) != 0) return;
  if (!is_output) {
    close(STDIN_FILENO);  // another source may be reading weir's stdin
    if (open("/dev/null", O_RDONLY) != STDIN_FILENO) return;
  }
  for (int number = 1; number < NSIG; number++) sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
  execvp(self->command[0], self->command);
}

// `fork` would copy the page tables of all the state, and `posix_spawn` cannot ask for a signal at weir's death.
// Returns an errno, or 0.
static int spawn(Program *self, int pipe_end) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  volatile int error = 0;
  pid_t parent = getpid();
  // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
  pid_t pid = vfork();
  if (pid == 0) {
    become_program(self, pipe_end, parent);
    error = errno;
    _exit(CANNOT_EXECUTE);
  }
  // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
  if (pid < 0) error = errno;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (pid > 0 && error) waitpid(pid, NULL, 0);
  self->pid = error ? 0 : pid;
  self->was_told_to_end = false;
  return error;
}

static bool start(Conduit *conduit, Fault *fault) {
  Program *self = (Program *)conduit;
  file_hide_descriptors();
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return fault_from_errno(fault, "start", self->command[0]);
  int own = ends[conduit->is_output], other = ends[!conduit->is_output];
  int error = fcntl(own, F_SETFL, O_NONBLOCK) == 0 ? spawn(self, other) : errno;
  close(other);
  if (!error) {
    conduit->descriptor = own;
    return true;
  }
  close(own);
  errno = error;
  return fault_from_errno(fault, "start", self->command[0]);
}

static bool is_mistake(int error) { return error == ENOENT || error == EACCES || error == ENOEXEC || error == ENOTDIR; }

// Leaves the child unreaped, so that its pid cannot be reused while its group is still signalled. A host program may
// have reaped it, or may ignore SIGCHLD; it has then ended too.
static bool has_exited(Conduit *conduit) {
  siginfo_t child = {0};
  return waitid(P_PID, (id_t)((Program *)conduit)->pid, &child, WEXITED | WNOHANG | WNOWAIT) != 0 || child.si_pid;
}

// Kills what is left of its group. Returns its status as `waitpid` gives it.
static int reap(Program *self) {
  int status = 0;
  kill(-self->pid, SIGKILL);
  waitpid(self->pid, &status, WNOHANG);
  self->pid = 0;
  return status;
}

// Sends the signal that is due when the program has been asked to end for that long.
static void press(Program *self, int64_t waited) {
  if (waited >= 2 * GRACE) kill(-self->pid, SIGKILL);
  if (waited < GRACE || self->was_told_to_end) return;
  kill(-self->pid, SIGTERM);
  self->was_told_to_end = true;
}

static Ending end(Conduit *conduit, Fault *why) {
  Program *self = (Program *)conduit;
  if (!has_exited(conduit)) {
    press(self, clock_steady() - conduit->changed_at);
    return ENDING_NOT_YET;
  }
  int status = reap(self);
  if (self->was_told_to_end) {
    fault_set(why, REASON_ERROR, "%s closed its pipe without exiting, and was ended", self->command[0]);
  } else if (WIFSIGNALED(status)) {
    fault_set(why, REASON_ERROR, "%s was killed by signal %d", self->command[0], WTERMSIG(status));
  } else {
    fault_set(why, REASON_ERROR, "%s exited with status %d", self->command[0], WEXITSTATUS(status));
  }
  return status == 0 ? ENDING_CLEAN : ENDING_ABRUPT;
}

// Even SIGKILL waits for a process that is stuck in the kernel, so this gives up on one in the end.
static void stop(Conduit *conduit, int64_t patience) {
  Program *self = (Program *)conduit;
  if (!self->pid) return;
  int64_t term_at = clock_steady() + patience;
  while (!has_exited(conduit) && nap_before(term_at + 2 * GRACE)) press(self, clock_steady() - term_at + GRACE);
  reap(self);
}

static const ConduitKind PROGRAM = {.connect = start,
                                    .is_mistake = is_mistake,
                                    .is_gone = has_exited,  // a process that it started may still hold the pipe
                                    .end = end,
                                    .close = stop,
                                    .unread_request = FIONREAD,
                                    .longest_delay = 10 * SECOND,
                                    .next_step = "it is started again"};

static Conduit *create(const ConnectorSetup *setup, bool is_output) {
  Program *self = conduit_create(setup, sizeof *self, &PROGRAM, is_output);
  const Plan *words = plan_get(self->conduit.setup.plan, "command");
  self->command = ARENA_ARRAY(setup->arena, char *, words->count + 1);
  for (size_t i = 0; i < words->count; i++) self->command[i] = (char *)words->items[i].text.data;
  return &self->conduit;
}

Inlet *exec_inlet_create(const ConnectorSetup *setup) { return conduit_inlet_create(setup, create(setup, false)); }

Outlet *exec_outlet_create(const ConnectorSetup *setup) {
  return conduit_outlet_create(setup, create(setup, true), false);
}
