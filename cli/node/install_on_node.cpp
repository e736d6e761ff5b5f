// `wherry install-on-node`, the entrypoint of the installer's image. It needs no program of the node but the one that
// restarts services.
#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "io/terminal.h"
#include "node/commands.h"
#include "node/install.h"
#include "node/prefix.h"
#include "sys/fail.h"
#include "sys/files.h"
#include "sys/process.h"

namespace wherry::cli {
namespace {

namespace fs = std::filesystem;

// systemctl waits until k3s or RKE2 is ready.
constexpr auto kRestartTimeout = std::chrono::minutes(15);

// It outlives a failed restart, so that the next attempt restarts too. A boot clears it.
constexpr const char* kRestartPending = "/run/wherry-restart-pending";

// Returns the image's folder of Wherry's files.
Fd enter_node() {
  if (fs::equivalent("/proc/1/ns/mnt", "/proc/self/ns/mnt")) {
    fail(Code::FailedPrecondition,
         "this command is for a privileged pod with hostPID; on a node, use `wherry install`");
  }
  Fd tree = open_file(fs::read_symlink("/proc/self/exe").parent_path().parent_path(), O_PATH | O_DIRECTORY);
  check(::setns(open_file("/proc/1/ns/mnt", O_RDONLY).get(), CLONE_NEWNS), "enter the node's mounts");
  ::clearenv();                                            // NOLINT(concurrency-mt-unsafe)
  ::setenv("PATH", std::string(kServicePath).c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
  ::umask(022);
  return tree;
}

// One that needs a C library which the node lacks does not start.
void remark_on_left_out(const fs::path& folder, const std::vector<Shim>& shims) {
  for (const auto& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("containerd-shim-") && std::ranges::count(shims, name, &Shim::file_name) == 0) {
      remark("note: {} does not start on this node, so it is left out", entry.path().string());
    }
  }
}

bool has_restarted_since_the_edit(const Node& node) {
  std::error_code missing;
  const auto started = fs::last_write_time(node.load().socket(), missing);
  return !missing && started > fs::last_write_time(kRestartPending);
}

std::vector<std::string> restart_command(const Node& node, const std::string& own_command) {
  if (!own_command.empty()) return {"/bin/sh", "-c", own_command};
  if (const auto systemctl = find_executable("systemctl")) return {*systemctl, "restart", node.service()};
  if (const auto openrc = find_executable("rc-service")) return {*openrc, node.service(), "restart"};
  fail(Code::FailedPrecondition,
       "this node has neither systemctl nor rc-service; restart {} yourself, or set RESTART_COMMAND", node.service());
}

// Each further attempt would restart containerd again, to no end.
[[noreturn]] void fail_as_undone(const Node& node) {
  fail(Code::FailedPrecondition,
       "the restart undid the edit, so this node writes {} anew at each start; register the shims where it comes "
       "from, or remove {} to try again",
       node.config, kRestartPending);
}

void edit(const Node& node, const Plan& plan) {
  const bool was_pending = fs::exists(kRestartPending);
  if (was_pending && has_restarted_since_the_edit(node)) fail_as_undone(node);
  publish_file(kRestartPending, "");
  try {
    carry_out(node, plan);
  } catch (const std::exception&) {
    if (!was_pending) fs::remove(kRestartPending);
    throw;
  }
}

}  // namespace

void install_on_node(const std::string& config) {
  std::string prefix = environment_value("PREFIX").value_or("");
  const std::string own_command = environment_value("RESTART_COMMAND").value_or("");
  const Fd tree = enter_node();
  if (prefix.empty()) prefix = choose_prefix();
  copy_to_prefix(fd_path(tree.get()) + "/.", prefix);
  say("Copied Wherry to {}", prefix);

  const std::vector<Shim> shims = require_shims(prefix + "/bin");
  remark_on_left_out(prefix + "/bin", shims);
  const Node node = Node::find(config);
  if (const Plan plan = plan_install(node, shims); !plan.edits.empty()) edit(node, plan);
  remark_on_rivals(node, shims);
  if (!fs::exists(kRestartPending)) return say("The shims are registered already.");

  const bool restarts_by_itself = node.author() == Author::K0s && own_command.empty();
  if (!restarts_by_itself && !has_restarted_since_the_edit(node)) {
    const std::vector<std::string> command = restart_command(node, own_command);
    say("Running {}", join(command, " "));
    const RunResult result = run({.args = command, .env = own_environment()}, after(kRestartTimeout));
    if (result.status.number() != 0) fail(Code::Unknown, "it {}: {}", result.status.describe(), trim(result.output));
    if (!plan_install(node, shims).edits.empty()) fail_as_undone(node);
  }
  fs::remove(kRestartPending);
}

}  // namespace wherry::cli
