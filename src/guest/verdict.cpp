#include "guest/verdict.h"

#include <algorithm>
#include <set>

#include "guest/entry_calls.h"
#include "oci/image.h"
#include "oci/wasm_reader.h"
#include "sys/files.h"

namespace wherry {
namespace {

// A guest past these is left to the engine, which works in a confined process.
constexpr std::size_t kMaxLinkageBytes = std::size_t{4} << 20;
constexpr std::size_t kMaxSections = 50'000;

// The Wasm with only the sections about linking. It reads instead of mapping: a file on a volume can shrink, and a
// mapping would then kill the shim.
std::optional<std::string> linkage_sections(const Blob& wasm) {
  constexpr std::size_t kLongestHeader = 6;
  std::string kept = read_at(wasm.fd(), 0, kWasmHeaderSize);
  const Format format = format_of(as_bytes(kept));
  if (format != Format::Module && format != Format::Component) return std::nullopt;
  for (std::size_t offset = kWasmHeaderSize, count = 0; offset < wasm.size(); ++count) {
    const std::string header = read_at(wasm.fd(), offset, kLongestHeader);
    WasmReader reader(as_bytes(header), 0);
    const bool is_wanted = is_linkage_section(format, reader.byte());
    const std::uint64_t content_size = reader.number();
    const std::uint64_t size = reader.offset() + content_size;
    if (count == kMaxSections || size > wasm.size() - offset) return std::nullopt;
    if (is_wanted && kept.size() + size > kMaxLinkageBytes) return std::nullopt;
    if (is_wanted) kept += read_at(wasm.fd(), offset, size);
    offset += size;
  }
  return kept;
}

std::string without_version(const std::string& name) { return name.substr(0, name.find('@')); }

// Unset if a layer cannot be read.
std::optional<std::set<std::string>> exports_of_other_layers(const Source& source) {
  std::set<std::string> names;
  const auto* image = std::get_if<Oci>(&source);
  for (std::size_t i = 0; image != nullptr && i < image->layers.size(); ++i) {
    if (i == image->entry || !is_wasm_layer(image->layers[i].descriptor.media_type)) continue;
    const auto other = read_linkage(image->layers[i].blob);
    if (!other) return std::nullopt;
    for (const auto& name : other->interface.exports) names.insert(without_version(name));
  }
  return names;
}

// For an engine that has told no more than the names that it provides.
void check_declared_names(const EngineInfo& engine, const Entrypoint& entrypoint) {
  const auto guest = engine.imports.empty() ? std::nullopt : read_linkage(entrypoint.wasm());
  if (!guest) return;
  const auto exported = guest->is_component ? exports_of_other_layers(entrypoint.source) : std::set<std::string>();
  if (!exported) return;
  LinkFaults faults(entrypoint.source_name());
  for (const WasmImport& import : guest->imports) {
    const std::string plain = without_version(import.module);
    const auto provides = [&](const ProvidedImport& provided) {
      return names_import(provided.name, import.module) || (guest->is_component && names_import(provided.name, plain));
    };
    if (!exported->contains(plain) && std::ranges::none_of(engine.imports, provides)) faults.add_missing(import);
  }
  faults.refuse();
}

}  // namespace

std::optional<Linkage> try_read_linkage(Bytes wasm) {
  try {
    return parse_linkage(wasm);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<Linkage> read_linkage(const Blob& wasm) {
  try {
    const auto sections = linkage_sections(wasm);
    return sections ? try_read_linkage(as_bytes(*sections)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool names_import(std::string_view pattern, std::string_view name) {
  return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1)) : name == pattern;
}

void check_entry(const Linkage& module, const RuntimeContext& context, Occasion occasion) {
  if (occasion == Occasion::Warming) return;
  entry_calls(context.entrypoint().func, [&](const std::string& function) {
    const auto found = module.parameter_counts.find(function);
    return found == module.parameter_counts.end() ? std::nullopt : std::optional(found->second);
  });
}

void check_wasi_module(const RuntimeContext& context, Occasion occasion) {
  const auto module = read_linkage(context.entrypoint().wasm());
  if (!module || module->is_component) return;
  LinkFaults faults(context.entrypoint().source_name());
  faults.check_module(*module);
  faults.refuse();
  check_entry(*module, context, occasion);
}

void check_wasi_imports(Bytes module, const std::string& name) {
  const auto linkage = try_read_linkage(module);
  if (!linkage || linkage->is_component) return;
  LinkFaults faults(name);
  faults.check_module(*linkage);
  faults.refuse();
}

void check_names(const Engine& engine, const RuntimeContext& context, Occasion occasion) {
  if (const auto* linking = dynamic_cast<const Linking*>(&engine)) return linking->check_names(context, occasion);
  check_declared_names(engine.info(), context.entrypoint());
}

void link_guest(Engine& engine, const RuntimeContext& context, Occasion occasion) {
  if (auto* linking = dynamic_cast<Linking*>(&engine)) linking->link(context, occasion);
}

}  // namespace wherry
