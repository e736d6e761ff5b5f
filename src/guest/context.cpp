#include "guest/context.h"

#include "oci/image.h"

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

const Blob& Entrypoint::wasm() const { return wasm_of(source); }

std::string Entrypoint::source_name() const { return name_of(source); }

}  // namespace wherry
