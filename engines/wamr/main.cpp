// containerd-shim-wamr-v1: core modules on WAMR's interpreter. A process runs one and then ends, so nothing is freed.
#include <wasm_export.h>
#include <wherry/linking.h>
#include <wherry/module.h>
#include <wherry/shim_main.h>
#include <wherry/wat.h>

#include <array>
#include <deque>

#include "../shipped_options.h"

namespace wherry::wamr {
namespace {

using Message = std::array<char, 256>;

std::string version() {
  std::uint32_t major = 0;
  std::uint32_t minor = 0;
  std::uint32_t patch = 0;
  wasm_runtime_get_version(&major, &minor, &patch);
  return std::to_string(major) + "." + std::to_string(minor) + "." + std::to_string(patch);
}

// In WAMR's notation, such as "(iIi)i".
std::string signature_of(const WasiFunction& function) {
  std::string signature = "(";
  for (const ValueType type : function.parameters()) signature += type == ValueType::I64 ? 'I' : 'i';
  return signature + (function.returns_i32() ? ")i" : ")");
}

void call_wasi(wasm_exec_env_t caller, std::uint64_t* values) {
  GuestMemory bytes;
  if (wasm_memory_inst_t memory = wasm_runtime_get_default_memory(wasm_runtime_get_module_inst(caller))) {
    bytes = {static_cast<std::uint8_t*>(wasm_memory_get_base_address(memory)),
             wasm_memory_get_cur_page_count(memory) * wasm_memory_get_bytes_per_page(memory)};
  }
  values[0] = static_cast<const WasiFunction*>(wasm_runtime_get_function_attachment(caller))->call(bytes, values);
}

// WAMR starts with its own name, and has other words than the specification for one trap.
Trap trap_of(std::string_view message) {
  constexpr std::string_view kLabel = "Exception: ";
  message.remove_prefix(message.find(kLabel) + kLabel.size());
  return {"wasm trap: " + std::string(message.ends_with("stack overflow") ? "call stack exhausted" : message)};
}

class Wamr final : public Engine, public Linking, private CoreModule {
 public:
  EngineInfo info() const override {
    return {.name = "wamr",
            .version = version(),
            .enforces = Wasi::kEnforces,
            .imports = Wasi::imports(),
            .ignored_options = shipped_options()};
  }

  void check_names(const RuntimeContext& context, Occasion occasion) const override {
    check_wasi_module(context, occasion);
  }

  void load(const RuntimeContext& context) override {
    if (!context.options().disabled_proposals.empty()) {
      throw Error(Code::FailedPrecondition,
                  "disabled_proposals is set, and WAMR's proposals are fixed when it is built");
    }
    if (!wasm_runtime_init()) throw Error(Code::Internal, "start WAMR");
    wasm_runtime_set_log_level(WASM_LOG_LEVEL_FATAL);  // It logs to stdout, which is the guest's.
    stack_size_ = context.options().stack_size.bytes;

    // Given anything but a plain module, WAMR might run it as precompiled code.
    const std::string name = context.entrypoint().source_name();
    wasm_ = plain_module(context.entrypoint().wasm().bytes(), name);
    check_wasi_imports(wasm_, name);
    LoadArgs settings{};
    settings.name = const_cast<char*>("");
    settings.no_resolve = true;
    Message cause{};
    module_ = wasm_runtime_load_ex(wasm_.data(), wasm_.size(), &settings, cause.data(), cause.size());
    if (module_ == nullptr) throw Error(Code::InvalidArgument, "load " + name + ": " + cause.data());
  }

  void link(const RuntimeContext& context, Occasion /*occasion*/) override { calls_for(context.entrypoint().func); }

  Outcome run(const RuntimeContext& context) override { return run_module(*this, context); }

 private:
  struct Binding {
    std::string signature;
    NativeSymbol symbol{};
  };

  std::optional<std::size_t> parameter_count(const std::string& function) const override {
    for (std::int32_t i = 0; i < wasm_runtime_get_export_count(module_); ++i) {
      wasm_export_t item{};
      wasm_runtime_get_export_type(module_, i, &item);
      if (item.kind == WASM_IMPORT_EXPORT_KIND_FUNC && item.name == function) {
        return wasm_func_type_get_param_count(item.u.func_type);
      }
    }
    return std::nullopt;
  }

  std::optional<Trap> instantiate(Wasi& wasi) override {
    for (std::int32_t i = 0; i < wasm_runtime_get_import_count(module_); ++i) {
      wasm_import_t import{};
      wasm_runtime_get_import_type(module_, i, &import);
      define(wasi, import);
    }
    if (!wasm_runtime_resolve_symbols(module_))
      throw Error(Code::InvalidArgument, "an import of WASI has the wrong type");

    Message cause{};
    instance_ = wasm_runtime_instantiate(module_, stack_size_, 0, cause.data(), cause.size());
    if (instance_ != nullptr) return std::nullopt;
    if (std::string_view(cause.data()).find("Exception: ") != std::string_view::npos) return trap_of(cause.data());
    throw Error(Code::InvalidArgument, cause.data());
  }

  std::optional<Trap> call(const std::string& name) override {
    wasm_function_inst_t function = wasm_runtime_lookup_function(instance_, name.c_str());
    std::vector<wasm_val_t> results(wasm_func_get_result_count(function, instance_));
    wasm_exec_env_t thread = wasm_runtime_get_exec_env_singleton(instance_);
    if (thread == nullptr) throw Error(Code::ResourceExhausted, "reserve the guest's stack");
    if (wasm_runtime_call_wasm_a(thread, function, results.size(), results.data(), 0, nullptr)) return std::nullopt;
    return trap_of(wasm_runtime_get_exception(instance_));
  }

  void define(Wasi& wasi, const wasm_import_t& import) {
    if (import.kind != WASM_IMPORT_EXPORT_KIND_FUNC) {
      throw Error(Code::NotFound, std::string("unknown import \"") + import.module_name + "::" + import.name + "\"");
    }
    const WasiFunction& function =
        wasi.bind(import.module_name, import.name, wasm_func_type_get_param_count(import.u.func_type));
    Binding& binding = bindings_.emplace_back(Binding{signature_of(function)});
    binding.symbol = {import.name, reinterpret_cast<void*>(call_wasi), binding.signature.c_str(),
                      const_cast<WasiFunction*>(&function)};
    wasm_runtime_register_natives_raw(import.module_name, &binding.symbol, 1);
  }

  std::vector<std::uint8_t> wasm_;  // The module refers to it.
  std::uint32_t stack_size_ = 0;
  wasm_module_t module_ = nullptr;
  wasm_module_inst_t instance_ = nullptr;
  std::deque<Binding> bindings_;
};

}  // namespace
}  // namespace wherry::wamr

int main(int argc, char** argv) {
  wherry::wamr::Wamr engine;
  return wherry::shim_main(engine, argc, argv);
}
