#include "guest.h"

#include <sys/statvfs.h>

#include <cstdlib>
#include <optional>

#include "files.h"

namespace wherry::wasmer {
namespace {

constexpr std::string_view kInitialize = "_initialize";

// Wasmer's C API makes every preopen writable, so only the jail's read-only mount can protect one.
void require_protection(const Preopen& preopen) {
  struct statvfs mount{};
  if (!preopen.read_only || ::statvfs(preopen.path.c_str(), &mount) != 0 || (mount.f_flag & ST_RDONLY) != 0) return;
  throw Error(Code::Unimplemented,
              "preopen " + preopen.path + ": Wasmer cannot keep it read-only around a writable one");
}

wasi_env_t* make_wasi(wasm_store_t* store, const RuntimeContext& context) {
  ::setenv("TOKIO_WORKER_THREADS", "1", 1);  // Rather than one for each of the host's CPUs.
  const std::vector<std::string>& args = context.args();
  wasi_config_t* config = check(wasi_config_new(args.empty() ? "" : args[0].c_str()), Code::Internal, "set up WASI");
  for (std::size_t i = 1; i < args.size(); ++i) wasi_config_arg(config, args[i].c_str());
  for (const std::string& entry : context.envs()) {
    const std::size_t equals = entry.find('=');
    wasi_config_env(config, entry.substr(0, equals).c_str(), entry.substr(equals + 1).c_str());
  }
  for (const Preopen& preopen : context.options().preopens) {
    require_protection(preopen);
    check(wasi_config_preopen_dir(config, preopen.path.c_str()), Code::InvalidArgument, "preopen " + preopen.path);
  }
  return check(wasi_env_new(store, config), Code::InvalidArgument, "set up WASI");
}

class Run {
 public:
  Run(wasm_store_t* store, const wasm_module_t* module) : store_(store), module_(module) {
    wasm_module_imports(module, &import_types_);
    wasm_module_exports(module, &export_types_);
  }

  Outcome start(const RuntimeContext& context) {
    const std::string& func = context.entrypoint().func;
    require_entry(func);
    const wasm_extern_vec_t imports = link(context);
    wasm_trap_t* trap = nullptr;
    wasm_instance_t* instance = wasm_instance_new(store_, module_, &imports, &trap);
    if (trap != nullptr) return ending(trap);
    check(instance, Code::InvalidArgument, "instantiate the module");
    if (wasi_ != nullptr) wasi_env_initialize_instance(wasi_, store_, instance);

    wasm_instance_exports(instance, &exports_);
    if (const auto index = find_export("memory", WASM_EXTERN_MEMORY))
      files_.memory = wasm_extern_as_memory(exports_.data[*index]);
    if (func != kInitialize) trap = call(kInitialize);
    if (trap == nullptr) trap = call(func);
    return trap == nullptr ? Exit{} : ending(trap);
  }

 private:
  std::optional<std::size_t> find_export(std::string_view name, wasm_externkind_t kind) const {
    for (std::size_t i = 0; i < export_types_.size; ++i) {
      const wasm_exporttype_t* item = export_types_.data[i];
      if (text_of(wasm_exporttype_name(item)) == name && wasm_externtype_kind(wasm_exporttype_type(item)) == kind)
        return i;
    }
    return std::nullopt;
  }

  // Checked before instantiation, so that no guest code runs for a wrong name.
  void require_entry(const std::string& name) const {
    const std::optional<std::size_t> index = find_export(name, WASM_EXTERN_FUNC);
    if (!index) throw Error(Code::NotFound, "the module exports no function \"" + name + "\"");
    const auto* type = wasm_externtype_as_functype_const(wasm_exporttype_type(export_types_.data[*index]));
    if (wasm_functype_params(type)->size == 0) return;
    throw Error(Code::InvalidArgument, "the exported function \"" + name + "\" takes parameters, so it cannot be run");
  }

  wasm_extern_vec_t link(const RuntimeContext& context) {
    files_.preopens = context.options().preopens.size();
    bool needs_wasi = false;
    for (const wasm_importtype_t* import : items(import_types_)) {
      const std::string from = text_of(wasm_importtype_module(import));
      const std::string name = text_of(wasm_importtype_name(import));
      if (from != "wasi_snapshot_preview1" || wasm_externtype_kind(wasm_importtype_type(import)) != WASM_EXTERN_FUNC) {
        throw Error(Code::NotFound, "unknown import \"" + from + "::" + name + "\"");
      }
      needs_wasi = needs_wasi || name != "proc_exit";
    }
    wasm_extern_vec_t imports{};
    if (needs_wasi) {
      if (!find_export("memory", WASM_EXTERN_MEMORY)) {
        throw Error(Code::InvalidArgument, "the module imports WASI but exports no \"memory\"");
      }
      wasi_ = make_wasi(store_, context);
      check(wasi_get_imports(store_, wasi_, module_, &imports), Code::NotFound, "link WASI");
    } else {
      wasm_extern_vec_new_uninitialized(&imports, import_types_.size);
    }
    for (std::size_t i = 0; i < imports.size; ++i) {
      const std::string name = text_of(wasm_importtype_name(import_types_.data[i]));
      // Wasmer's own proc_exit gives the code only in the text of a trap.
      imports.data[i] = wasm_func_as_extern(
          name == "proc_exit"
              ? wasm_func_new_with_env(store_, wasm_functype_new_1_0(wasm_valtype_new_i32()), proc_exit, this, nullptr)
              : corrected(store_, name, wasm_extern_as_func(imports.data[i]), files_));
    }
    return imports;
  }

  static wasm_trap_t* proc_exit(void* self, const wasm_val_vec_t* arguments, wasm_val_vec_t* /*results*/) {
    Run& run = *static_cast<Run*>(self);
    run.exit_ = Exit{arguments->data[0].of.i32};
    wasm_message_t message;
    wasm_name_new_from_string_nt(&message, "exit");
    return wasm_trap_new(run.store_, &message);
  }

  // Null if the function returned, or if there is none.
  wasm_trap_t* call(std::string_view name) const {
    const std::optional<std::size_t> index = find_export(name, WASM_EXTERN_FUNC);
    if (!index) return nullptr;
    const wasm_val_vec_t arguments{};
    wasm_val_vec_t results{};
    return wasm_func_call(wasm_extern_as_func(exports_.data[*index]), &arguments, &results);
  }

  Outcome ending(const wasm_trap_t* trap) const {
    if (exit_) return *exit_;
    wasm_message_t message;
    wasm_trap_message(trap, &message);
    return Trap{std::string("wasm trap: ") + message.data};
  }

  wasm_store_t* store_;
  const wasm_module_t* module_;
  wasm_importtype_vec_t import_types_{};
  wasm_exporttype_vec_t export_types_{};
  wasm_extern_vec_t exports_{};
  wasi_env_t* wasi_ = nullptr;
  GuestFiles files_;
  std::optional<Exit> exit_;
};

}  // namespace

Outcome run_guest(wasm_store_t* store, const wasm_module_t* module, const RuntimeContext& context) {
  return Run(store, module).start(context);
}

}  // namespace wherry::wasmer
