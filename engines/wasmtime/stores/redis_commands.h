// A key-value store in Redis. The bridge has the client; this says what to send.
#pragma once

#include <functional>
#include <string_view>

#include "store.h"

namespace wherry {

// Gives the words of the one command that performs a request, or none if there is nothing to do. So each request is
// atomic, and many can share a connection. The reply's strings are the items, and its integer is the number.
void write_redis_command(const bridge::StoreRequest& request, const std::function<void(std::string_view)>& word);

}  // namespace wherry
