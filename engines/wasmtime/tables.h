// The tables of functions through which the bridge reaches the classes that decide. Each object must live until the
// process ends.
#pragma once

#include "admission.h"
#include "bridge.h"
#include "change_over.h"
#include "component_files.h"
#include "connection_clock.h"
#include "output_buffer.h"
#include "request_log.h"
#include "wherry/network_policy.h"

namespace wherry {

bridge::FileTable table_of(ComponentFiles& files, bool waits_elsewhere);
bridge::NetworkTable table_of(NetworkPolicy& policy, bool has_spare_thread);
bridge::AdmissionTable table_of(Admission& admission);
bridge::ChangeOverTable table_of(ChangeOver* change_over);  // It may be null.
bridge::ClockTable table_of(ConnectionRules& rules);
bridge::LogTable table_of(RequestLog& log);
bridge::OutputTable table_of(OutputBuffer& buffer);

}  // namespace wherry
