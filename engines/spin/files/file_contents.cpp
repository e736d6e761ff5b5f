#include "file_contents.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include "../app/layer_types.h"
#include "archive_layer.h"
#include "code.h"
#include "wherry/system.h"

namespace wherry::spin {
namespace {

using Opened = GuestFiles::Opened;

// When the node pulled it, so that a file's time is the same at each start.
timespec time_of(const Blob& layer) {
  struct stat status{};
  if (::fstat(layer.fd(), &status) != 0) ::clock_gettime(CLOCK_REALTIME, &status.st_mtim);
  return status.st_mtim;
}

// Under an SELinux label only a layer's mapping can be read.
FileContents::Location location_of(const Blob& layer) {
  struct stat status{};
  char none = 0;
  const bool is_usable = ::fstat(layer.fd(), &status) == 0 && ::pread(layer.fd(), &none, 0, 0) == 0;
  if (is_usable && std::cmp_equal(status.st_size, layer.size())) return FileContents::Whole{layer.fd()};
  return FileContents::Loose{layer.bytes(), time_of(layer)};
}

Opened as_file(Fd fd) { return fd ? Opened{0, std::move(fd), S_IFREG, true} : Opened{errno}; }

}  // namespace

std::optional<FileContents::Location> FileContents::locate(const Content& content) {
  if (const auto* file = std::get_if<ByPath>(&content)) {
    if (!container_) {
      Fd root(::open("/", O_PATH | O_CLOEXEC));
      check_call(root.get(), "open the container's root");
      container_.emplace(std::move(root));
    }
    return *file;
  }
  if (const auto* given = std::get_if<Inline>(&content)) {
    const std::string& kept = inlined_.emplace_back(given->bytes);
    return Loose{{reinterpret_cast<const std::uint8_t*>(kept.data()), kept.size()},
                 time_of(context_.entrypoint().wasm())};
  }
  const auto found = by_digest().find(std::get<ByDigest>(content).digest);
  return found != by_digest().end() ? std::optional(found->second) : std::nullopt;
}

const std::map<std::string, FileContents::Location>& FileContents::by_digest() {
  if (by_digest_) return *by_digest_;
  std::map<std::string, Location> found;
  const auto* image = std::get_if<Oci>(&context_.entrypoint().source);
  for (std::size_t i = 0; image != nullptr && i < image->layers.size(); ++i) {
    const Layer& layer = image->layers[i];
    found.insert_or_assign(layer.descriptor.digest, location_of(layer.blob));
    if (layer.descriptor.media_type != kArchiveLayer) continue;
    const timespec modified = time_of(layer.blob);
    for (const auto& [digest, bytes] : unpacked_files(context_.artifacts().at(artifact_of(layer)).bytes())) {
      found.emplace(digest, Loose{bytes, modified});
    }
  }
  return by_digest_.emplace(std::move(found));
}

Opened FileContents::open(const Location& location, bool reads) {
  if (const auto* loose = std::get_if<Loose>(&location)) return as_file(copies_.open(loose->bytes, loose->modified));
  // The copies of a descriptor share a position, but Wasmtime reads only by offsets.
  if (const auto* whole = std::get_if<Whole>(&location)) return as_file(Fd(::fcntl(whole->fd, F_DUPFD_CLOEXEC, 0)));

  // The path may lead to anything by now, and opening a FIFO must not wait.
  const std::string_view path = std::string_view(std::get<ByPath>(location).path).substr(1);
  Opened file =
      container_->open({container_->preopens().front().fd.get()}, path, reads ? O_RDONLY | O_NONBLOCK : O_PATH);
  if (file.error == 0 && !S_ISREG(file.type)) return {ENOENT};
  return file;
}

}  // namespace wherry::spin
