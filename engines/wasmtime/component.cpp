// Runs a component with WASI 0.2 and 0.3: as a command, as one function, or as an HTTP handler.
#include <wasmtime/component/component.hh>

#include "blob_folder.h"
#include "capacity.h"
#include "config.h"
#include "entry.h"
#include "errors.h"
#include "http_client.h"
#include "interfaces.h"
#include "lend.h"
#include "link_check.h"
#include "program.h"
#include "server.h"
#include "stack.h"
#include "stores/stores.h"
#include "tables.h"
#include "wherry/guest_log.h"
#include "wherry/system.h"

namespace wherry {
namespace {

using bridge::lend;
using bridge::lend_text;
using wasmtime::component::Component;

// A body buffers about 1 MiB, in enough pieces that a guest's 4 KiB writes do not each cost a system call.
constexpr bridge::BodyBuffers kBodyBuffers{.p2_chunks = 16, .p2_chunk_size = 64 << 10, .p3_chunk_size = 256 << 10};

std::vector<ExportedFunction> functions_of(const Component& component) {
  std::vector<ExportedFunction> functions;
  const auto add = [](void* list, bridge::Function each) noexcept {
    static_cast<std::vector<ExportedFunction>*>(list)->push_back(
        {std::string(each.interface), std::string(each.name), each.parameters});
  };
  bridge::wherry_list_functions(component.capi(), {&functions, add});
  return functions;
}

std::vector<std::string> imports_of(const Component& component) {
  std::vector<std::string> names;
  const auto add = [](void* list, bridge::Text name) noexcept {
    static_cast<std::vector<std::string>*>(list)->emplace_back(name);
  };
  bridge::wherry_list_imports(component.capi(), {&names, add});
  return names;
}

Stores::Wanted stores_wanted_by(const std::vector<std::string>& imports) {
  using enum bridge::Interface;
  return {.config = is_imported(Config, imports),
          .keyvalue = is_imported(KeyValueDraft, imports) || is_imported(KeyValueDraft2, imports)};
}

void start_log(std::uint8_t level, bridge::Text context, bridge::Sink<bridge::LogStart> receive) noexcept {
  const GuestLogStart start = start_guest_log(level, context);
  receive({start.to_stdout, lend_text(start.prefix)});
}

std::vector<bridge::Variable> variables_of(const RuntimeContext& context) {
  std::vector<bridge::Variable> variables;
  for (const std::string_view entry : context.envs()) {
    const std::string_view name = entry.substr(0, entry.find('='));
    variables.push_back({lend_text(name), lend_text(entry.substr(std::min(name.size() + 1, entry.size())))});
  }
  return variables;
}

Component map_component(const RuntimeContext& context, const Blob& compiled, const Shape& shape,
                        const bridge::Pool* pool) {
  wasmtime::Engine engine = make_runtime_engine(context, shape, pool);
  return value_of(Component::deserialize_file(engine, compiled.path()), Code::DataLoss, kLoading);
}

bridge::EntrySpec spec_of(const Entry& entry) {
  return {entry.kind, lend_text(entry.function.interface), lend_text(entry.function.name)};
}

class LoadedComponent final : public LoadedGuest {
 public:
  LoadedComponent(const RuntimeContext& context, const Blob& compiled, const Shape& shape, bool scans_pagemap)
      : shape_(shape), network_(context.options()) {
    if (shape.outline.handler && context.entrypoint().func == kDefaultFunc) {
      capacity_ = plan_capacity(context.options(), context.limits(), shape, this_machine(scans_pagemap));
      if (context.later_code()) blob_folder_ = std::make_shared<BlobFolder>();
      try {
        component_ = map_component(context, compiled, shape, &capacity_->pool);
        return;
      } catch (const Error& error) {
        why_no_pool_ = error.what();
      }
    }
    component_ = map_component(context, compiled, shape, nullptr);
  }

  void link(const RuntimeContext& context, Occasion occasion) override {
    const std::vector<ExportedFunction> functions = functions_of(component_);
    try {
      entry_ = choose_entry(functions, context.entrypoint().func);
    } catch (const Error&) {
      if (occasion == Occasion::Warming) return;  // A pod may name a function.
      throw;
    }
    linked_ = link_to(context, entry_);
    component_ = Component(nullptr);  // The bridge alone holds it now, and so can let it go.
  }

  Outcome run(const RuntimeContext& context) override {
    stores_->open(context);
    if (entry_.kind != bridge::EntryKind::Function) return serve(context, entry_, linked_);

    std::int32_t code = 0;
    if (wasmtime_error_t* trap = bridge::wherry_run(linked_, &code)) return Trap{wasmtime::Error(trap).message()};
    return Exit{code};
  }

