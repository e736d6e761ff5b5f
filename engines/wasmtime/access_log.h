// The line that `http_access_log` writes for a request.
#pragma once

#include <string>
#include <string_view>

#include "http_record.h"

namespace wherry {

// A JSON object in printable ASCII, whatever the client sent: any other byte is written as \u00XX. `trace_id` is raw
// bytes, or empty.
std::string access_log_line(const HttpRecord& record, std::string_view trace_id);

}  // namespace wherry
