#include "cli/progress.h"

#include <signal.h>
#include <stdio.h>

#include "base/bytes.h"
#include "cli/terminal.h"

#define QUIET_START (500 * MILLISECOND)
#define REDRAW_EVERY (100 * MILLISECOND)

enum { WIDEST_BAR = 50, FIGURES_WIDTH = 24 };

// These save and restore the cursor's position.
#define SAVE "\0337"
#define RESTORE "\0338"
// Moves the cursor down and up again, which scrolls only if it is on the last line. That frees the line for the bar.
#define MAKE_ROOM SAVE "\033[r" RESTORE "\033D\033[A"

static const char RELEASE[] = SAVE "\033[r" RESTORE "\033[J";

// Gives the bar's line back to the shell before a signal suspends or ends the process.
static void release_and_yield(int number) {
  (void)!write(STDERR_FILENO, RELEASE, sizeof RELEASE - 1);
  raise(number);
}

static void handle_leaving(void (*handler)(int)) {
  struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESETHAND | SA_RESTART};
  sigaction(SIGTSTP, &action, NULL);
  sigaction(SIGQUIT, &action, NULL);
}

Progress progress_begin(void) { return (Progress){.due_at = terminal_is_capable(STDERR_FILENO) ? 0 : TIME_MAX}; }

static void print_bar(Buffer *line, double part, double seconds_left, int columns) {
  int width = (int)min_i64(columns - FIGURES_WIDTH, WIDEST_BAR), left = (int)seconds_left + 1;
  buffer_print(line, "%3d%% ", (int)(100 * part));
  if (width <= 0) return;
  buffer_print(line, "[");
  for (int i = 0; i < width; i++) buffer_print(line, i < (int)(part * width) ? "#" : "-");
  buffer_print(line, "]");
  if (seconds_left >= 0) buffer_print(line, " %d:%02d left", left / 60, left % 60);
}

// Negative if there is no estimate.
static double seconds_left(const Progress *progress, double part, int64_t now) {
  enum { LONGEST = 999 * 60 };
  double done = part - progress->first_part, work_left = (double)(now - progress->first_at) / SECOND * (1 - part);
  return work_left < done * LONGEST ? work_left / done : -1;
}

// The scrolling region is set every time, because a resize or a suspension undoes it.
static void draw(Progress *progress, double part, int64_t now) {
  struct winsize size = terminal_size(STDERR_FILENO);
  if (size.ws_row < 3) return;
  char room[256];
  Buffer line = {.data = room, .capacity = sizeof room};
  buffer_print(&line, MAKE_ROOM "\033[J" SAVE "\033[1;%dr\033[%d;1H", size.ws_row - 1, size.ws_row);
  print_bar(&line, part, seconds_left(progress, part, now), size.ws_col);
  buffer_print(&line, RESTORE);
  handle_leaving(release_and_yield);
  fwrite(line.data, 1, line.size, stderr);
  progress->is_shown = true;
}

void progress_show(Progress *progress, double part) {
  int64_t now = clock_steady();
  progress->due_at = now + REDRAW_EVERY;
  if (part < 0) {
    progress_end(progress);
  } else if (!progress->first_at) {
    *progress = (Progress){.due_at = now + QUIET_START, .first_at = now, .first_part = part};
  } else if (tcgetpgrp(STDERR_FILENO) == getpgrp()) {
    draw(progress, part, now);
  }
}

void progress_end(Progress *progress) {
  if (!progress->is_shown) return;
  handle_leaving(SIG_DFL);
  if (tcgetpgrp(STDERR_FILENO) == getpgrp()) fputs(RELEASE, stderr);
  progress->is_shown = false;
}
