#include "rpc/roles.h"

#include <sys/prctl.h>

#include <csignal>
#include <filesystem>

#include "rpc/messages.h"
#include "sys/files.h"
#include "sys/logger.h"
#include "sys/run_folder.h"

namespace wherry {
namespace {

constexpr int kRequestFd = 3;
constexpr int kLogFd = 4;
constexpr const char* kFolderVariable = "WHERRY_SHIM_DIR";

std::string own_folder() {
  // A role was started from a descriptor, so its /proc/self/exe names no folder.
  if (auto inherited = environment_value(kFolderVariable)) return *inherited;
  return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

}  // namespace

Executables::Executables() : folder_(own_folder()) {}

Command Executables::command(const std::string& path, const std::string& role) {
  const std::scoped_lock lock(mutex_);
  if (!opened_.contains(path)) {
    Opened opened{{}, {text("{}={}", kFolderVariable, folder_)}};
    if (!is_on_node()) opened.env.push_back(text("{}={}", kRunFolderVariable, run_folder()));
    if (!path.empty()) {
      const auto file = std::filesystem::weakly_canonical(std::filesystem::path(folder_) / path);
      opened.file = reopen_read_only(open_file(file, O_PATH).get());
      // Stands in for $ORIGIN.
      opened.env.push_back("LD_LIBRARY_PATH=" + file.parent_path().string());
    } else if (environment_value(kFolderVariable)) {
      opened.file = open_file("/proc/self/exe", O_PATH);
    } else {
      opened.file = reopen_read_only(open_file("/proc/self/exe", O_PATH).get());
    }
    opened_[path] = std::move(opened);
  }
  const Opened& opened = opened_[path];
  return {.args = {"wherry", role}, .env = opened.env, .path = "the " + role, .executable_fd = opened.file.get()};
}

RoleLaunch::RoleLaunch(Command base) : command(std::move(base)), log_(share_log()) {
  command.fds.assign(kLogFd + 1, -1);
  command.fds[kLogFd] = log_.get();
}

int RoleLaunch::pass(int fd) {
  command.fds.push_back(fd);
  return static_cast<int>(command.fds.size()) - 1;
}

pb::BlobRef RoleLaunch::pass(const Blob& blob) {
  pb::BlobRef reference;
  reference.set_fd(pass(blob.fd()));
  reference.set_size(blob.size());
  return reference;
}

void RoleLaunch::withhold_log() { command.fds[kLogFd] = -1; }

void RoleLaunch::set_request(std::string body) {
  pb::RoleRequest request;
  request.set_log_level(static_cast<std::uint32_t>(log_level()));
  request.set_pod(log_pod());
  request.set_container(log_subject());
  request.set_body(std::move(body));
  request_ = sealed_file("request", request.SerializeAsString());
  command.fds[kRequestFd] = request_.get();
}

std::string enter_role(const std::string& role) {
  ::prctl(PR_SET_DUMPABLE, 0);
  ::prctl(PR_SET_NAME, ("wherry-" + role).c_str());
  (void)std::signal(SIGPIPE, SIG_IGN);
  const Fd file(kRequestFd);
  auto request = decode<pb::RoleRequest>(read_at(file.get(), 0, stat_of(file.get()).st_size));
  open_log(Fd(kLogFd), static_cast<LogLevel>(request.log_level()), request.pod());
  set_log_subject(request.container());
  return std::move(*request.mutable_body());
}

Blob take_blob(const pb::BlobRef& reference) { return {reference.fd(), reference.size()}; }

}  // namespace wherry
