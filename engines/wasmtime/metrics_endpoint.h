// Serves /metrics. It has a thread of its own and shares nothing with the guest's server, so it answers however busy
// that is. It never waits for one scraper, and holds only a few: the oldest gives way to a new one.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "wherry/fd.h"

namespace wherry {

using RenderMetrics = std::function<std::string()>;

// The whole response to a request that starts with `head`.
std::string answer_scrape(std::string_view head, const RenderMetrics& render);

// Starts the thread, which runs until the process ends. `listener` must not block.
void serve_metrics(Fd listener, RenderMetrics render);

}  // namespace wherry
