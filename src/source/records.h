// What the search for a container's image asks of containerd, in one namespace. Whatever is missing there is unset.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "containerd.pb.h"
#include "rpc/messages.h"
#include "wherry/runtime_context.h"

namespace wherry {

struct Stored {
  WallTime at;
  std::uint64_t size = 0;
};

class Records {
 public:
  Records() = default;
  Records(const Records&) = delete;
  Records& operator=(const Records&) = delete;
  virtual ~Records() = default;

  virtual std::optional<pb::ContainerRecord> container(const std::string& id) = 0;
  virtual std::optional<pb::ImageRecord> image(const std::string& name) = 0;
  virtual std::vector<pb::ImageRecord> images() = 0;

  virtual std::optional<Stored> stored(const std::string& digest) = 0;
  virtual std::optional<std::string> document(const Descriptor& descriptor) = 0;

  // A lease keeps its resources, and what they refer to, from containerd's garbage collector.
  virtual std::optional<WallTime> lease_created_at(const std::string& lease) = 0;
  virtual std::vector<pb::LeaseResource> leased(const std::string& lease) = 0;
  virtual void add_to_lease(const std::string& lease, const pb::LeaseResource& resource) = 0;

  // Empty for a snapshot that has none.
  virtual std::string parent_of_snapshot(const std::string& snapshotter, const std::string& key) = 0;
};

}  // namespace wherry
