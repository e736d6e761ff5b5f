#include "image/file_layer.h"

#include <dirent.h>

#include <algorithm>
#include <memory>
#include <set>

#include "io/tar.h"
#include "sys/files.h"
#include "sys/sha256.h"

namespace wherry::cli {
namespace {

namespace fs = std::filesystem;

// The most names of one folder that are held at once. A wider folder is read again for each such batch.
constexpr std::size_t kBatchSize = 16384;

// What goes to one path of the layer.
struct Origin {
  fs::path source;
  mode_t mode = S_IFDIR;
  bool is_on_the_way = false;  // Only a folder that leads to where `source` is placed.
};

// Writes in the order of the whole paths, which makes the layer reproducible, without ever holding them all. A folder
// has two keys: its name for its own entry, and its name with a slash for what it holds.
class TreeWriter {
 public:
  TreeWriter(const std::vector<Placement>& placements, const std::string& left_out, const Sink& sink)
      : placements_(placements), left_out_(left_out), tar_(ArchiveWriter::Kind::Tar, sink) {}

  void write() {
    const fs::path root("/");
    write_contents(root, origins_of(root, {}));
    tar_.finish();
  }

 private:
  void write_contents(const fs::path& folder, const std::vector<Origin>& origins) {
    for (std::string last;;) {
      const std::set<std::string> keys = keys_after(last, folder, origins);
      for (const std::string& key : keys) visit(folder, origins, key);
      if (keys.size() < kBatchSize) return;
      last = *keys.rbegin();
    }
  }

  std::set<std::string> keys_after(const std::string& last, const fs::path& folder,
                                   const std::vector<Origin>& origins) const {
    std::set<std::string> keys;
    const auto offer = [&](std::string key) {
      if (key <= last || (keys.size() == kBatchSize && key > *keys.rbegin())) return;
      keys.insert(std::move(key));
      if (keys.size() > kBatchSize) keys.erase(std::prev(keys.end()));
    };
    const auto offer_name = [&](const std::string& name, bool may_be_folder) {
      offer(name);
      if (may_be_folder) offer(name + '/');
    };
    for (const Placement& placement : placements_) {
      if (const auto step = step_towards(placement.destination, folder)) offer_name(*step, true);
    }
    for (const Origin& origin : origins) {
      if (origin.is_on_the_way || !S_ISDIR(origin.mode)) continue;
      const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(origin.source.c_str()), ::closedir);
      if (!listing) fail_errno("open {}", origin.source.string());
      for (const dirent* entry = nullptr; errno = 0, (entry = ::readdir(listing.get())) != nullptr;) {
        const std::string name = entry->d_name;
        if (name != "." && name != "..") offer_name(name, entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN);
      }
      if (errno != 0) fail_errno("read {}", origin.source.string());
    }
    return keys;
  }

  // The name in `folder` that leads to `destination`, if that lies below it.
  static std::optional<std::string> step_towards(const fs::path& destination, const fs::path& folder) {
    const auto [step, unmatched] = std::mismatch(destination.begin(), destination.end(), folder.begin(), folder.end());
    return unmatched == folder.end() && step != destination.end() ? std::optional(step->string()) : std::nullopt;
  }

  void visit(const fs::path& folder, const std::vector<Origin>& parents, const std::string& key) {
    const bool is_contents = key.ends_with('/');
    const fs::path path = folder / key.substr(0, key.size() - (is_contents ? 1 : 0));
    const std::vector<Origin> origins = origins_of(path, parents);
    if (origins.empty()) return;
    const Origin& origin = origins.front();
    if (is_contents) {
      if (S_ISDIR(origin.mode)) write_contents(path, origins);
    } else if (key.starts_with(".wh.")) {
      fail(Code::InvalidArgument, "cannot add {}: in an image, a name that begins with .wh. deletes a file",
           path.string());
    } else if (S_ISDIR(origin.mode)) {
      tar_.add_folder(path.relative_path());
    } else if (S_ISLNK(origin.mode)) {
      tar_.add_symlink(path.relative_path(), fs::read_symlink(origin.source));
    } else {
      tar_.add_file(path.relative_path(), Content::of_file(origin.source), (origin.mode & S_IXUSR) != 0 ? 0755 : 0644);
    }
  }

