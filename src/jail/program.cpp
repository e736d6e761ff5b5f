#include "jail/program.h"

#include "roles.pb.h"
#include "rpc/messages.h"
#include "sys/files.h"
#include "sys/sockets.h"

namespace wherry {

// The description can be as large as a manifest, so it travels in a file, as the last descriptor.
void send_program(int channel, const Program& program) {
  std::vector<int> fds;
  const auto pass = [&](const Blob& blob, pb::BlobRef* reference) {
    reference->set_fd(static_cast<int>(fds.size()));
    reference->set_size(blob.size());
    fds.push_back(blob.fd());
  };
  pb::ProgramRef description;
  if (program.compiled) pass(*program.compiled, description.mutable_compiled());
  if (const auto* file = std::get_if<File>(&program.source)) {
    description.set_file_path(file->path.string());
    pass(file->blob, description.mutable_file());
  } else {
    const Oci& oci = std::get<Oci>(program.source);
    description.set_entry(oci.entry);
    for (const auto& layer : oci.layers) {
      auto& passed = *description.add_layers();
      *passed.mutable_described() = from_descriptor(layer.descriptor);
      pass(layer.blob, passed.mutable_blob());
    }
  }
  const Fd file = sealed_file("program", description.SerializeAsString());
  fds.push_back(file.get());
  send_message(channel, "program", fds);
}

std::optional<Program> receive_program(int channel) {
  std::vector<Fd> fds;
  if (!receive_message(channel, &fds) || fds.empty()) return std::nullopt;
  const auto description = decode<pb::ProgramRef>(read_all(fds.back().get(), "the program's description"));
  const auto take = [&](const pb::BlobRef& reference) {
    return Blob(fds.at(reference.fd()).release(), reference.size());
  };
  Oci oci{{}, description.entry()};
  for (const auto& layer : description.layers())
    oci.layers.push_back({to_descriptor(layer.described()), take(layer.blob())});
  Program program{std::move(oci), {}};
  if (description.has_file()) program.source = File{description.file_path(), take(description.file())};
  if (description.has_compiled()) program.compiled = take(description.compiled());
  return program;
}

}  // namespace wherry
