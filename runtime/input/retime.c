#include "input/retime.h"

const StepKind retime_step = {.name = "retime", .bytes = sizeof(Step)};
