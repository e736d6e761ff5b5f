// Runs a component with WASI 0.2 and 0.3: as a command, as one function, or as an HTTP handler.
#include "component_host.h"
#include "config.h"
#include "entry.h"
#include "handlers.h"
#include "interfaces.h"
#include "listener.h"
#include "program.h"
#include "stores/stores.h"

namespace wherry {
namespace {

Stores::Wanted stores_wanted_by(const std::vector<std::string>& imports) {
  using enum bridge::Interface;
  return {.config = is_imported(Config, imports),
          .keyvalue = is_imported(KeyValueDraft, imports) || is_imported(KeyValueDraft2, imports)};
}

class LoadedComponent final : public LoadedGuest {
 public:
  LoadedComponent(const RuntimeContext& context, const Blob& compiled, const Shape& shape, bool scans_pagemap) {
    if (shape.outline.handler && context.entrypoint().func == kDefaultFunc) {
      component_ = handlers_.emplace(context, std::vector<LaterCode::Part>{{"", compiled}}, scans_pagemap).take(0);
    } else {
      component_.emplace(make_runtime_engine(context, shape, nullptr), compiled, shape);
    }
  }

  void link(const RuntimeContext& context, Occasion occasion) override {
    try {
      entry_ = choose_entry(component_->functions(), context.entrypoint().func);
    } catch (const Error&) {
      if (occasion == Occasion::Warming) return;  // A pod may name a function.
      throw;
    }
    ComponentHost& host = host_.emplace(context, handlers_ ? &handlers_->capacity() : nullptr);
    linked_ = host.link(
        *component_, entry_,
        {.name = context.entrypoint().source_name(),
         .args = context.args(),
         .environment = context.envs(),
         .cwd = context.cwd(),
         .files = files_.emplace(context),
         .stores = stores_.emplace(context, stores_wanted_by(component_->imports())).spec(host.waits_elsewhere())});
    component_.reset();  // The bridge alone holds it now, and so can let it go.
  }

  Outcome run(const RuntimeContext& context) override {
    stores_->open(context);
    if (entry_.kind != bridge::EntryKind::Function) {
      if (!handlers_) throw Error(Code::DataLoss, "serve HTTP: the code was not compiled as a handler");
      handlers_->serve({linked_}, {.listen = listen_for_http, .client = host_->client()});
      return Exit{};
    }

    std::int32_t code = 0;
    if (wasmtime_error_t* trap = bridge::wherry_run(linked_, &code)) return Trap{wasmtime::Error(trap).message()};
    return Exit{code};
  }

 private:
  std::optional<Handlers> handlers_;  // If it is to be served.
  std::optional<MappedComponent> component_;
  Entry entry_;
  const bridge::LinkedComponent* linked_ = nullptr;

  // What the bridge's tables lead to.
  std::optional<ComponentHost> host_;
  std::optional<ComponentFiles> files_;
  std::optional<Stores> stores_;
};

}  // namespace

std::unique_ptr<LoadedGuest> load_component(const RuntimeContext& context, const Blob& compiled, const Shape& shape,
                                            bool scans_pagemap) {
  return std::make_unique<LoadedComponent>(context, compiled, shape, scans_pagemap);
}

}  // namespace wherry
