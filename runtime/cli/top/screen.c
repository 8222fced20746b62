#include "cli/top/screen.h"

#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "channel/context.h"
#include "connector/support.h"

// The alternate screen, with no cursor and no wrapping; and back.
static const char ENTER[] = "\033[?1049h\033[?25l\033[?7l", LEAVE[] = "\033[?7h\033[?25h\033[?1049l";

static void enter(Screen *screen) {
  screen->has_keys = tcgetattr(STDIN_FILENO, &screen->saved) == 0;
  struct termios raw = screen->saved;
  raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
  raw.c_cc[VMIN] = 1;
  if (screen->has_keys) tcsetattr(STDIN_FILENO, TCSANOW, &raw);
  fputs(ENTER, stdout);
}

static void leave(const Screen *screen) {
  fputs(LEAVE, stdout);
  fflush(stdout);
  if (screen->has_keys) tcsetattr(STDIN_FILENO, TCSAFLUSH, &screen->saved);
}

bool screen_open(Screen *screen, Fault *fault) {
  static const int taken[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH};
  sigset_t signals;
  sigemptyset(&signals);
  for (size_t i = 0; i < COUNT_OF(taken); i++) sigaddset(&signals, taken[i]);
  *screen = (Screen){.signals = signalfd(-1, &signals, SFD_CLOEXEC)};
  if (screen->signals < 0) return fault_from_errno(fault, "watch", "signals");
  sigprocmask(SIG_BLOCK, &signals, NULL);
  enter(screen);
  return true;
}

static ScreenEvent take_signal(Screen *screen) {
  struct signalfd_siginfo signal;
  if (read(screen->signals, &signal, sizeof signal) != sizeof signal) return SCREEN_QUIT;
  if (signal.ssi_signo == SIGTSTP) {
    leave(screen);
    raise(SIGSTOP);
    enter(screen);
  }
  return signal.ssi_signo == SIGTSTP || signal.ssi_signo == SIGWINCH ? SCREEN_REDRAW : SCREEN_QUIT;
}

// An arrow key is an escape sequence that ends in A or B.
static ScreenEvent take_key(void) {
  char key = 0;
  if (read(STDIN_FILENO, &key, 1) != 1 || key == 'q') return SCREEN_QUIT;
  if (key == 'k' || key == 'A') return SCREEN_UP;
  return key == 'j' || key == 'B' ? SCREEN_DOWN : SCREEN_REDRAW;
}

ScreenEvent screen_wait(Screen *screen, int64_t deadline) {
  Watch watch = {.deadline = deadline};
  watch_descriptor(&watch, screen->signals, POLLIN);
  if (screen->has_keys) watch_descriptor(&watch, STDIN_FILENO, POLLIN);
  if (poll(watch.descriptors, watch.count, watch_timeout(&watch)) <= 0) return SCREEN_TIMEOUT;
  return watch.descriptors[0].revents ? take_signal(screen) : take_key();
}

void screen_close(Screen *screen) {
  leave(screen);
  close(screen->signals);
}
