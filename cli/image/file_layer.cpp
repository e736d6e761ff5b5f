#include "image/file_layer.h"

#include <map>

#include "io/tar.h"
#include "sys/files.h"
#include "sys/sha256.h"

namespace wherry::cli {
namespace {

namespace fs = std::filesystem;

struct Node {
  fs::path source;
  mode_t mode = S_IFDIR;
};

// By the path in the layer. The order makes the layer reproducible, and puts a folder before what it holds.
using Tree = std::map<std::string, Node>;

void place(Tree& tree, const fs::path& path, const Node& node) {
  if (path.empty()) return;
  if (path.filename().string().starts_with(".wh.")) {
    fail(Code::InvalidArgument, "cannot add /{}: in an image, a name that begins with .wh. deletes a file",
         path.string());
  }
  const auto [found, added] = tree.emplace(path, node);
  if (added) {
    place(tree, path.parent_path(), {node.source});
  } else if (!S_ISDIR(node.mode) || !S_ISDIR(found->second.mode)) {
    fail(Code::InvalidArgument, "{} and {} would both be /{} in the image", found->second.source.string(),
         node.source.string(), path.string());
  }
}

// Links are kept as links, except the one that the user named.
void add(Tree& tree, const fs::path& source, const fs::path& path, int stat_flags, const std::string& left_out) {
  struct stat status{};
  check(::fstatat(AT_FDCWD, source.c_str(), &status, stat_flags), "read {}", source.string());
  if (std::error_code missing; S_ISREG(status.st_mode) && fs::equivalent(source, left_out, missing)) return;
  if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode) && !S_ISLNK(status.st_mode)) {
    fail(Code::InvalidArgument, "{} is not a file, a folder or a link", source.string());
  }
  place(tree, path, {source, status.st_mode});
  if (!S_ISDIR(status.st_mode)) return;
  for (const auto& name : list_dir(open_file(source, O_RDONLY | O_DIRECTORY).get())) {
    add(tree, source / name, path / name, AT_SYMLINK_NOFOLLOW, left_out);
  }
}

void write_tree(const Tree& tree, const Sink& sink) {
  ArchiveWriter tar(ArchiveWriter::Kind::Tar, sink);
  for (const auto& [path, node] : tree) {
    if (S_ISDIR(node.mode)) {
      tar.add_folder(path);
    } else if (S_ISLNK(node.mode)) {
      tar.add_symlink(path, fs::read_symlink(node.source));
    } else {
      tar.add_file(path, Content::of_file(node.source), (node.mode & S_IXUSR) != 0 ? 0755 : 0644);
    }
  }
  tar.finish();
}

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
  Tree tree;
  for (const auto& [source, destination, executable] : placements) {
    add(tree, source, destination.relative_path(), 0, left_out);
    if (executable) tree.at(destination.relative_path()).mode |= S_IXUSR;
  }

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
    write_tree(tree, [&](std::string_view chunk) {
      plain.update(chunk);
      gzip.write(chunk);
    });
    gzip.finish();
  });
  const Descriptor descriptor{text("{}+gzip", media_type::kTarLayer),
                              "sha256:" + packed.finish(),
                              content.size(),
                              {{kTitleAnnotation, "files.tar.gz"}}};
  return {{descriptor, content}, "sha256:" + plain.finish()};
}

}  // namespace wherry::cli
