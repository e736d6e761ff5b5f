// Runs a core module with the library's WASI preview 1.
#include "wherry/module.h"

#include <algorithm>
#include <array>
#include <deque>
#include <wasmtime.hh>

#include "config.h"
#include "errors.h"
#include "program.h"
#include "stack.h"

namespace wherry {
namespace {

wasmtime::Module map_module(wasmtime::Engine& engine, const Blob& compiled) {
  wasmtime_module_t* module = nullptr;
  throw_if(bridge::wherry_load_module(engine.capi(), compiled.fd(), &module), Code::DataLoss, kLoading);
  return wasmtime::Module(module);
}

wasm_functype_t* new_type_of(const WasiFunction& function) {
  wasm_valtype_vec_t parameters{};
  wasm_valtype_vec_new_uninitialized(&parameters, function.parameters().size());
  std::ranges::transform(function.parameters(), parameters.data, [](ValueType type) {
    return type == ValueType::I64 ? wasm_valtype_new_i64() : wasm_valtype_new_i32();
  });
  wasm_valtype_t* const result = function.returns_i32() ? wasm_valtype_new_i32() : nullptr;
  wasm_valtype_vec_t results{};
  wasm_valtype_vec_new(&results, result != nullptr ? 1 : 0, &result);
  return wasm_functype_new(&parameters, &results);
}

// Seeking the export by its name takes as long as a quick system call, so that is done once.
class ExportedMemory {
 public:
  GuestMemory of(wasmtime_caller_t* caller) {
    constexpr std::string_view kName = "memory";
    is_found_ = is_found_ || wasmtime_caller_export_get(caller, kName.data(), kName.size(), &item_);
    if (is_found_ && item_.kind == WASMTIME_EXTERN_MEMORY) {
      wasmtime_context_t* store = wasmtime_caller_context(caller);
      return {wasmtime_memory_data(store, &item_.of.memory), wasmtime_memory_data_size(store, &item_.of.memory)};
    }
    if (!is_found_ || item_.kind != WASMTIME_EXTERN_SHAREDMEMORY) return {};
    return {wasmtime_sharedmemory_data(item_.of.sharedmemory), wasmtime_sharedmemory_data_size(item_.of.sharedmemory)};
  }

 private:
  wasmtime_extern_t item_{};
  bool is_found_ = false;
};

struct Binding {
  const WasiFunction& function;
  ExportedMemory& memory;
};

wasm_trap_t* call_wasi(void* data, wasmtime_caller_t* caller, wasmtime_val_raw_t* values, std::size_t count) {
  const Binding& binding = *static_cast<Binding*>(data);
  std::array<std::uint64_t, WasiFunction::kMostParameters> arguments{};
  std::transform(values, values + count, arguments.begin(), [](const wasmtime_val_raw_t& value) { return value.i64; });
  values[0].i32 = static_cast<std::int32_t>(binding.function.call(binding.memory.of(caller), arguments.data()));
  return nullptr;
}

class LoadedModule final : public LoadedGuest, private CoreModule {
 public:
  LoadedModule(wasmtime::Engine engine, const Blob& compiled, Tier tier)
      : tier_(tier), module_(map_module(engine, compiled)), linker_(engine), store_(engine) {}

  // The compiler has checked the imports.
  void link(const RuntimeContext& context, Occasion occasion) override {
    if (occasion != Occasion::Warming) calls_for(context.entrypoint().func);
  }

  Outcome run(const RuntimeContext& context) override {
    return on_guest_stack(options_for(tier_, context), [&] { return run_module(*this, context); });
  }

 private:
  std::optional<std::size_t> parameter_count(const std::string& name) const override {
    for (auto item : module_.exports()) {
      if (item.name() != name) continue;
      const auto type = wasmtime::ExternType::from_export(item);
      if (const auto* function = std::get_if<wasmtime::FuncType::Ref>(&type)) return function->params().size();
    }
    return std::nullopt;
  }

  std::optional<Trap> instantiate(Wasi& wasi) override {
    linker_.allow_shadowing(true);  // Go imports some functions twice.
    for (auto import : module_.imports()) {
      const auto type = wasmtime::ExternType::from_import(import);
      const auto* function = std::get_if<wasmtime::FuncType::Ref>(&type);
      if (function == nullptr || !Wasi::provides(import.module())) continue;
      define(import.module(), import.name(), wasi.bind(import.module(), import.name(), function->params().size()));
    }
    auto instantiated = linker_.instantiate(store_, module_);
    if (instantiated) {
      instance_ = instantiated.ok();
      return std::nullopt;
    }
    const wasmtime::TrapError& failure = instantiated.err_ref();
    if (std::holds_alternative<wasmtime::Trap>(failure.data)) return Trap{failure.message()};
    throw Error(Code::InvalidArgument, "instantiate the module: " + one_line(failure.message()));
  }

  std::optional<Trap> call(const std::string& name) override {
    auto called = std::get<wasmtime::Func>(instance_->get(store_, name).value()).call(store_, {});
    return called ? std::nullopt : std::optional(Trap{called.err_ref().message()});
  }

  void define(std::string_view from, std::string_view name, const WasiFunction& function) {
    wasm_functype_t* const type = new_type_of(function);
    const std::unique_ptr<wasm_functype_t, decltype(&wasm_functype_delete)> owner(type, wasm_functype_delete);
    Binding& binding = bindings_.emplace_back(Binding{function, memory_});
    throw_if(wasmtime_linker_define_func_unchecked(linker_.capi(), from.data(), from.size(), name.data(), name.size(),
                                                   type, call_wasi, &binding, nullptr),
             Code::Internal, "link WASI");
  }

  Tier tier_;
  wasmtime::Module module_;
  wasmtime::Linker linker_;
  wasmtime::Store store_;
  std::optional<wasmtime::Instance> instance_;
  ExportedMemory memory_;
  std::deque<Binding> bindings_;
};

}  // namespace

std::unique_ptr<LoadedGuest> load_module(const RuntimeContext& context, const Blob& compiled, const Shape& shape) {
  return std::make_unique<LoadedModule>(make_runtime_engine(context, shape, nullptr), compiled, shape.tier);
}

}  // namespace wherry
