#include "guest/context.h"

#include "oci/image.h"
#include "sys/text.h"

namespace wherry {

std::string name_of(const Source& source) {
  if (const auto* file = std::get_if<File>(&source)) return file->path;
  const Oci& oci = std::get<Oci>(source);
  return display_name(oci.layers.at(oci.entry).descriptor);
}

const Blob& wasm_of(const Source& source) {
  if (const auto* file = std::get_if<File>(&source)) return file->blob;
  const Oci& oci = std::get<Oci>(source);
  return oci.layers.at(oci.entry).blob;
}

std::string Layer::name() const { return display_name(descriptor); }

const Blob& Entrypoint::wasm() const { return wasm_of(source); }

std::string Entrypoint::source_name() const { return name_of(source); }

std::optional<std::string> find_variable(const std::vector<std::string>& env, std::string_view name) {
  const std::string prefix = text("{}=", name);
  for (auto entry = env.rbegin(); entry != env.rend(); ++entry) {
    if (entry->starts_with(prefix)) return entry->substr(prefix.size());
  }
  return std::nullopt;
}

std::optional<std::string> RuntimeContext::env(std::string_view name) const { return find_variable(envs(), name); }

}  // namespace wherry
