#include "service.h"

#include <sys/socket.h>

#include <algorithm>
#include <charconv>
#include <deque>

#include "../wasmtime/component_host.h"
#include "../wasmtime/handlers.h"
#include "databases/databases.h"
#include "files/app_files.h"
#include "files/code.h"
#include "permits.h"
#include "router.h"
#include "stores/storage.h"
#include "wherry/system.h"

namespace wherry::spin {
namespace {

constexpr const char* kAddressVariable = "SPIN_HTTP_LISTEN_ADDR";
constexpr const char* kMemoryVariable = "SPIN_MAX_INSTANCE_MEMORY";

Listener listen(const RuntimeContext& context) {
  return listen_for_clients(context, kAddressVariable, context.env(kAddressVariable).value_or("0.0.0.0:80"), SOMAXCONN);
}

std::optional<std::uint64_t> memory_limit_in(const RuntimeContext& context) {
  const std::optional<std::string> text = context.env(kMemoryVariable);
  if (!text) return std::nullopt;
  std::uint64_t bytes = 0;
  const auto [end, error] = std::from_chars(text->data(), text->data() + text->size(), bytes);
  if (error != std::errc() || end != text->data() + text->size() || bytes == 0) {
    throw Error(Code::InvalidArgument, std::string(kMemoryVariable) + " is not a positive number of bytes");
  }
  return bytes;
}

std::vector<LaterCode::Part> code_of(const RuntimeContext& context, const App& app) {
  std::vector<LaterCode::Part> parts;
  for (const Component& component : app.components) {
    parts.push_back({artifact_of(context, component.source), compiled_code(context, component.source)});
    if (!shape_of(parts.back().code).outline.handler) {
      throw Error(Code::InvalidArgument, "the component \"" + component.id +
                                             "\" has an HTTP trigger, and exports neither wasi:http/incoming-handler "
                                             "nor wasi:http/handler");
    }
  }
  return parts;
}

// Templates are filled in later, so any entry may turn out to name a component.
bool may_chain(const App& app) {
  return std::ranges::any_of(app.components,
                             [](const Component& each) { return !each.allowed_outbound_hosts.empty(); });
}

std::vector<std::string> environment_of(const Component& component) {
  std::vector<std::string> entries;
  for (const auto& [name, value] : component.environment) entries.emplace_back(name).append("=").append(value);
  return entries;
}

}  // namespace

class Service::State {
 public:
  State(const RuntimeContext& context, App app, bool scans_pagemap)
      : app_(std::move(app)),
        router_(app_),
        handlers_(context, code_of(context, app_), scans_pagemap, may_chain(app_)) {
    std::ranges::transform(app_.components, std::back_inserter(ids_), &Component::id);
  }

  void link(const RuntimeContext& context, Occasion occasion, AppFiles& files) {
    ComponentHost& host = host_.emplace(context, &handlers_.capacity());
    Storage& storage = storage_.emplace(context, app_, occasion, host.waits_elsewhere());
    Databases& databases = databases_.emplace(context);
    const std::uint64_t largest_memory = memory_limit_in(context).value_or(storage.max_instance_memory().value_or(0));

    for (const Component& component : app_.components) {
      const MappedComponent mapped = handlers_.take(linked_.size());
      const std::vector<std::string> imports = mapped.imports();
      std::vector<std::string> entries = component.allowed_outbound_hosts;
      for (std::string& entry : entries) entry = storage.expand(entry);
      const OutboundHosts& hosts = hosts_.emplace_back(component.id, entries);
      std::vector<const bridge::Extension*> extensions = storage.extensions_for(component, imports);
      std::ranges::copy(databases.extensions_for(hosts, imports), std::back_inserter(extensions));

      linked_.push_back(host.link(mapped, choose_entry(mapped.functions(), kDefaultFunc),
                                  {.name = component.id,
                                   .args = {},
                                   .environment = environment_of(component),
                                   .cwd = "/",
                                   .files = files.of(component),
                                   .stores = storage.spec_for(component, imports),
                                   .permits = permits_.emplace_back(hosts, ids_).table(),
                                   .extensions = std::move(extensions),
                                   .largest_memory = largest_memory}));
    }
  }

  Exit run(const RuntimeContext& context) {
    if (!host_ || !storage_) throw Error(Code::Internal, "the app has not been linked");
    for (const std::string& warning : router_.warnings()) tell_user("warning: " + warning);
    storage_->open(context);
    handlers_.serve(linked_, {.listen = listen, .client = host_->client(), .router = router_.table()});
    return {};
  }

 private:
  const App app_;
  std::vector<std::string> ids_;
  Router router_;
  Handlers handlers_;
  std::optional<ComponentHost> host_;
  std::optional<Storage> storage_;
  std::optional<Databases> databases_;

  // Each has an item for each component.
  std::deque<OutboundHosts> hosts_;
  std::deque<Permits> permits_;
  std::vector<const bridge::LinkedComponent*> linked_;
};

Service::Service(const RuntimeContext& context, App app, bool scans_pagemap)
    : state_(std::make_unique<State>(context, std::move(app), scans_pagemap)) {}

Service::~Service() = default;

void Service::link(const RuntimeContext& context, Occasion occasion, AppFiles& files) {
  state_->link(context, occasion, files);
}

Outcome Service::run(const RuntimeContext& context) { return state_->run(context); }

}  // namespace wherry::spin
