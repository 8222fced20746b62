#include "connector/catalog.h"

typedef struct ConnectorKind {
  const char *name;
  Inlet *(*create_inlet)(const ConnectorSetup *setup);
  Outlet *(*create_outlet)(const ConnectorSetup *setup);
} ConnectorKind;

static const ConnectorKind KINDS[] = {
    {"file", file_inlet_create, file_outlet_create},
    {"follow", follow_inlet_create, NULL},
    {"dated", NULL, dated_outlet_create},
    {"rotating", NULL, rotating_outlet_create},
    {"memory", memory_inlet_create, NULL},
    {"recording", recording_inlet_create, NULL},
    {"exec", exec_inlet_create, exec_outlet_create},
    {"serial", serial_inlet_create, serial_outlet_create},
    {"udp", udp_inlet_create, udp_outlet_create},
    {"kept_rejects", NULL, kept_rejects_outlet_create},
    {"zeromq", zeromq_inlet_create, zeromq_outlet_create},
#ifdef WEIR_HTTP
    {"http", NULL, http_outlet_create},
#endif
#ifdef WEIR_MQTT
    {"mqtt", mqtt_inlet_create, mqtt_outlet_create},
#endif
#ifdef WEIR_KAFKA
    {"kafka", kafka_inlet_create, kafka_outlet_create},
#endif
};

// NULL for a kind that this build has left out.
static const ConnectorKind *kind_of(const Plan *plan) {
  for (const ConnectorKind *kind = KINDS; kind < KINDS + COUNT_OF(KINDS); kind++) {
    if (plan_text_is(plan, "kind", kind->name)) return kind;
  }
  return NULL;
}

Inlet *inlet_create(const ConnectorSetup *setup) {
  const ConnectorKind *kind = kind_of(setup->plan);
  Inlet *inlet = kind ? kind->create_inlet(setup) : absent_inlet_create(setup);
  if (inlet->max_lanes == 0) inlet->lane_count = inlet->max_lanes = 1;
  return inlet;
}

Outlet *outlet_create(const ConnectorSetup *setup) {
  const ConnectorKind *kind = kind_of(setup->plan);
  return kind ? kind->create_outlet(setup) : absent_outlet_create(setup);
}
