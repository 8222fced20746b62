// Moved to row/packed.h.
#include "row/packed.h"
