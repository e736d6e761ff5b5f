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
  using Headers = bridge::Sink<bridge::RoutedHeader>;

  // A component's handler is its place in the app. Throws Code::InvalidArgument for a malformed route.
  explicit Router(const App& app);

  // Of routes that no request can reach.
  const std::vector<std::string>& warnings() const { return warnings_; }

  // A header that route() gives is named by its place in these.
  const std::vector<std::string>& header_names() const { return header_names_; }

  // Safe to use from several threads. An answer's body lives as long as this does.
  bridge::Routing route(const bridge::RoutedRequest& request, Headers headers) const;

  // This must then live until the process ends.
  bridge::RouterTable table();

 private:
  struct Entry {
    Entry(const std::string& text, std::variant<std::uint32_t, StaticResponse> leads_to);

    Route route;
    std::variant<std::uint32_t, StaticResponse> target;
    std::string as_written;
    std::string absolute;
    std::uint32_t first_header = 0;  // Of its response's, or else of its parameters'.
  };

  static void describe(const Entry& entry, const Route::Match& match, const bridge::RoutedRequest& request,
                       Headers headers);
  void name_headers(Entry& entry);
  bridge::Routing answer_well_known(std::string_view name, Headers headers) const;

  std::vector<Entry> entries_;  // The most specific is first.
  const Entry chained_{"/...", 0U};
  std::vector<std::string> header_names_;
  std::vector<bridge::Text> lent_names_;
  std::string info_;
  std::vector<std::string> warnings_;
};

}  // namespace wherry::spin
