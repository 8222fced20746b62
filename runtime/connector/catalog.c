#include "connector/catalog.h"

#include <assert.h>

typedef struct ConnectorKind {
  const char *name;
  Inlet *(*create_inlet)(const ConnectorSetup *setup);
  Outlet *(*create_outlet)(const ConnectorSetup *setup);
} ConnectorKind;

static const ConnectorKind KINDS[] = {
    {"file", file_inlet_create, file_outlet_create},       {"memory", memory_inlet_create, NULL},
    {"recording", recording_inlet_create, NULL},           {"spool", NULL, spool_outlet_create},
    {"zeromq", zeromq_inlet_create, zeromq_outlet_create},
};

static const ConnectorKind *kind_of(const Plan *plan) {
  const ConnectorKind *kind = KINDS;
  while (!plan_text_is(plan, "kind", kind->name)) {
    kind++;
    assert(kind < KINDS + COUNT_OF(KINDS) && "the Lua side names only these kinds");
  }
  return kind;
}

Inlet *inlet_create(const ConnectorSetup *setup) {
  Inlet *inlet = kind_of(setup->plan)->create_inlet(setup);
  if (inlet->max_lanes == 0) inlet->lane_count = inlet->max_lanes = 1;
  return inlet;
}

Outlet *outlet_create(const ConnectorSetup *setup) { return kind_of(setup->plan)->create_outlet(setup); }
