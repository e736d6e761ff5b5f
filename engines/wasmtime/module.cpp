// Runs a core module with WASI preview 1.
#include <wasmtime.hh>

#include "config.h"
#include "errors.h"
#include "guest.h"
#include "program.h"

namespace wherry {
namespace {

constexpr std::string_view kWasi = "wasi_snapshot_preview1";
constexpr std::string_view kInitialize = "_initialize";

// Checked before instantiation, so that no guest code runs for a wrong name.
void require_function(const wasmtime::Module& module, const std::string& name) {
  for (auto item : module.exports()) {
    if (item.name() != name) continue;
    const auto type = wasmtime::ExternType::from_export(item);
    const auto* function = std::get_if<wasmtime::FuncType::Ref>(&type);
    if (function == nullptr) break;
    if (function->params().size() == 0) return;
    throw Error(Code::InvalidArgument, "the exported function \"" + name + "\" takes parameters, so it cannot be run");
  }
  throw Error(Code::NotFound, "the module exports no function \"" + name + "\"");
}

class ModuleProgram final : public Program {
 public:
  ModuleProgram(wasmtime::Engine engine, const Blob& compiled)
      : module_(value_of(wasmtime::Module::deserialize_file(engine, compiled.path()), Code::DataLoss, kLoading)),
        linker_(engine),
        store_(engine) {}

  Outcome run(const RuntimeContext& context) override {
    const std::string& func = context.entrypoint().func;
    require_function(module_, func);
    link_wasi(Guest(context));

    auto instantiated = linker_.instantiate(store_, module_);
    if (!instantiated) {
      const wasmtime::TrapError& failure = instantiated.err_ref();
      if (exit_ || std::holds_alternative<wasmtime::Trap>(failure.data)) return ending(failure);
      throw Error(Code::InvalidArgument, "instantiate the module: " + one_line(failure.message()));
    }
    wasmtime::Instance instance = instantiated.ok();
    if (func != kInitialize) {
      if (auto ended = call(instance, kInitialize)) return *ended;
    }
    return call(instance, func).value_or(Exit{});
  }

 private:
  void link_wasi(const Guest& guest) {
    throw_if(bridge::wherry_link_wasi(linker_.capi(), guest.get()), Code::InvalidArgument, "set up WASI");

    // Wasmtime's own proc_exit turns codes above 125 into traps.
    auto proc_exit = [this](std::int32_t code) -> wasmtime::Result<std::monostate, wasmtime::Trap> {
      exit_ = Exit{code};
      return wasmtime::Trap("exit");
    };
    linker_.allow_shadowing(true);
    value_of(linker_.func_wrap(kWasi, "proc_exit", std::move(proc_exit)), Code::Internal, "link proc_exit");
  }

  // Empty if the function returned, or if there is none.
  std::optional<Outcome> call(wasmtime::Instance instance, std::string_view name) {
    const auto item = instance.get(store_, name);
    const auto* function = item ? std::get_if<wasmtime::Func>(&*item) : nullptr;
    if (function == nullptr) return std::nullopt;
    auto called = function->call(store_, {});
    if (called) return std::nullopt;
    return ending(called.err_ref());
  }

  Outcome ending(const wasmtime::TrapError& failure) const {
    if (exit_) return *exit_;
    return Trap{failure.message()};
  }

  wasmtime::Module module_;
  wasmtime::Linker linker_;
  wasmtime::Store store_;
  std::optional<Exit> exit_;
};

}  // namespace

std::unique_ptr<Program> load_module(const RuntimeContext& context, const Blob& compiled) {
  return std::make_unique<ModuleProgram>(make_runtime_engine(context.options(), {}, nullptr), compiled);
}

}  // namespace wherry
