#include "jail/program.h"

#include "rpc/messages.h"

namespace wherry {

pb::ProgramRef pass_program(RoleLaunch& launch, const Program& program) {
  pb::ProgramRef reference;
  if (program.compiled) *reference.mutable_compiled() = launch.pass(*program.compiled);
  if (const auto* file = std::get_if<File>(&program.source)) {
    reference.set_file_path(file->path.string());
    *reference.mutable_file() = launch.pass(file->blob);
    return reference;
  }
  const Oci& oci = std::get<Oci>(program.source);
  reference.set_entry(oci.entry);
  for (const auto& layer : oci.layers) {
    auto& passed = *reference.add_layers();
    *passed.mutable_described() = from_descriptor(layer.descriptor);
    *passed.mutable_blob() = launch.pass(layer.blob);
  }
  return reference;
}

Program take_program(const pb::ProgramRef& reference) {
  std::optional<Blob> compiled;
  if (reference.has_compiled()) compiled = take_blob(reference.compiled());
  if (reference.has_file()) return {File{reference.file_path(), take_blob(reference.file())}, compiled};
  Oci oci{{}, reference.entry()};
  for (const auto& layer : reference.layers())
    oci.layers.push_back({to_descriptor(layer.described()), take_blob(layer.blob())});
  return {std::move(oci), compiled};
}

}  // namespace wherry
