// A `.env` file, as Spin reads one.
#pragma once

#include <string>
#include <string_view>

#include "../../wasmtime/stores/settings.h"

namespace wherry::spin {

// `$NAME` and `${NAME}` are sought in `environment`, and then in the lines above. `name` is for messages. Throws
// Code::InvalidArgument, naming the line.
Environment read_dotenv(std::string_view text, const std::string& name, const Environment& environment);

}  // namespace wherry::spin
