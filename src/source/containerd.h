// containerd's records and content store, in one namespace.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "containerd.pb.h"
#include "rpc/grpc.h"
#include "rpc/messages.h"
#include "wherry/runtime_context.h"

namespace wherry {

class Containerd {
 public:
  Containerd(const std::string& address, const std::string& name_space, const Cancellation* cancellation = nullptr);

  std::optional<pb::ContainerRecord> container(const std::string& id);
  std::optional<pb::ImageRecord> image(const std::string& name);
  std::vector<pb::ImageRecord> images();

  // Unset when the namespace lacks the blob.
  std::optional<WallTime> stored_at(const Descriptor& descriptor);
  std::optional<Blob> blob(const Descriptor& descriptor);
  std::optional<std::string> document(const Descriptor& descriptor);

 private:
  // False for NotFound.
  bool call(const char* service, const char* method, const std::string& subject, const GrpcClient::Receiver& receive);
  template <typename Reply>
  std::optional<Reply> get(const char* service, const char* method, const std::string& subject);

  std::string store_root();
  std::optional<Blob> open_in_store(const Descriptor& descriptor);
  std::optional<Blob> download(const Descriptor& descriptor);

  GrpcClient client_;
};

}  // namespace wherry
