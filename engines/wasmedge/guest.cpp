#include "guest.h"

#include <malloc.h>

#include <optional>

#include "built_in.h"
#include "stack.h"
#include "wherry/module.h"

namespace wherry::wasmedge {
namespace {

std::optional<Trap> trap_of(WasmEdge_Result result) {
  return WasmEdge_ResultOK(result) ? std::nullopt : std::optional(Trap{"wasm trap: " + describe(result)});
}

class Guest final : public CoreModule {
 public:
  Guest(Module module, const Config& config, const Plugins& plugins)
      : module_(std::move(module)),
        plugins_(plugins),
        executor_(WasmEdge_ExecutorCreate(config.get(), nullptr)),
        store_(WasmEdge_StoreCreate()) {}

  std::optional<std::size_t> parameter_count(const std::string& function) const override {
    return wasmedge::parameter_count(module_, function);
  }

  std::optional<Trap> instantiate(Wasi& wasi) override {
    for (const Instance* instance : built_ins_for(module_, wasi)) link(instance);
    for (const auto& [name, instance] : plugins_.instances()) {
      if (!is_built_in(name)) link(instance);
    }
    const WasmEdge_Result result = WasmEdge_ExecutorInstantiate(executor_, &instance_, store_, module_.get());
    if (phase_of(result) == Phase::Linking) throw_if(result, Code::InvalidArgument, "instantiate the module");
    // The instance has its own copy of the code and the data.
    module_.reset();
    ::malloc_trim(0);
    return trap_of(result);
  }

  std::optional<Trap> call(const std::string& name) override {
    const WasmEdge_FunctionInstanceContext* function = WasmEdge_ModuleInstanceFindFunction(instance_, lend(name));
    return trap_of(WasmEdge_ExecutorInvoke(executor_, function, nullptr, 0, nullptr, 0));
  }

 private:
  void link(const Instance* instance) {
    throw_if(WasmEdge_ExecutorRegisterImport(executor_, store_, instance), Code::InvalidArgument,
             "link \"" + import_name(instance) + "\"");
  }

  Module module_;
  const Plugins& plugins_;

  // Never deleted, like the instances that they refer to.
  WasmEdge_ExecutorContext* executor_;
  WasmEdge_StoreContext* store_;
  Instance* instance_ = nullptr;
};

}  // namespace

Outcome run_guest(Module module, const Config& config, Plugins& plugins, const RuntimeContext& context) {
  plugins.load_models(context);
  Guest guest(std::move(module), config, plugins);
  trap_on_stack_overflow(context.options());
  return on_guest_stack(context.options(), [&] { return run_module(guest, context); });
}

}  // namespace wherry::wasmedge
