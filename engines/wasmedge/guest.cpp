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
  Guest(Module module, const Config& config, Plugins& plugins, const RuntimeContext& context)
      : module_(std::move(module)),
        plugins_(plugins),
        context_(context),
        executor_(WasmEdge_ExecutorCreate(config.get(), nullptr)),
        store_(WasmEdge_StoreCreate()) {}

  std::optional<std::size_t> parameter_count(const std::string& function) const override {
    std::vector<const WasmEdge_ExportTypeContext*> exports(WasmEdge_ASTModuleListExportsLength(module_.get()));
    WasmEdge_ASTModuleListExports(module_.get(), exports.data(), static_cast<std::uint32_t>(exports.size()));
    for (const WasmEdge_ExportTypeContext* item : exports) {
      if (view(WasmEdge_ExportTypeGetExternalName(item)) != function) continue;
      const WasmEdge_FunctionTypeContext* type = WasmEdge_ExportTypeGetFunctionType(module_.get(), item);
      if (type != nullptr) return WasmEdge_FunctionTypeGetParametersLength(type);
    }
    return std::nullopt;
  }

  std::optional<Trap> instantiate(Wasi& wasi) override {
    for (const Instance* instance : built_ins_for(module_, wasi)) link(instance);
    link_plugins();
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

  void link_plugins() {
    // A function from each module, to name in the error.
    std::map<std::string, std::string> examples;
    Names wanted;
    for (const WasmEdge_ImportTypeContext* import : imports_of(module_)) {
      const std::string from(view(WasmEdge_ImportTypeGetModuleName(import)));
      if (is_built_in(from) || !wanted.insert(from).second) continue;
      examples[from] = from + "::" + std::string(view(WasmEdge_ImportTypeGetExternalName(import)));
    }
    for (const auto& [name, instance] : plugins_.instantiate(wanted, context_)) {
      if (!is_built_in(name)) link(instance);
    }
    Names unknown;
    for (const std::string& from : plugins_.missing()) unknown.insert(examples.at(from));
    if (unknown.empty()) return;
    throw Error(Code::NotFound, "unknown import " + listed(unknown, "\"") +
                                    ": no plugin offers it. Looked in:" + plugins_.places_searched());
  }

  Module module_;
  Plugins& plugins_;
  const RuntimeContext& context_;

  // Never deleted, like the instances that they refer to.
  WasmEdge_ExecutorContext* executor_;
  WasmEdge_StoreContext* store_;
  Instance* instance_ = nullptr;
};

}  // namespace

Outcome run_guest(Module module, const Config& config, Plugins& plugins, const RuntimeContext& context) {
  Guest guest(std::move(module), config, plugins, context);
  trap_on_stack_overflow(context.options());
  return on_guest_stack(context.options(), [&] { return run_module(guest, context); });
}

}  // namespace wherry::wasmedge
