#include "base/console.h"
#include "cli/command.h"
#include "connector/zeromq/curve.h"

static int keygen(const Command *self, int argc, char **argv) {
  const char *name = NULL;
  if (!command_parse(self, argc, argv, &(struct option){0}, command_take_operand, (void *)&name)) return WEIR_MISUSED;
  if (!name || !name[0]) return command_misuse(self, "it takes a name for the keys");
  Fault fault;
  if (!curve_write_keys(name, &fault)) return command_fail(WEIR_FAILED, &fault);
  console_say(&(Console){0}, "wrote %s.key, to hand out, and %s.key_secret, to keep", name, name);
  return WEIR_OK;
}

const Command keygen_command = {
    .name = "keygen",
    .summary = "make a pair of CURVE keys for ZeroMQ",
    .run = keygen,
    .help =
        "usage: weir keygen NAME\n"
        "\n"
        "Writes the public key to NAME.key, and the pair to NAME.key_secret, which only its owner\n"
        "can read. It replaces neither. pyzmq and CZMQ read the same files.\n"
        "\n"
        "examples:\n"
        "  weir keygen gateway && weir keygen laptop\n"
        "  weir peek tcp://gateway:5556 \\\n"
        "    --with 'curve = { server = \"gateway.key\", secret = \"laptop.key_secret\" }'\n",
};
