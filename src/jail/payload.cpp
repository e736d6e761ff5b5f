#include "jail/payload.h"

#include <algorithm>

#include "cache/inputs.h"
#include "rpc/messages.h"
#include "sys/files.h"

namespace wherry {
namespace {

// An image's layers and their compiled code can be more than the kernel lets one message carry.
constexpr std::ptrdiff_t kDescriptorsPerPart = 128;

void send_descriptors(const JailChannel& jail, const std::vector<int>& fds) {
  for (auto next = fds.begin(); next != fds.end();) {
    const auto end = next + std::min(fds.end() - next, kDescriptorsPerPart);
    JailChannel::Message message;
    message.mutable_payload_part()->set_is_last(end == fds.end());
    jail.send(message, {next, end});
    next = end;
  }
}

std::vector<Fd> receive_descriptors(const JailChannel& shim) {
  std::vector<Fd> fds;
  while (!shim.expect(JailChannel::Message::kPayloadPart, nullptr, &fds).payload_part().is_last()) {
  }
  return fds;
}

// A descriptor stays usable beyond the limit, where it takes no number that the guest could have had. That makes the
// table as large as the limit, so it is done only where it matters.
void move_beyond(std::uint64_t limit, std::vector<Fd>& fds) {
  constexpr std::size_t kFew = 8;
  constexpr std::uint64_t kAmple = 16'384;
  if (fds.size() <= kFew || limit >= kAmple) return;
  for (Fd& fd : fds) {
    if (Fd moved{::fcntl(fd.get(), F_DUPFD_CLOEXEC, static_cast<int>(limit))}) fd = std::move(moved);
  }
}

}  // namespace

// The description can be as large as a manifest, so it travels in a file, as the last descriptor.
void send_payload(const JailChannel& jail, const Payload& payload) {
  std::vector<int> fds;
  const auto pass = [&](const Blob& blob, pb::BlobRef* reference) {
    reference->set_fd(static_cast<int>(fds.size()));
    reference->set_size(blob.size());
    fds.push_back(blob.fd());
  };
  pb::Payload description;
  for (const auto& [name, blob] : payload.code) {
    auto& passed = *description.add_code();
    passed.set_name(name);
    pass(blob, passed.mutable_blob());
  }
  if (const auto* file = std::get_if<File>(&payload.source)) {
    description.set_file_path(file->path.string());
    pass(file->blob, description.mutable_file());
  } else {
    const Oci& oci = std::get<Oci>(payload.source);
    description.set_entry(oci.entry);
    for (const auto& layer : oci.layers) {
      auto& passed = *description.add_layers();
      *passed.mutable_described() = from_descriptor(layer.descriptor);
      pass(layer.blob, passed.mutable_blob());
    }
  }
  if (payload.file_copy) pass(*payload.file_copy, description.mutable_file_copy());
  if (payload.later_code) pass(*payload.later_code, description.mutable_later_code());
  const Fd file = sealed_file("payload", description.SerializeAsString());
  fds.push_back(file.get());
  send_descriptors(jail, fds);
}

Payload receive_payload(const JailChannel& shim, std::optional<std::uint64_t> descriptor_limit) {
  std::vector<Fd> fds = receive_descriptors(shim);
  if (descriptor_limit) move_beyond(*descriptor_limit, fds);
  const auto description = decode<pb::Payload>(read_all(fds.at(fds.size() - 1).get(), "the guest's description"));
  const auto take = [&](const pb::BlobRef& reference) {
    return Blob(fds.at(reference.fd()).release(), reference.size());
  };
  Oci oci{{}, description.entry()};
  for (const auto& layer : description.layers())
    oci.layers.push_back({to_descriptor(layer.described()), take(layer.blob())});
  Payload payload{std::move(oci)};
  if (description.has_file()) {
    Blob file = take(description.file());
    if (description.has_file_copy()) {
      file = sealed(file, take(description.file_copy()));
      refuse_native_code(file);
    }
    payload.source = File{description.file_path(), file};
  }
  if (description.has_later_code()) payload.later_code = take(description.later_code());
  for (const auto& code : description.code()) payload.code.emplace(code.name(), take(code.blob()));
  return payload;
}

}  // namespace wherry
