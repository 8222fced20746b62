// Connectors that the build has left out. A script that names one can be checked, and run with --in and --out.
#include "connector/catalog.h"

typedef struct Absent {
  union {
    Inlet inlet;
    Outlet outlet;
  };
  const char *kind;
} Absent;

static bool refuse(const Absent *self, Fault *fault) {
  return fault_set(fault, REASON_ERROR, "this weir was built without weir.%s", self->kind);
}

static bool open_inlet(Inlet *inlet, Fault *fault) { return refuse((Absent *)inlet, fault); }
static bool open_outlet(Outlet *outlet, bool is_resuming, Fault *fault) { return refuse((Absent *)outlet, fault); }
static Receipt receive(Inlet *inlet, size_t lane, Message *message, Fault *fault) { return RECEIPT_END; }
static void close_inlet(Inlet *inlet) {}
static void close_outlet(Outlet *outlet) {}

static Absent *create(const ConnectorSetup *setup) {
  Absent *self = ARENA_NEW(setup->arena, Absent);
  self->kind = arena_text(setup->arena, plan_get(setup->plan, "kind")->text);
  return self;
}

Inlet *absent_inlet_create(const ConnectorSetup *setup) {
  Absent *self = create(setup);
  self->inlet = (Inlet){.open = open_inlet, .receive = receive, .close = close_inlet};
  return &self->inlet;
}

Outlet *absent_outlet_create(const ConnectorSetup *setup) {
  Absent *self = create(setup);
  self->outlet = (Outlet){.open = open_outlet, .close = close_outlet};
  return &self->outlet;
}
