#include <csignal>
#include <filesystem>

#include "rpc/messages.h"
#include "shim/actions.h"
#include "shim/record.h"
#include "sys/files.h"
#include "sys/logger.h"
#include "sys/sockets.h"
#include "task.pb.h"

namespace wherry {

int delete_action(const CommandLine& line) {
  open_log(duplicate(STDERR_FILENO), LogLevel::Warn, "");
  set_log_subject(line.id);
  const std::string bundle = line.bundle.empty() ? std::filesystem::current_path().string() : line.bundle;
  // A socket that answers belongs to a shim that still serves the rest of the pod.
  const auto address = read_if_exists(AT_FDCWD, bundle + "/address");
  const auto remove_dead_socket = [&] {
    if (address && !try_connect(*address) && errno == ECONNREFUSED) ::unlink(socket_path(*address).c_str());
  };
  remove_dead_socket();
  destroy_container(bundle);
  // A dying shim closes its descriptors one by one, so its socket may have outlasted the connection that containerd
  // lost.
  remove_dead_socket();

  pb::DeleteResponse response;
  response.set_exit_status(128 + SIGKILL);
  *response.mutable_exited_at() = to_timestamp(std::chrono::system_clock::now());
  write_all(STDOUT_FILENO, response.SerializeAsString(), "the response");
  return 0;
}

}  // namespace wherry
