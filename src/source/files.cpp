#include "source/files.h"

#include "source/entrypoint.h"
#include "sys/fail.h"
#include "sys/files.h"

namespace wherry {
namespace {

namespace fs = std::filesystem;

// Relative ones start in the working directory, which comes last.
std::vector<fs::path> candidates(const ProcessSpec& process, const std::string& path) {
  std::vector<fs::path> paths;
  if (path.find('/') == std::string::npos) {
    const std::string search_path = find_variable(process.env, "PATH").value_or("");
    for (const auto folder : split(search_path, ':')) paths.push_back(fs::path(folder) / path);
  }
  paths.emplace_back(path);
  return paths;
}

class Search {
 public:
  Search(const ContainerFiles& files, const ProcessSpec& process) : files_(files), process_(process) {}

  std::optional<FoundFile> find(const std::string& path) const {
    std::optional<std::string> denied;
    for (const auto& candidate : candidates(process_, path)) {
      bool is_reached = false;
      try {
        const auto place = files_.root.resolve(candidate.native(), process_.cwd, files_.open);
        is_reached = true;
        if (auto found = read(place, candidate, files_.open)) return found;
      } catch (const Error& error) {
        if (error.code() != Code::PermissionDenied) throw;
        if (auto program = native_program(candidate)) return program;
        // A closed folder in PATH does not turn a missing command into a forbidden one.
        if (!denied && (is_reached || candidate == path)) denied = absolute(candidate);
      }
    }
    if (!denied) return std::nullopt;
    // Docker picks its exit code 126 by the last two words.
    fail(Code::PermissionDenied, "{} cannot be read by the container's user and groups{}: permission denied",
         quote(*denied), process_.selinux_label.empty() ? "" : " under its SELinux label");
  }

 private:
  fs::path absolute(const fs::path& candidate) const { return (process_.cwd / candidate).lexically_normal(); }

  std::optional<FoundFile> read(const RootView::Resolved& place, const fs::path& candidate, const Opener& open) const {
    if (!place.fd) return std::nullopt;
    const struct stat status = stat_of(place.fd.get());
    if (S_ISDIR(status.st_mode)) return std::nullopt;
    // Merely opening a FIFO blocks, and opening a device may act on it.
    if (!S_ISREG(status.st_mode) || is_kernel_file(place.fd.get())) {
      fail(Code::InvalidArgument, "{} is not a regular file", quote(absolute(candidate).native()));
    }
    Fd file = open(place.fd.get(), "", O_RDONLY | O_NONBLOCK);
    return FoundFile{{absolute(candidate), Blob(file.release(), status.st_size)}, place.path, place.is_detached};
  }

  // This looks with the node's rights, so nothing else that it learns may show, not even in an error.
  std::optional<FoundFile> native_program(const fs::path& candidate) const {
    try {
      auto found =
          read(files_.root.resolve(candidate.native(), process_.cwd, open_as_caller), candidate, open_as_caller);
      return found && format_of(found->file.blob) == Format::Native ? found : std::nullopt;
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  const ContainerFiles& files_;
  const ProcessSpec& process_;
};

}  // namespace

std::optional<FoundFile> find_file(const ContainerFiles& files, const ProcessSpec& process, const std::string& path) {
  return Search(files, process).find(path);
}

}  // namespace wherry
