// Serves handlers over HTTP.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "bridge.h"
#include "capacity.h"
#include "wherry/listener.h"
#include "wherry/runtime_context.h"

namespace wherry {

// What a shim puts before its handlers.
struct Front {
  Listener (*listen)(const RuntimeContext&) = nullptr;
  const bridge::Client* client = nullptr;  // For spans.
  bridge::RouterTable router{};            // There is none before a lone handler.
};

// The calls that change the handlers' code. Any thread may make them.
struct CodeChanges {
  std::set<std::string> awaited;  // The artifacts whose optimised code is still to come.
  std::function<void(const LaterCode::Part&)> adopt;
  std::function<void()> unload;
  bridge::CodeTable table;
};

// Listens, and serves until a signal asks for the end and the requests in flight have finished.
void serve_http(const RuntimeContext& context, const std::vector<const bridge::LinkedComponent*>& handlers,
                const Capacity& capacity, const Front& front, const CodeChanges& code);

}  // namespace wherry
