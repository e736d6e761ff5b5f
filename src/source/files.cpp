#include "source/files.h"

#include "source/entrypoint.h"
#include "sys/fail.h"
#include "sys/files.h"

namespace wherry {
namespace {

std::vector<std::filesystem::path> candidates(const ProcessSpec& process, const std::string& path) {
  const std::filesystem::path cwd = process.cwd;
  std::vector<std::filesystem::path> paths;
  if (path.find('/') == std::string::npos) {
    const std::string search_path = find_variable(process.env, "PATH").value_or("");
    for (const auto folder : split(search_path, ':')) paths.push_back(cwd / folder / path);
  }
  paths.push_back(cwd / path);
  return paths;
}

}  // namespace

RootView view_of(const Spec& spec) {
  RootView view(open_file(spec.root_path, O_PATH | O_DIRECTORY));
  for (const auto& mount : spec.mounts) view.graft(mount.destination, mount.is_bind() ? mount.source : "");
  return view;
}

std::optional<File> find_file(const RootView& root, const ProcessSpec& process, const std::string& path) {
  for (const auto& candidate : candidates(process, path)) {
    const Fd found = root.resolve(candidate.string()).fd;
    if (!found) continue;
    const struct stat status = stat_of(found.get());
    if (S_ISDIR(status.st_mode)) continue;
    // Merely opening a FIFO blocks, and opening a device may act on it.
    if (!S_ISREG(status.st_mode) || is_kernel_file(found.get())) {
      fail(Code::InvalidArgument, "{} is not a regular file", quote(candidate.string()));
    }
    Fd file(::open(fd_path(found.get()).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (!file) fail_errno("open {}", candidate.native());
    return File{candidate.lexically_normal(), Blob(file.release(), status.st_size)};
  }
  return std::nullopt;
}

}  // namespace wherry
