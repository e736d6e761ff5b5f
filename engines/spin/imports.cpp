#include "imports.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "../wasmtime/interfaces.h"
#include "databases/databases.h"
#include "stores/storage.h"
#include "wherry/linking.h"

namespace wherry::spin {
namespace {

constexpr std::size_t kMostListed = 20;
constexpr std::size_t kLongestName = 200;

[[noreturn]] void refuse(const std::string& name, const std::string& cause) {
  throw Error(Code::InvalidArgument, fmt::format("{:?} cannot be linked. {}", name, cause));
}

void refuse_old_interfaces(const WasmInterface& names, const std::string& name) {
  const auto exports = [&](std::string_view start) {
    return std::ranges::any_of(names.exports, [&](const std::string& each) { return each.starts_with(start); });
  };
  if (exports("handle-http-request") || exports("canonical_abi_realloc") || exports("fermyon:spin/inbound-http")) {
    refuse(name,
           "It has the pre-component ABI of Spin 1 and the Go SDK 2 (handle-http-request, inbound-http), which this "
           "runtime lacks; build it with an SDK that exports wasi:http.");
  }
  for (const std::vector<std::string>* list : {&names.exports, &names.imports}) {
    for (const std::string& each : *list) {
      if (each.find("@0.2.0-rc-2023-") == std::string::npos) continue;
      refuse(name, fmt::format("It uses a WASI snapshot of 2023 ({:?}), which this runtime lacks; build it with a "
                               "newer SDK, such as Rust's 3 or later.",
                               each.substr(0, kLongestName)));
    }
  }
}

void check(const std::optional<Linkage>& linkage, const std::string& name) {
  if (!linkage) return;
  refuse_old_interfaces(linkage->interface, name);
  if (!linkage->is_component) return;

  const std::vector<ProvidedImport> provided = provided_imports();
  std::set<std::string> missing;
  for (const WasmImport& import : linkage->imports) {
    if (missing.size() == kMostListed) break;
    if (!is_provided(import.module, provided)) missing.insert(import.module.substr(0, kLongestName));
  }
  if (!missing.empty()) refuse(name, fmt::format("Nothing provides these imports: {:?}.", fmt::join(missing, ", ")));
}

}  // namespace

std::vector<ProvidedImport> provided_imports() {
  std::vector<ProvidedImport> imports = component_imports();
  for (const std::vector<std::string>& names : {Storage::provided(), Databases::provided()}) {
    for (const std::string& name : names) imports.push_back({name});
  }
  return imports;
}

void check_component_names(const Blob& wasm, const std::string& name) { check(read_linkage(wasm), name); }

void check_component_names(Bytes wasm, const std::string& name) { check(try_read_linkage(wasm), name); }

}  // namespace wherry::spin
