// Gives each request to the component that an app's HTTP triggers name, with Spin's headers, or answers it.
#pragma once

#include <string>
#include <vector>

#include "../wasmtime/bridge.h"
#include "app/app.h"
#include "route.h"

namespace wherry::spin {

class Router {
 public:
  // A component's handler is its place in the app. Throws Code::InvalidArgument for a malformed route.
  explicit Router(const App& app);

  // Of routes that no request can reach.
  const std::vector<std::string>& warnings() const { return warnings_; }

  // Safe to use from several threads. An answer's body lives as long as this does.
  bridge::Routing route(const bridge::RoutedRequest& request, bridge::Sink<bridge::HeaderField> headers) const;

  // This must then live until the process ends.
  bridge::RouterTable table();

 private:
  struct Entry {
    Entry(const std::string& text, std::variant<std::uint32_t, StaticResponse> leads_to);

    Route route;
    std::variant<std::uint32_t, StaticResponse> target;
    std::string as_written;
    std::string absolute;
    std::vector<std::string> parameter_headers;
  };

  static void describe(const Entry& entry, const Route::Match& match, const bridge::RoutedRequest& request,
                       bridge::Sink<bridge::HeaderField> headers);
  bridge::Routing answer_well_known(std::string_view name, bridge::Sink<bridge::HeaderField> headers) const;

  std::vector<Entry> entries_;  // The most specific is first.
  const Entry chained_{"/...", 0U};
  std::string info_;
  std::vector<std::string> warnings_;
};

}  // namespace wherry::spin
