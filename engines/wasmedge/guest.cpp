#include "guest.h"

#include <optional>

#include "network.h"
#include "stack.h"
#include "wasi.h"

namespace wherry::wasmedge {
namespace {

constexpr std::string_view kInitialize = "_initialize";

std::vector<const WasmEdge_ImportTypeContext*> imports_of(const Module& module) {
  std::vector<const WasmEdge_ImportTypeContext*> imports(WasmEdge_ASTModuleListImportsLength(module.get()));
  WasmEdge_ASTModuleListImports(module.get(), imports.data(), static_cast<std::uint32_t>(imports.size()));
  return imports;
}

// Checked before instantiation, so that no guest code runs for a wrong name.
void require_entry(const Module& module, const std::string& name) {
  std::vector<const WasmEdge_ExportTypeContext*> exports(WasmEdge_ASTModuleListExportsLength(module.get()));
  WasmEdge_ASTModuleListExports(module.get(), exports.data(), static_cast<std::uint32_t>(exports.size()));
  for (const WasmEdge_ExportTypeContext* item : exports) {
    if (view(WasmEdge_ExportTypeGetExternalName(item)) != name) continue;
    const WasmEdge_FunctionTypeContext* type = WasmEdge_ExportTypeGetFunctionType(module.get(), item);
    if (type == nullptr) break;
    if (WasmEdge_FunctionTypeGetParametersLength(type) == 0) return;
    throw Error(Code::InvalidArgument, "the exported function \"" + name + "\" takes parameters, so it cannot be run");
  }
  throw Error(Code::NotFound, "the module exports no function \"" + name + "\"");
}

// Names a function from each module that nothing offers.
std::string unknown_imports(const Module& module, Names missing) {
  Names examples;
  for (const WasmEdge_ImportTypeContext* import : imports_of(module)) {
    const std::string from(view(WasmEdge_ImportTypeGetModuleName(import)));
    if (missing.erase(from) != 0) {
      examples.insert(from + "::" + std::string(view(WasmEdge_ImportTypeGetExternalName(import))));
    }
  }
  return listed(examples, "\"");
}

class Run {
 public:
  Run(const RuntimeContext& context, Mode mode)
      : executor_(WasmEdge_ExecutorCreate(make_config(context.options(), mode).get(), nullptr)),
        store_(WasmEdge_StoreCreate()),
        wasi_(make_wasi(context, executor_)) {
    link(wasi_);
    link(make_logging());
  }

  void link(const Instance* instance) {
    throw_if(WasmEdge_ExecutorRegisterImport(executor_, store_, instance), Code::InvalidArgument,
             "link \"" + import_name(instance) + "\"");
  }

  Outcome start(const Module& module, const std::string& func) {
    Instance* instance = nullptr;
    const WasmEdge_Result result = WasmEdge_ExecutorInstantiate(executor_, &instance, store_, module.get());
    // A start function may trap or exit. A code's second byte is the phase, and 3 is linking.
    if (WasmEdge_ResultGetCode(result) >> 8U == 3) throw_if(result, Code::InvalidArgument, "instantiate the module");
    if (auto ended = ending(result)) return *ended;
    if (func != kInitialize) {
      if (auto ended = call(instance, kInitialize)) return *ended;
    }
    return call(instance, func).value_or(Exit{});
  }

 private:
  // Empty if the function returned, or if there is none.
  std::optional<Outcome> call(const Instance* instance, std::string_view name) {
    const WasmEdge_FunctionInstanceContext* function = WasmEdge_ModuleInstanceFindFunction(instance, lend(name));
    if (function == nullptr) return std::nullopt;
    return ending(WasmEdge_ExecutorInvoke(executor_, function, nullptr, 0, nullptr, 0));
  }

  std::optional<Outcome> ending(WasmEdge_Result result) const {
    if (!WasmEdge_ResultOK(result)) return Trap{"wasm trap: " + describe(result)};
    if (WasmEdge_ResultGetCode(result) != WasmEdge_ErrCode_Terminated) return std::nullopt;
    return Exit{static_cast<int>(WasmEdge_ModuleInstanceWASIGetExitCode(wasi_))};
  }

  // Never deleted, like the instances that they refer to.
  WasmEdge_ExecutorContext* executor_;
  WasmEdge_StoreContext* store_;
  Instance* wasi_;
};

}  // namespace

Names plugin_imports(const Module& module) {
  Names names;
  for (const WasmEdge_ImportTypeContext* import : imports_of(module)) {
    const std::string_view from = view(WasmEdge_ImportTypeGetModuleName(import));
    if (!is_built_in(from)) names.emplace(from);
  }
  return names;
}

Outcome run_guest(const Program& program, Plugins& plugins, const RuntimeContext& context) {
  const std::string& func = context.entrypoint().func;
  const Module& module = program.module;
  require_entry(module, func);
  restrict_network(context.options());
  Run run(context, program.mode);
  for (const auto& [name, instance] : plugins.instantiate(context)) {
    if (!is_built_in(name)) run.link(instance);
  }
  if (!plugins.missing().empty()) {
    throw Error(Code::NotFound, "unknown import " + unknown_imports(module, plugins.missing()) +
                                    ": no plugin offers it. Looked in:" + plugins.places_searched());
  }
  return with_stack_limit(program, [&] { return run.start(module, func); });
}

}  // namespace wherry::wasmedge
