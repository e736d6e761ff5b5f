// WasmEdge's C API with owners for its handles, and its log turned into errors.
//
// Loading and running use only the loader, the validator and the executor. WasmEdge's VM would stand in for missing
// plugins with modules that fail when called.
#pragma once

#include <wasmedge/wasmedge.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wherry/error.h"

namespace wherry::wasmedge {

template <auto Delete>
struct Deleter {
  void operator()(auto* handle) const { Delete(handle); }
};

template <typename Handle, auto Delete>
using Owned = std::unique_ptr<Handle, Deleter<Delete>>;

using Config = Owned<WasmEdge_ConfigureContext, WasmEdge_ConfigureDelete>;
using Module = Owned<WasmEdge_ASTModuleContext, WasmEdge_ASTModuleDelete>;

// Instances are never deleted: they live as long as the guest, and the process ends with it.
using Instance = WasmEdge_ModuleInstanceContext;

inline std::string_view view(WasmEdge_String text) { return {text.Buf, text.Length}; }

inline WasmEdge_String lend(std::string_view text) {
  return WasmEdge_StringWrap(text.data(), static_cast<std::uint32_t>(text.size()));
}

std::vector<const WasmEdge_ImportTypeContext*> imports_of(const Module& module);

// Unset unless the module exports a function of that name.
std::optional<std::size_t> parameter_count(const Module& module, const std::string& function);

std::vector<const char*> c_strings(const std::vector<std::string>& strings);

// WasmEdge logs to stdout, which is the guest's. After this call, which must be the first into WasmEdge, what it says
// of a failure is kept for describe(), and what plugins say goes to stderr.
void divert_log();

// Where a failure arose, which is the second byte of its code.
enum class Phase : std::uint8_t { Other, Loading, Validation, Linking };

inline Phase phase_of(WasmEdge_Result result) { return static_cast<Phase>(WasmEdge_ResultGetCode(result) >> 8U); }

// The failure's name, and the details that were logged with it.
std::string describe(WasmEdge_Result failure);

void throw_if(WasmEdge_Result result, Code code, const std::string& operation);

}  // namespace wherry::wasmedge
