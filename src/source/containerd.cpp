#include "source/containerd.h"

#include <mutex>

#include "oci/image.h"
#include "sys/files.h"
#include "sys/sha256.h"
#include "sys/sockets.h"

namespace wherry {
namespace {

Fd connect_to(const std::string& address) {
  Fd socket = try_connect(address);
  if (!socket) {
    fail(Code::Unavailable, "cannot reach containerd at {}: {}", address, std::generic_category().message(errno));
  }
  return socket;
}

pb::Query query(const std::string& subject) {
  pb::Query request;
  request.set_subject(subject);
  return request;
}

}  // namespace

Containerd::Containerd(const std::string& address, const std::string& name_space, const Cancellation* cancellation)
    : client_(connect_to(address), "containerd at " + address, {{"containerd-namespace", name_space}}, cancellation) {}

bool Containerd::call(const char* service, const char* method, const Request& request,
                      const GrpcClient::Receiver& receive) {
  try {
    client_.call(text("/containerd.services.{}/{}", service, method), request.SerializeAsString(), receive);
  } catch (const Error& error) {
    if (error.code() == Code::NotFound) return false;
    throw;
  }
  return true;
}

template <typename Reply>
std::optional<Reply> Containerd::get(const char* service, const char* method, const Request& request) {
  std::optional<Reply> reply;
  call(service, method, request, [&](std::string_view message) { reply = decode<Reply>(message); });
  return reply;
}

std::optional<pb::ContainerRecord> Containerd::container(const std::string& id) {
  auto reply = get<pb::GetContainerResponse>("containers.v1.Containers", "Get", query(id));
  if (!reply) return std::nullopt;
  return std::move(*reply->mutable_container());
}

std::optional<pb::ImageRecord> Containerd::image(const std::string& name) {
  const auto reply = get<pb::ImagesResponse>("images.v1.Images", "Get", query(name));
  if (!reply || reply->images().empty()) return std::nullopt;
  return reply->images(0);
}

std::vector<pb::ImageRecord> Containerd::images() {
  const auto reply = get<pb::ImagesResponse>("images.v1.Images", "List", query("")).value_or(pb::ImagesResponse());
  return {reply.images().begin(), reply.images().end()};
}

std::optional<Stored> Containerd::stored(const std::string& digest) {
  const auto reply = get<pb::ContentInfoResponse>("content.v1.Content", "Info", query(digest));
  if (!reply) return std::nullopt;
  return Stored{from_timestamp(reply->info().created_at()), reply->info().size()};
}

std::optional<WallTime> Containerd::lease_created_at(const std::string& lease) {
  const auto reply = get<pb::LeasesResponse>("leases.v1.Leases", "List", query("id==" + quote(lease)));
  if (!reply || reply->leases().empty()) return std::nullopt;
  return from_timestamp(reply->leases(0).created_at());
}

std::vector<pb::LeaseResource> Containerd::leased(const std::string& lease) {
  const auto reply = get<pb::LeaseResourcesResponse>("leases.v1.Leases", "ListResources", query(lease));
  if (!reply) return {};
  return {reply->resources().begin(), reply->resources().end()};
}

void Containerd::add_to_lease(const std::string& lease, const pb::LeaseResource& resource) {
  pb::AddLeaseResourceRequest request;
  request.set_lease(lease);
  *request.mutable_resource() = resource;
  if (!call("leases.v1.Leases", "AddResource", request, [](std::string_view) {})) {
    fail(Code::FailedPrecondition, "containerd no longer has the lease {}", lease);
  }
}

std::string Containerd::parent_of_snapshot(const std::string& snapshotter, const std::string& key) {
  pb::StatSnapshotRequest request;
  request.set_snapshotter(snapshotter);
  request.set_key(key);
  const auto reply = get<pb::StatSnapshotResponse>("snapshots.v1.Snapshots", "Stat", request);
  if (!reply) fail(Code::FailedPrecondition, "containerd no longer has the snapshot {}", key);
  return reply->info().parent();
}

// A shim serves one containerd, so it asks once. An answer that has gone stale finds no file, which does no harm.
std::string Containerd::store_root() {
  static std::mutex mutex;
  static std::optional<std::string> known;
  if (const std::scoped_lock lock(mutex); known) return *known;
  const auto reply =
      get<pb::PluginsResponse>("introspection.v1.Introspection", "Plugins", query("type==io.containerd.content.v1"));
  const std::scoped_lock lock(mutex);
  return known.emplace(reply && reply->plugins_size() == 1 ? to_map(reply->plugins(0).exports())["root"] : "");
}

// The store's layout is internal to containerd, and a proxy store has none, so this may find nothing.
std::optional<Blob> Containerd::open_in_store(const Descriptor& descriptor) {
  const std::string root = store_root();
  Fd file = root.empty() ? Fd() : open_if_exists(AT_FDCWD, text("{}/blobs/{}", root, blob_path(descriptor)), O_RDONLY);
  if (!file || static_cast<std::uint64_t>(stat_of(file.get()).st_size) != descriptor.size) return std::nullopt;
  return Blob(file.release(), descriptor.size);
}

std::optional<Blob> Containerd::download(const Descriptor& descriptor) {
  Fd copy = memory_file("layer");
  std::uint64_t size = 0;
  const bool found = call("content.v1.Content", "Read", query(descriptor.digest), [&](std::string_view message) {
    const auto chunk = decode<pb::ReadContentResponse>(message);
    size += chunk.data().size();
    if (size > descriptor.size) fail(Code::DataLoss, "{} is larger than its image says", descriptor.digest);
    write_all(copy.get(), chunk.data(), descriptor.digest);
  });
  if (!found) return std::nullopt;
  if (size != descriptor.size) fail(Code::DataLoss, "{} is smaller than its image says", descriptor.digest);
  seal(copy.get());
  return Blob(copy.release(), size);
}

std::optional<Blob> Containerd::blob(const Descriptor& descriptor) {
  // The folder on disk serves every namespace.
  if (!stored(descriptor.digest)) return std::nullopt;
  const auto file = open_in_store(descriptor);
  return file ? reopen_read_only(*file) : download(descriptor);
}

std::optional<std::string> Containerd::document(const Descriptor& descriptor) {
  if (descriptor.size > kMaxDocumentSize) {
    fail(Code::ResourceExhausted, "the image's {} has {} bytes, over the limit of {}", descriptor.media_type,
         descriptor.size, kMaxDocumentSize);
  }
  auto file = open_in_store(descriptor);
  if (!file) file = download(descriptor);
  if (!file) return std::nullopt;
  std::string content = read_at(file->fd(), 0, file->size());
  if (descriptor.digest.starts_with("sha256:") && descriptor.digest != "sha256:" + sha256(content)) {
    fail(Code::DataLoss, "containerd's copy of {} is damaged; pull the image again", descriptor.digest);
  }
  return content;
}

}  // namespace wherry
