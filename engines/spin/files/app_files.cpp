#include "app_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>

#include "wherry/documents.h"
#include "wherry/system.h"

namespace wherry::spin {
namespace {

constexpr mode_t kFolderMode = 0700;

// Empty on failure, with errno set. The skeleton has no links, and a path has no `..`.
Fd create_with_folders(int top, const std::string& path) {
  const auto create = [&] { return Fd(::openat(top, path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)); };
  if (Fd file = create(); file || errno != ENOENT) return file;
  for (auto end = path.find('/'); end != std::string::npos; end = path.find('/', end + 1)) {
    if (::mkdirat(top, path.substr(0, end).c_str(), kFolderMode) != 0 && errno != EEXIST) return {};
  }
  return create();
}

Fd make_folder(int parent, const std::string& name) {
  check_call(::mkdirat(parent, name.c_str(), kFolderMode), "make a folder for the app's files");
  Fd folder(::openat(parent, name.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  check_call(folder.get(), "open the folder of the app's files");
  return folder;
}

}  // namespace

ComponentFiles& AppFiles::of(const Component& component) {
  Fd top = folder_ < 0 || component.files.empty() ? Fd() : make_folder(folder_, std::to_string(components_.size()));
  for (const AppFile& file : component.files) {
    const auto refuse = [&](const std::string& fault) {
      throw Error(Code::InvalidArgument,
                  "the file " + quote(file.path) + " of the component " + quote(component.id) + " " + fault);
    };
    auto location = contents_.locate(file.content);
    if (!location) refuse("is in no layer of the image: " + std::get<ByDigest>(file.content).digest);
    if (top && !add_placeholder(top.get(), file.path, std::move(*location))) {
      refuse(errno == EISDIR || errno == ENOTDIR ? "needs one name for both a file and a folder"
                                                 : "cannot be laid out: " + last_error());
    }
  }
  return components_.emplace_back(std::move(top), std::bind_front(&AppFiles::substitute, this));
}

// It answers for the status of loose bytes, so that asking for that copies nothing.
bool AppFiles::add_placeholder(int top, const std::string& path, FileContents::Location location) {
  const Fd placeholder = create_with_folders(top, path);
  struct stat status{};
  if (!placeholder || ::fstat(placeholder.get(), &status) != 0) return false;
  if (const auto* loose = std::get_if<FileContents::Loose>(&location)) {
    const std::array times{loose->modified, loose->modified};
    if (::ftruncate(placeholder.get(), std::ssize(loose->bytes)) != 0) return false;
    if (::futimens(placeholder.get(), times.data()) != 0) return false;
  }
  locations_.insert_or_assign(status.st_ino, std::move(location));
  return true;
}

GuestFiles::Opened AppFiles::substitute(GuestFiles::Opened placeholder, bool reads) {
  struct stat status{};
  if (::fstat(placeholder.fd.get(), &status) != 0) return {errno};
  const auto found = locations_.find(status.st_ino);
  if (found == locations_.end()) return {ENOENT};
  if (!reads && std::holds_alternative<FileContents::Loose>(found->second)) return placeholder;
  return contents_.open(found->second, reads);
}

}  // namespace wherry::spin