  // Several only if all are folders. Links are kept as links, except the ones that the user named.
  std::vector<Origin> origins_of(const fs::path& path, const std::vector<Origin>& parents) const {
    std::vector<Origin> origins;
    for (const Origin& parent : parents) {
      if (parent.is_on_the_way) continue;
      const fs::path source = parent.source / path.filename();
      if (const mode_t mode = mode_of(source, AT_SYMLINK_NOFOLLOW)) origins.push_back({source, mode});
    }
    for (const auto& [source, destination, executable] : placements_) {
      if (step_towards(destination, path)) origins.push_back({source, S_IFDIR, true});
      const mode_t mode = destination == path ? mode_of(source, 0) : 0;
      if (mode != 0) origins.push_back({source, executable ? mode | S_IXUSR : mode});
    }
    for (std::size_t i = 1; i < origins.size(); ++i) {
      if (S_ISDIR(origins[0].mode) && S_ISDIR(origins[i].mode)) continue;
      fail(Code::InvalidArgument, "{} and {} would both be {} in the image", origins[0].source.string(),
           origins[i].source.string(), path.string());
    }
    return origins;
  }

  // Zero if there is nothing to add.
  mode_t mode_of(const fs::path& source, int stat_flags) const {
    struct stat status{};
    const int result = ::fstatat(AT_FDCWD, source.c_str(), &status, stat_flags);
    if (result != 0 && errno == ENOENT && stat_flags != 0) return 0;
    check(result, "read {}", source.string());
    if (std::error_code missing; S_ISREG(status.st_mode) && fs::equivalent(source, left_out_, missing)) return 0;
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode) && !S_ISLNK(status.st_mode)) {
      fail(Code::InvalidArgument, "{} is not a file, a folder or a link", source.string());
    }
    return status.st_mode;
  }

  const std::vector<Placement>& placements_;
  const std::string& left_out_;
  ArchiveWriter tar_;
};

fs::path without_trailing_slash(const fs::path& path) {
  const fs::path normal = path.lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

}  // namespace

Placement parse_placement(const std::string& argument) {
  const auto colon = argument.rfind(":/");
  const fs::path source = argument.substr(0, colon);
  if (!fs::exists(source)) {
    fail(Code::NotFound, "--file {}: there is no {}; the form is SOURCE[:/DESTINATION]", argument, source.string());
  }
  const fs::path name = without_trailing_slash(fs::absolute(source)).filename();
  if (colon == std::string::npos) return {source, "/" / name};
  const fs::path destination = fs::path(argument.substr(colon + 1)).lexically_normal();
  if (!destination.has_filename() && !fs::is_directory(source)) return {source, destination / name};
  return {source, without_trailing_slash(destination)};
}

FileLayer make_file_layer(const std::vector<Placement>& placements, bool compress, const std::string& left_out) {
  // Always gzip: skopeo and others compress a bare tar on its way to a registry, which would change its digest and
  // the image's.
  Sha256 plain;
  Sha256 packed;
  const Content content = Content::spool("the layer of files", [&](const Sink& sink) {
    ArchiveWriter gzip(compress ? ArchiveWriter::Kind::Gzip : ArchiveWriter::Kind::StoredGzip,
                       [&](std::string_view chunk) {
                         packed.update(chunk);
                         sink(chunk);
                       });
    TreeWriter(placements, left_out, [&](std::string_view chunk) {
      plain.update(chunk);
      gzip.write(chunk);
    }).write();
    gzip.finish();
  });
  const Descriptor descriptor{text("{}+gzip", media_type::kTarLayer),
                              "sha256:" + packed.finish(),
                              content.size(),
                              {{kTitleAnnotation, "files.tar.gz"}}};
  return {{descriptor, content}, "sha256:" + plain.finish()};
}

}  // namespace wherry::cli
