#include "link.h"

#include <utility>

#include "built_in.h"

namespace wherry::wasmedge {
namespace {

const char* text_of(WasmEdge_ValType type) {
  if (WasmEdge_ValTypeIsI32(type)) return "i32";
  if (WasmEdge_ValTypeIsI64(type)) return "i64";
  if (WasmEdge_ValTypeIsF32(type)) return "f32";
  if (WasmEdge_ValTypeIsF64(type)) return "f64";
  return WasmEdge_ValTypeIsV128(type) ? "v128" : "ref";
}

// As WasmImport::type is written.
std::string text_of(const WasmEdge_FunctionTypeContext* type) {
  const auto list = [type](auto get) {
    std::vector<WasmEdge_ValType> types(get(type, nullptr, 0));
    get(type, types.data(), static_cast<std::uint32_t>(types.size()));
    std::string text;
    for (const WasmEdge_ValType each : types) text.append(text.empty() ? "" : ", ").append(text_of(each));
    return text;
  };
  const std::string results = list(WasmEdge_FunctionTypeGetReturns);
  return '(' + list(WasmEdge_FunctionTypeGetParameters) + (results.empty() ? ")" : ") -> ") + results;
}

std::string type_of(const Module& module, const WasmEdge_ImportTypeContext* import) {
  switch (WasmEdge_ImportTypeGetExternalType(import)) {
    case WasmEdge_ExternalType_Function:
      return text_of(WasmEdge_ImportTypeGetFunctionType(module.get(), import));
    case WasmEdge_ExternalType_Table:
      return "a table";
    case WasmEdge_ExternalType_Memory:
      return "a memory";
    case WasmEdge_ExternalType_Global:
      return "a global";
    default:
      return "a tag";
  }
}

// Empty if the instance has nothing of that name.
std::string type_in(const Instance* instance, WasmEdge_String name) {
  if (const auto* function = WasmEdge_ModuleInstanceFindFunction(instance, name)) {
    return text_of(WasmEdge_FunctionInstanceGetFunctionType(function));
  }
  if (WasmEdge_ModuleInstanceFindTable(instance, name) != nullptr) return "a table";
  if (WasmEdge_ModuleInstanceFindMemory(instance, name) != nullptr) return "a memory";
  if (WasmEdge_ModuleInstanceFindGlobal(instance, name) != nullptr) return "a global";
  return WasmEdge_ModuleInstanceFindTag(instance, name) != nullptr ? "a tag" : "";
}

// WasmEdge tells it, since compiled code and text hide it from the library's reader.
Linkage linkage_of(const Module& module, const std::string& entry) {
  Linkage linkage;
  for (const WasmEdge_ImportTypeContext* import : imports_of(module)) {
    linkage.imports.push_back({std::string(view(WasmEdge_ImportTypeGetModuleName(import))),
                               std::string(view(WasmEdge_ImportTypeGetExternalName(import))), type_of(module, import)});
  }
  for (const std::string& function : {entry, std::string("_initialize")}) {
    if (const auto count = parameter_count(module, function)) linkage.parameter_counts.emplace(function, *count);
  }
  return linkage;
}

}  // namespace

void link_module(const Module& module, Plugins& plugins, const RuntimeContext& context, Occasion occasion) {
  const Linkage linkage = linkage_of(module, context.entrypoint().func);
  Names wanted;
  for (const WasmImport& import : linkage.imports) {
    if (!is_built_in(import.module)) wanted.insert(import.module);
  }
  plugins.instantiate(wanted, context, occasion);

  Names unseen;
  const auto is_offered = [&](const WasmImport& import, LinkFaults& faults) {
    const auto found = plugins.instances().find(import.module);
    if (found == plugins.instances().end()) {
      if (occasion == Occasion::Container || !may_come_from_container(import, context, occasion)) return false;
      unseen.insert(import.module);
      return true;
    }
    const std::string type = type_in(found->second, lend(import.name));
    if (!type.empty()) faults.expect_type(import, type);
    return !type.empty();
  };
  check_imports(linkage, context.entrypoint().source_name(), is_offered, plugins.places_searched());
  check_entry(linkage, context, occasion);
  if (unseen.empty()) return;
  throw Error(Code::Unimplemented, "the container may bring a plugin for " + listed(unseen, "\"") +
                                       ", which is loaded only there; name a copy of it in the option plugin_dirs");
}

}  // namespace wherry::wasmedge
