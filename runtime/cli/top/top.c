// Fetches the figures and runs the terminal. What is shown is made by lua/weir/tools/top/.
#include <langinfo.h>
#include <locale.h>
#include <stdio.h>

#include "cli/command.h"
#include "cli/terminal.h"
#include "cli/top/scrape.h"
#include "cli/top/screen.h"
#include "metrics/metrics.h"
#include "script/tool.h"

#define SHORTEST_PERIOD (100 * MILLISECOND)  // a busy run publishes its figures twice as often

enum { OPTION_EVERY = 256, PAGE_BYTES = 8 << 20, PLAIN_WIDTH = 132 };

static const struct option OPTIONS[] = {{"every", required_argument, NULL, OPTION_EVERY}, {0}};

typedef struct Top {
  const char *operand;
  int64_t period;
  struct addrinfo *address;
  Buffer room;
  Tool tool;
  Fault fault;
} Top;

static const char *apply(void *context, int option) {
  Top *top = context;
  if (option == OPTION_OPERAND) return command_take_operand((void *)&top->operand, option);
  bool is_period = parse_duration(optarg, &top->period) && top->period >= SHORTEST_PERIOD;
  return is_period ? NULL : "--every takes a duration of 100ms or more";
}

// A run that does not answer is shown as such, and is not an error.
static bool update(Top *top) {
  Bytes page = {0};
  Fault problem;
  bool has_page = scrape(top->address, &top->room, &page, &problem);
  const Plan *news = PLAN_OF(plan_of_bytes("page", page), plan_of_text("problem", has_page ? NULL : problem.detail),
                             plan_of_int("steady", clock_steady()), plan_of_int("wall", clock_wall()));
  return tool_call(&top->tool, "update", news, &top->fault);
}

static bool print(Top *top, const char *method, const Plan *argument) {
  const Plan *text = tool_call(&top->tool, method, argument, &top->fault);
  return text && command_print(text->text, &top->fault);
}

// Fetches twice, as rates need two samples.
static bool print_once(Top *top) {
  if (!update(top) || !tool_call(&top->tool, "require_run", NULL, &top->fault)) return false;
  poll(NULL, 0, watch_timeout(&(Watch){.deadline = time_add(clock_steady(), top->period)}));
  return update(top) && print(top, "plain", PLAN_OF(plan_of_int("width", PLAIN_WIDTH)));
}

static bool draw(Top *top, ScreenEvent event) {
  struct winsize size = terminal_size(STDOUT_FILENO);
  return print(top, "screen",
               PLAN_OF(plan_of_int("width", size.ws_col), plan_of_int("height", size.ws_row),
                       plan_of_int("scroll", (event == SCREEN_DOWN) - (event == SCREEN_UP))));
}

static bool watch(Top *top) {
  Screen screen;
  if (!screen_open(&screen, &top->fault)) return false;
  bool is_sound = true;
  int64_t due_at = 0;
  for (ScreenEvent event = SCREEN_TIMEOUT; event != SCREEN_QUIT; event = screen_wait(&screen, due_at)) {
    if (event == SCREEN_TIMEOUT) due_at = time_add(clock_steady(), top->period);
    is_sound = (event != SCREEN_TIMEOUT || update(top)) && draw(top, event);
    if (!is_sound) break;
  }
  screen_close(&screen);
  return is_sound;
}

static bool show(Top *top, const char *address) {
  const char *no_color = getenv("NO_COLOR");
  setlocale(LC_CTYPE, "");
  const Plan *options = PLAN_OF(plan_of_text("address", address), plan_of_flag("has_color", !no_color || !*no_color),
                                plan_of_flag("has_utf8", strcmp(nl_langinfo(CODESET), "UTF-8") == 0));
  top->room = (Buffer){.data = malloc(PAGE_BYTES), .capacity = PAGE_BYTES};
  if (!top->room.data) return fault_set(&top->fault, REASON_ERROR, "not enough memory");
  if (!tool_open(&top->tool, "top", options, &top->fault)) return false;
  return terminal_is_capable(STDOUT_FILENO) ? watch(top) : print_once(top);
}

static int run(const Command *self, int argc, char **argv) {
  Top top = {.period = SECOND};
  if (!command_parse(self, argc, argv, OPTIONS, apply, &top)) return WEIR_MISUSED;
  if (!top.operand) return command_misuse(self, "it takes the address that the run was given as --metrics");
  const char *host = top.operand + (bytes_start_with(bytes_of(top.operand), bytes_of("http://")) ? 7 : 0);
  char address[NI_MAXHOST];
  snprintf(address, sizeof address, "%.*s", (int)strcspn(host, "/"), host);
  top.address = metrics_resolve(address, &top.fault);
  if (!top.address) return command_misuse(self, "%s", top.fault.detail);
  bool is_shown = show(&top, address);
  tool_close(&top.tool);
  free(top.room.data);
  freeaddrinfo(top.address);
  return is_shown ? WEIR_OK : command_fail(WEIR_FAILED, &top.fault);
}

const Command top_command = {
    .name = "top",
    .summary = "watch a run that has --metrics",
    .run = run,
    .help =
        "usage: weir top ADDR [--every TIME]\n"
        "\n"
        "Shows each step's rates, how full it is and how far behind, and the rejects by reason.\n"
        "q quits; the arrow keys, j and k scroll. If stdout is no terminal, it prints one frame.\n"
        "\n"
        "  --every TIME        how often to look (default 1s)\n"
        "\n"
        "examples:\n"
        "  weir run spikes.lua --metrics 9100 &\n"
        "  weir top 9100\n"
        "  weir top gateway:9100 --every 10s > snapshot.txt\n",
};
