#include "link_check.h"

#include <algorithm>
#include <set>

#include "composition.h"
#include "entry.h"
#include "interfaces.h"
#include "names.h"

namespace wherry {
namespace {

constexpr auto kNone = std::string_view::npos;

// Matching takes the square of this, which the shim must not spend. The compiler then judges.
constexpr std::size_t kMostNames = 2000;

void add_unprovided(const std::vector<WasmImport>& imports, LinkFaults& faults) {
  const std::vector<ProvidedImport> provided = component_imports();
  for (const WasmImport& import : imports) {
    if (!is_provided(import.module, provided)) faults.add_missing(import);
  }
}

struct Part {
  std::string name;
  Blob blob;
};

// As the compiler gets them: the entry, and then each other component once.
std::vector<Part> parts_of(const Entrypoint& entrypoint) {
  std::vector<Part> parts{{entrypoint.source_name(), entrypoint.wasm()}};
  const auto* image = std::get_if<Oci>(&entrypoint.source);
  if (image == nullptr) return parts;
  std::set<std::string> seen{image->layers[image->entry].descriptor.digest};
  for (std::size_t i = 0; i < image->layers.size(); ++i) {
    const Layer& layer = image->layers[i];
    if (format_of(layer.blob) != Format::Component || !seen.insert(layer.descriptor.digest).second) continue;
    parts.push_back({Entrypoint{{}, {}, {}, Oci{{layer}}}.source_name(), layer.blob});
  }
  return parts;
}

void check_component(const Entrypoint& entrypoint, Occasion occasion) {
  std::vector<ComponentLayer> layers;
  std::vector<std::vector<WasmImport>> needs;
  std::size_t names = 0;
  for (const auto& [name, blob] : parts_of(entrypoint)) {
    std::optional<Linkage> part = read_linkage(blob);
    if (!part || (names += part->interface.imports.size() + part->interface.exports.size()) > kMostNames) return;
    layers.push_back({name, std::move(part->interface)});
    needs.push_back(std::move(part->imports));
  }

  std::set<std::size_t> used{0};
  for (const Wire& wire : match_imports(layers)) {
    used.insert(wire.exporter);
    std::erase_if(needs[wire.importer], [&](const WasmImport& import) { return import.module == wire.wanted; });
  }
  LinkFaults faults(layers.front().name);
  for (const std::size_t layer : used) add_unprovided(needs[layer], faults);
  faults.refuse();

  const auto is_runnable = [](std::string_view name) {
    return is_command(name) || is_handler_02(name) || is_handler_03(name);
  };
  const bool needs_default = entrypoint.func == kDefaultFunc && occasion != Occasion::Warming;
  if (needs_default && std::ranges::none_of(layers.front().interface.exports, is_runnable)) refuse_library();
}

// What stands in backquotes after `label`, or nothing.
std::string quoted_after(const std::string& message, std::string_view label) {
  const std::size_t open = message.find('`', message.find(label));
  return open == kNone ? "" : message.substr(open + 1, message.find('`', open + 1) - open - 1);
}

}  // namespace

void check_guest_names(const RuntimeContext& context, Occasion occasion) {
  if (format_of(context.entrypoint().wasm()) != Format::Component) return check_wasi_module(context, occasion);
  check_component(context.entrypoint(), occasion);
}

void check_binary_imports(Bytes wasm, const std::string& name) {
  if (format_of(wasm) != Format::Component) return check_wasi_imports(wasm, name);
  LinkFaults faults(name);
  if (const auto component = try_read_linkage(wasm)) add_unprovided(component->imports, faults);
  faults.refuse();
}

// Wasmtime says of every fault that nothing was found, and then that something has the wrong type.
void refuse_link(const std::string& name, const std::string& message) {
  const WasmImport import{quoted_after(message, "component imports"), quoted_after(message, "instance export")};
  LinkFaults faults(name);
  if (!import.module.empty() && message.ends_with("implementation is missing")) {
    faults.add_missing(import);
  } else if (!import.module.empty()) {
    const std::string_view label = import.name.empty() ? "in the linker: " : "has the wrong type: ";
    const std::size_t found = message.find(label);
    faults.add_mismatch(import, found == kNone ? message : message.substr(found + label.size()));
  }
  faults.refuse();
  throw Error(Code::InvalidArgument, "link the component: " + message);
}

}  // namespace wherry
