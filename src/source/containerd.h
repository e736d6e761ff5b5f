// containerd's records and content store, in one namespace.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rpc/grpc.h"
#include "source/records.h"

namespace wherry {

class Containerd final : public Records {
 public:
  Containerd(const std::string& address, const std::string& name_space, const Cancellation* cancellation = nullptr);

  std::optional<pb::ContainerRecord> container(const std::string& id) override;
  std::optional<pb::ImageRecord> image(const std::string& name) override;
  std::vector<pb::ImageRecord> images() override;

  std::optional<Stored> stored(const std::string& digest) override;
  std::optional<std::string> document(const Descriptor& descriptor) override;
  std::optional<Blob> blob(const Descriptor& descriptor);

  std::optional<WallTime> lease_created_at(const std::string& lease) override;
  std::vector<pb::LeaseResource> leased(const std::string& lease) override;
  void add_to_lease(const std::string& lease, const pb::LeaseResource& resource) override;

  std::string parent_of_snapshot(const std::string& snapshotter, const std::string& key) override;

 private:
  using Request = google::protobuf::MessageLite;

  // False for NotFound.
  bool call(const char* service, const char* method, const Request& request, const GrpcClient::Receiver& receive);
  template <typename Reply>
  std::optional<Reply> get(const char* service, const char* method, const Request& request);

  std::string store_root();
  std::optional<Blob> open_in_store(const Descriptor& descriptor);
  std::optional<Blob> download(const Descriptor& descriptor);

  GrpcClient client_;
};

}  // namespace wherry