 private:
  const bridge::LinkedComponent* link_to(const RuntimeContext& context, const Entry& entry) {
    const std::vector<bridge::Text> args = bridge::lend_each(context.args());
    const std::vector<bridge::Variable> variables = variables_of(context);
    const std::vector<bridge::Preopen> preopens = files_.emplace(context).preopens();
    imports_ = imports_of(component_);
    // A tight pids limit leaves no thread to spare for files.
    const bool waits_elsewhere = capacity_ && capacity_->server.blocking_threads > 1;
    const bridge::GuestSpec guest{
        .args = lend(args),
        .variables = lend(variables),
        // Guests start at the root unless they are told otherwise, as with `PWD`.
        .cwd = context.cwd() == "/" ? bridge::Text{} : lend_text(context.cwd()),
        .preopens = lend(preopens),
        .files = table_of(*files_, waits_elsewhere),
        .network = table_of(network_, has_spare_thread(context)),
        .client = client_.emplace(context, network_).table(),
        .bodies = kBodyBuffers,
        .stores = stores_.emplace(context, stores_wanted_by(imports_)).spec(waits_elsewhere),
        .start_log = start_log,
        .exit = [](std::uint8_t code) noexcept { end_guest(Exit{code}); },
    };
    const bridge::EntrySpec spec = spec_of(entry);
    const bridge::LinkedComponent* linked = nullptr;
    if (auto* error = bridge::wherry_link(component_.capi(), lend(interfaces(context)), &spec, &guest, &linked)) {
      refuse_link(context.entrypoint().source_name(), one_line(wasmtime::Error(error).message()));
    }
    return linked;
  }

  std::vector<bridge::Interface> interfaces(const RuntimeContext& context) const {
    // Wasmtime's lookups know no policy, and abort if they cannot start a thread.
    const bool needs_own_lookups = network_.restricted() || !has_spare_thread(context);
    return interfaces_for({.concurrent = shape_.outline.concurrent,
                           .restricted = needs_own_lookups,
                           .served = capacity_.has_value(),
                           .imports = imports_});
  }

  // A command has a thread for its guest, and one for its sockets and timers.
  bool has_spare_thread(const RuntimeContext& context) const {
    return capacity_ ? capacity_->has_spare_thread : context.limits().threads.value_or(UINT64_MAX) > 2;
  }

  Exit serve(const RuntimeContext& context, const Entry& entry, const bridge::LinkedComponent* handler) {
    if (!capacity_) throw Error(Code::DataLoss, "serve HTTP: the code was not compiled as a handler");
    if (why_no_pool_) {
      tell_user("warning: serving without an instance pool: " + *why_no_pool_);
      std::uint32_t& instances = capacity_->admission.instances;
      instances = addressable_instances(options_for(shape_.tier, context), shape_, instances);
    }
    serve_http(context, handler, *capacity_, blob_folder_ ? code_replacer(context, entry, handler) : nullptr);
    return {};
  }

  // The other code gets an engine and a pool of its own, since an engine loads only one compiler's code.
  CodeReplacer code_replacer(const RuntimeContext& context, const Entry& entry,
                             const bridge::LinkedComponent* handler) {
    const bridge::Pool* const pool = why_no_pool_ ? nullptr : &capacity_->pool;
    return [this, &context, entry, handler, pool, folder = std::move(blob_folder_)](const Blob& compiled) {
      const Shape shape = shape_of(compiled);
      if (shape.outline != shape_.outline)
        throw Error(Code::DataLoss, kLoading + std::string(": it is another guest's"));
      Component component(nullptr);
      folder->work_in([&] { component = map_component(context, compiled, shape, pool); });
      const bridge::EntrySpec spec = spec_of(entry);
      throw_if(bridge::wherry_replace_code(handler, component.capi(), lend(interfaces(context)), &spec),
               Code::InvalidArgument, "link the component");
    };
  }

  Shape shape_;
  Component component_{nullptr};
  std::vector<std::string> imports_;
  Entry entry_;
  const bridge::LinkedComponent* linked_ = nullptr;
  std::optional<Capacity> capacity_;  // If it is to be served.
  std::optional<std::string> why_no_pool_;
  std::shared_ptr<BlobFolder> blob_folder_;  // If it is to be served, and better code is to come.

  // What the bridge's tables lead to.
  NetworkPolicy network_;
  std::optional<ComponentFiles> files_;
  std::optional<HttpClient> client_;
  std::optional<Stores> stores_;
};

}  // namespace

std::unique_ptr<LoadedGuest> load_component(const RuntimeContext& context, const Blob& compiled, const Shape& shape,
                                            bool scans_pagemap) {
  return std::make_unique<LoadedComponent>(context, compiled, shape, scans_pagemap);
}

}  // namespace wherry
