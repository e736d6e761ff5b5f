#include "image/unpack.h"

#include <array>
#include <filesystem>
#include <set>

#include "io/tar.h"
#include "sys/files.h"

namespace wherry::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kWhiteout = ".wh.";
constexpr std::string_view kOpaque = ".wh..wh..opq";
constexpr int kMaxLinks = 255;

// Paths are relative to the root, and lead through no link: this follows links itself, so the kernel never does.
class LayerWriter {
 public:
  LayerWriter(int root, Owners& owners) : root_(root), owners_(owners) {}

  void add(const TarItem& item) {
    const auto [folder, name] = place_of(item.path);
    if (name.empty()) return;
    if (name == kOpaque) return remove_older_in(folder);
    if (name.starts_with(kWhiteout)) return remove_hidden(folder, name.substr(kWhiteout.size()), item.path);

    const fs::path path = folder / name;
    const bool is_folder = !item.is_hard_link && S_ISDIR(item.mode);
    if (const mode_t old = mode_of(path); old != 0 && !(is_folder && S_ISDIR(old))) remove(path);
    if (item.is_hard_link) {
      link(item, path);
    } else if (is_folder) {
      if (mode_of(path) == 0) check(::mkdirat(root_, path.c_str(), 0755), "unpack {}", quote(item.path));
    } else if (S_ISLNK(item.mode)) {
      check(::symlinkat(item.target.c_str(), root_, path.c_str()), "unpack {}", quote(item.path));
    } else if (S_ISFIFO(item.mode)) {
      check(::mkfifoat(root_, path.c_str(), 0644), "unpack {}", quote(item.path));
    } else if (S_ISREG(item.mode)) {
      write(item, path);
    } else {
      return;
    }
    own(path, {item.uid, item.gid, item.mode & ACCESSPERMS});
  }

 private:
  // Zero if nothing is there.
  mode_t mode_of(const fs::path& path) const {
    struct stat status{};
    return ::fstatat(root_, path.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 ? status.st_mode : 0;
  }

  fs::path on_disk(const fs::path& path) const { return fd_path(root_) / path; }

  void own(const fs::path& path, const Ownership& ownership) {
    struct stat status{};
    check(::fstatat(root_, path.c_str(), &status, AT_SYMLINK_NOFOLLOW), "unpack {}", quote(path.native()));
    owners_[status.st_ino] = ownership;
    written_.insert(path);
  }

  void remove(const fs::path& path) const {
    std::error_code error;
    fs::remove_all(on_disk(path), error);
    if (error) throw_errno(error.value(), "replace " + quote(path.native()));
  }

  std::pair<fs::path, std::string> place_of(const std::string& name) {
    fs::path path = (fs::path("/") / name).lexically_normal();
    if (!path.has_filename()) path = path.parent_path();
    return {make_folder(path.parent_path()), path.filename()};
  }

  // Each layer is a folder of its own to containerd, so only this layer's links are followed, and a folder on the way
  // hides whatever else a lower layer has there.
  fs::path make_folder(const fs::path& wanted) {
    std::vector<std::string> pending;
    fs::path reached;
    const auto follow = [&](const std::string& target) {
      if (target.starts_with('/')) reached.clear();
      const auto names = split(target, '/');
      pending.insert(pending.end(), names.rbegin(), names.rend());
    };
    follow(wanted);
    for (int links = 0; !pending.empty();) {
      const std::string name = std::move(pending.back());
      pending.pop_back();
      if (name == "..") reached = reached.parent_path();
      if (name == "." || name == "..") continue;
      const fs::path next = reached / name;
      const mode_t mode = mode_of(next);
      if (mode != 0 && !S_ISDIR(mode) && written_.contains(next)) {
        if (!S_ISLNK(mode) || ++links > kMaxLinks) fail(Code::DataLoss, "{} is not a folder", quote(next.native()));
        follow(fs::read_symlink(on_disk(next)));
        continue;
      }
      if (!S_ISDIR(mode)) {
        remove(next);
        check(::mkdirat(root_, next.c_str(), 0755), "unpack {}", quote(next.native()));
        own(next, {.mode = 0755});
      }
      written_.insert(next);
      reached = next;
    }
    return reached;
  }

  void remove_hidden(const fs::path& folder, const std::string& name, const std::string& whiteout) const {
    if (name.empty() || name == "." || name == "..") fail(Code::DataLoss, "{} hides no file", quote(whiteout));
    remove(folder / name);
  }

  void remove_older_in(const fs::path& folder) const {
    const std::vector<std::string> names = list_dir(open_at(root_, "." / folder, O_RDONLY | O_DIRECTORY).get());
    for (const std::string& name : names) {
      if (!written_.contains(folder / name)) {
        remove(folder / name);
      } else if (S_ISDIR(mode_of(folder / name))) {
        remove_older_in(folder / name);
      }
    }
  }

  void link(const TarItem& item, const fs::path& path) {
    const auto [folder, name] = place_of(item.target);
    const mode_t mode = mode_of(folder / name);
    if (mode == 0 || S_ISDIR(mode) || !written_.contains(folder / name)) {
      fail(Code::DataLoss, "{} is a hard link to {}, which is no file of the same layer", quote(item.path),
           quote(item.target));
    }
    check(::linkat(root_, (folder / name).c_str(), root_, path.c_str(), 0), "unpack {}", quote(item.path));
  }

  void write(const TarItem& item, const fs::path& path) const {
    const Fd file = open_at(root_, path, O_WRONLY | O_CREAT | O_EXCL, (item.mode & ACCESSPERMS) | S_IRUSR | S_IWUSR);
    item.stream([&](std::string_view chunk) { write_all(file.get(), chunk, item.path); });
    const std::array<timespec, 2> times{{{item.modified, 0}, {item.modified, 0}}};
    ::futimens(file.get(), times.data());
  }

  int root_;
  Owners& owners_;
  std::set<std::string> written_;  // By this layer.
};

// containerd looks at the bytes of any layer but one that OCI's type calls a plain tar file.
Content tar_of(const ImageLayer& layer) {
  const std::string& type = layer.descriptor.media_type;
  if (!type.ends_with("tar") && !type.ends_with("gzip") && !type.ends_with("zstd")) {
    fail(Code::Unimplemented, "the layer {} is of the type {}", quote(layer.content.name()), quote(type));
  }
  return type.ends_with(".v1.tar") ? layer.content : decompressed(layer.content);
}

}  // namespace

Owners unpack_files(const Image& image, int root_folder) {
  const std::vector<std::string> diff_ids = image.diff_ids();
  Owners owners;
  for (std::size_t index = 0; const ImageLayer& layer : image.layers) {
    if (!is_filesystem_layer(layer.descriptor.media_type)) continue;
    const Content tar = tar_of(layer);
    const std::string expected = index < diff_ids.size() ? diff_ids[index++] : "";
    if (expected.starts_with("sha256:") && tar.digest() != expected) {
      fail(Code::DataLoss, "the layer {} does not have the diff_id {}", quote(layer.content.name()), quote(expected));
    }
    LayerWriter writer(root_folder, owners);
    read_tar(tar, [&](const TarItem& item) { writer.add(item); });
  }
  return owners;
}

}  // namespace wherry::cli
