#include "module.h"

#include <algorithm>
#include <array>

namespace wherry::wasmer {
namespace {

wasm_module_t* deserialize(wasm_store_t* store, Bytes compiled) {
  const wasm_byte_vec_t code = lend(compiled);
  return check(wasm_module_deserialize(store, &code), Code::DataLoss, "load the compiled code");
}

wasm_valtype_vec_t list_of(std::span<const ValueType> types) {
  wasm_valtype_vec_t list{};
  wasm_valtype_vec_new_uninitialized(&list, types.size());
  std::ranges::transform(types, list.data,
                         [](ValueType type) { return wasm_valtype_new(type == ValueType::I64 ? WASM_I64 : WASM_I32); });
  return list;
}

std::size_t parameter_count_of(const wasm_externtype_t* function) {
  return wasm_functype_params(wasm_externtype_as_functype_const(function))->size;
}

std::optional<Trap> trap_of(const wasm_trap_t* trap) {
  if (trap == nullptr) return std::nullopt;
  wasm_message_t message;
  wasm_trap_message(trap, &message);
  return Trap{std::string("wasm trap: ") + message.data};
}

}  // namespace

Module::Module(const Options& options, Bytes compiled)
    : store_(make_store(options)), module_(deserialize(store_, compiled)) {
  wherry_wasmer_set_stack_size(options.stack_size.bytes);
  wasm_module_exports(module_, &export_types_);
}

std::optional<std::size_t> Module::parameter_count(const std::string& function) const {
  const std::optional<std::size_t> index = find_export(function, WASM_EXTERN_FUNC);
  if (!index) return std::nullopt;
  return parameter_count_of(wasm_exporttype_type(export_types_.data[*index]));
}

std::optional<Trap> Module::instantiate(Wasi& wasi) {
  wasm_importtype_vec_t import_types{};
  wasm_module_imports(module_, &import_types);
  std::vector<wasm_extern_t*> functions;
  for (const wasm_importtype_t* import : items(import_types)) functions.push_back(define(wasi, import));

  const wasm_extern_vec_t imports{functions.size(), functions.data()};
  wasm_trap_t* trap = nullptr;
  const wasm_instance_t* instance = wasm_instance_new(store_, module_, &imports, &trap);
  if (trap != nullptr) return trap_of(trap);
  wasm_instance_exports(check(instance, Code::InvalidArgument, "instantiate the module"), &exports_);
  if (const auto index = find_export("memory", WASM_EXTERN_MEMORY))
    memory_ = wasm_extern_as_memory(exports_.data[*index]);
  return std::nullopt;
}

std::optional<Trap> Module::call(const std::string& function) {
  const wasm_val_vec_t arguments{};
  wasm_val_vec_t results{};
  wasm_extern_t* callee = exports_.data[find_export(function, WASM_EXTERN_FUNC).value()];
  return trap_of(wasm_func_call(wasm_extern_as_func(callee), &arguments, &results));
}

wasm_trap_t* Module::call_wasi(void* binding, const wasm_val_vec_t* values, wasm_val_vec_t* results) {
  const auto& [function, module] = *static_cast<const Binding*>(binding);
  std::array<std::uint64_t, WasiFunction::kMostParameters> arguments{};
  std::ranges::transform(items(*values), arguments.begin(),
                         [](const wasm_val_t& value) { return value.kind == WASM_I64 ? value.of.i64 : value.of.i32; });
  GuestMemory memory;
  if (module.memory_ != nullptr) {
    memory = {reinterpret_cast<std::uint8_t*>(wasm_memory_data(module.memory_)), wasm_memory_data_size(module.memory_)};
  }
  const auto error = static_cast<std::int32_t>(function.call(memory, arguments.data()));
  results->data[0] = WASM_I32_VAL(error);
  return nullptr;
}

wasm_extern_t* Module::define(Wasi& wasi, const wasm_importtype_t* import) {
  const std::string from = text_of(wasm_importtype_module(import));
  const std::string name = text_of(wasm_importtype_name(import));
  const wasm_externtype_t* wanted = wasm_importtype_type(import);
  if (wasm_externtype_kind(wanted) != WASM_EXTERN_FUNC) {
    throw Error(Code::NotFound, "unknown import \"" + from + "::" + name + "\"");
  }
  const WasiFunction& function = wasi.bind(from, name, parameter_count_of(wanted));
  wasm_valtype_vec_t parameters = list_of(function.parameters());
  wasm_valtype_vec_t results = list_of(std::vector(function.returns_i32() ? 1 : 0, ValueType::I32));
  Binding& binding = bindings_.emplace_back(Binding{function, *this});
  return wasm_func_as_extern(
      wasm_func_new_with_env(store_, wasm_functype_new(&parameters, &results), call_wasi, &binding, nullptr));
}

std::optional<std::size_t> Module::find_export(std::string_view name, wasm_externkind_t kind) const {
  for (std::size_t i = 0; i < export_types_.size; ++i) {
    const wasm_exporttype_t* item = export_types_.data[i];
    const bool is_named = text_of(wasm_exporttype_name(item)) == name;
    if (is_named && wasm_externtype_kind(wasm_exporttype_type(item)) == kind) return i;
  }
  return std::nullopt;
}

}  // namespace wherry::wasmer
