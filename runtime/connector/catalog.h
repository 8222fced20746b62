// The constructor of each kind of connector. A new kind is a line here and one in catalog.c.
#ifndef WEIR_CONNECTOR_CATALOG_H
#define WEIR_CONNECTOR_CATALOG_H

#include "connector/connector.h"

Inlet *exec_inlet_create(const ConnectorSetup *setup);
Inlet *file_inlet_create(const ConnectorSetup *setup);
Inlet *follow_inlet_create(const ConnectorSetup *setup);
Inlet *kafka_inlet_create(const ConnectorSetup *setup);
Inlet *memory_inlet_create(const ConnectorSetup *setup);
Inlet *mqtt_inlet_create(const ConnectorSetup *setup);
Inlet *recording_inlet_create(const ConnectorSetup *setup);
Inlet *serial_inlet_create(const ConnectorSetup *setup);
Inlet *udp_inlet_create(const ConnectorSetup *setup);
Inlet *zeromq_inlet_create(const ConnectorSetup *setup);

Outlet *dated_outlet_create(const ConnectorSetup *setup);
Outlet *exec_outlet_create(const ConnectorSetup *setup);
Outlet *file_outlet_create(const ConnectorSetup *setup);
Outlet *http_outlet_create(const ConnectorSetup *setup);
Outlet *kafka_outlet_create(const ConnectorSetup *setup);
Outlet *kept_rejects_outlet_create(const ConnectorSetup *setup);
Outlet *mqtt_outlet_create(const ConnectorSetup *setup);
Outlet *rotating_outlet_create(const ConnectorSetup *setup);
Outlet *serial_outlet_create(const ConnectorSetup *setup);
Outlet *udp_outlet_create(const ConnectorSetup *setup);
Outlet *zeromq_outlet_create(const ConnectorSetup *setup);

// These stand in for a kind that the build has left out, and fail to open.
Inlet *absent_inlet_create(const ConnectorSetup *setup);
Outlet *absent_outlet_create(const ConnectorSetup *setup);

#endif
