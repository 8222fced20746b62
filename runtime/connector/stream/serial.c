// weir.serial: a serial port as a conduit.
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "connector/catalog.h"
#include "connector/stream/conduit.h"
#include "connector/support.h"

// USB adapters hand over what they have received every 16 ms.
#define ADAPTER_LATENCY (20 * MILLISECOND)

enum { LONGEST_CHARACTER_BITS = 12 };

typedef struct Port {
  Conduit conduit;
  const char *path;
} Port;

// lua/weir/connector/serial.lua allows only these.
static speed_t speed_of(int64_t baud) {
  // clang-format off
#define RATE(baud) {baud, B##baud}
  static const struct { int64_t baud; speed_t speed; } rates[] = {
      RATE(50), RATE(75), RATE(110), RATE(134), RATE(150), RATE(200), RATE(300), RATE(600), RATE(1200), RATE(1800),
      RATE(2400), RATE(4800), RATE(9600), RATE(19200), RATE(38400), RATE(57600), RATE(115200), RATE(230400),
      RATE(460800), RATE(500000), RATE(576000), RATE(921600), RATE(1000000), RATE(1152000), RATE(1500000),
      RATE(2000000), RATE(2500000), RATE(3000000), RATE(3500000), RATE(4000000)};
  // clang-format on
  size_t i = 0;
  while (i + 1 < COUNT_OF(rates) && rates[i].baud != baud) i++;
  return rates[i].speed;
}

// A byte that fails its parity check is read as NUL, which spoils its line visibly. Dropping it could turn one number
// into another.
static bool set_raw(int descriptor, const Plan *plan) {
  static const tcflag_t sizes[] = {[5] = CS5, [6] = CS6, [7] = CS7, [8] = CS8};
  struct termios settings;
  if (tcgetattr(descriptor, &settings) != 0) return false;
  cfmakeraw(&settings);
  settings.c_iflag = IGNBRK | INPCK | (plan_text_is(plan, "flow", "software") ? IXON | IXOFF : 0);
  settings.c_cflag &= ~(tcflag_t)(CSIZE | PARENB | PARODD | CMSPAR | CSTOPB | CRTSCTS);
  settings.c_cflag |= CLOCAL | CREAD | sizes[plan_size(plan, "data_bits")];
  if (!plan_text_is(plan, "parity", "none")) settings.c_cflag |= PARENB;
  if (plan_text_is(plan, "parity", "odd")) settings.c_cflag |= PARODD;
  if (plan_size(plan, "stop_bits") == 2) settings.c_cflag |= CSTOPB;
  if (plan_text_is(plan, "flow", "hardware")) settings.c_cflag |= CRTSCTS;
  return cfsetspeed(&settings, speed_of(plan_int(plan, "baud", 0))) == 0 &&
         tcsetattr(descriptor, TCSANOW, &settings) == 0;
}

static bool has_bytes(int descriptor) { return poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, 0) > 0; }

// A device that was sending while the port was opened is heard within two characters. The rest of that line, such as
// "3.5" of "23.5", must not pass for a reading. Bytes that were waiting were kept from their start, as a
// pseudo-terminal does.
static bool was_opened_within_line(int descriptor, const Plan *plan) {
  if (has_bytes(descriptor)) return false;
  int64_t wait = ADAPTER_LATENCY + SECOND * 2 * LONGEST_CHARACTER_BITS / plan_int(plan, "baud", 1);
  return poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, (int)(wait / MILLISECOND)) > 0;
}

static bool open_port(Conduit *conduit, Fault *fault) {
  Port *self = (Port *)conduit;
  int descriptor = open(self->path, (conduit->is_output ? O_WRONLY : O_RDONLY) | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  if (descriptor < 0) return fault_from_errno(fault, "open", self->path);
  if (!set_raw(descriptor, conduit->setup.plan)) {
    int error = errno;
    close(descriptor);
    errno = error;
    if (error != ENOTTY) return fault_from_errno(fault, "set up", self->path);
    return fault_set(fault, REASON_ERROR, "%s is no serial port; weir.file reads files and named pipes", self->path);
  }
  conduit->descriptor = descriptor;
  conduit->starts_within_line = !conduit->is_output && was_opened_within_line(descriptor, conduit->setup.plan);
  return true;
}

// EACCES is not a mistake: udev sets a port's group a moment after the port appears.
static bool is_mistake(int error) { return error == ENOTTY || error == EISDIR; }

static Ending end(Conduit *conduit, Fault *why) {
  fault_set(why, REASON_ERROR, "%s was unplugged", ((Port *)conduit)->path);
  return ENDING_ABRUPT;
}

static const ConduitKind PORT = {.connect = open_port,
                                 .is_mistake = is_mistake,
                                 .end = end,
                                 .unread_request = TIOCOUTQ,
                                 .longest_delay = 250 * MILLISECOND,  // what a device sends meanwhile is lost
                                 .next_step = "trying again"};

static Conduit *create(const ConnectorSetup *setup, bool is_output) {
  Port *self = conduit_create(setup, sizeof *self, &PORT, is_output);
  self->path = plan_text(self->conduit.setup.plan, "path");
  return &self->conduit;
}

Inlet *serial_inlet_create(const ConnectorSetup *setup) {
  return conduit_line_inlet_create(setup, create(setup, false));
}

Outlet *serial_outlet_create(const ConnectorSetup *setup) {
  return conduit_outlet_create(setup, create(setup, true), true);
}
