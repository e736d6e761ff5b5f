#include "native/oci_runtime.h"

#include <sys/socket.h>

#include <algorithm>
#include <filesystem>

#include "oci/json.h"
#include "sys/files.h"
#include "sys/sockets.h"

namespace wherry {
namespace {

// Older releases reject any spec newer than 1.1.
std::vector<int> oldest_crun() { return {1, 14, 3}; }

bool is_capable_crun(const std::string& path, CgroupNeeds needs) {
  const RunResult result =
      run({.args = {path, "--version"}, .env = own_environment()}, after(std::chrono::seconds(10)));
  const auto words = split(std::string_view(result.output).substr(0, result.output.find('\n')), ' ');
  if (result.status.number() != 0 || words.empty()) return false;
  std::vector<int> version;
  for (const auto part : split(words.back(), '.')) version.push_back(parse_number<int>(part).value_or(0));
  const auto built_with = [&](const char* feature) { return result.output.find(feature) != std::string::npos; };
  return version >= oldest_crun() && (!needs.systemd || built_with("+SYSTEMD")) && (!needs.v2 || built_with("+EBPF"));
}

std::string logged_error(const std::string& log) {
  std::string message;
  for (const auto line : split(log, '\n')) {
    const Json entry = Json::parse(line, nullptr, false);
    if (member(entry, "level") == "error") read_member(entry, "msg", message);
  }
  return message;
}

}  // namespace

std::string find_oci_runtime(const std::string& configured, CgroupNeeds needs) {
  if (!configured.empty()) {
    if (auto path = find_executable(configured)) return *path;
    fail(Code::FailedPrecondition, "option \"oci_runtime\": {} is not an executable on containerd's PATH",
         quote(configured));
  }
  // The node's other containers run under runc. A crun may lack what they rely on, depending on its build.
  if (auto runc = find_executable("runc")) return *runc;
  if (auto crun = find_executable("crun"); crun && is_capable_crun(*crun, needs)) return *crun;
  fail(Code::FailedPrecondition,
       "a native container needs runc on containerd's PATH, or a crun of 1.14.3 or later that is built for this node's "
       "cgroups");
}

// A folder for one call's files. It lies in the bundle, so that it goes with that even if the shim is killed.
class OciRuntime::Scratch {
 public:
  explicit Scratch(const std::string& bundle) : folder_(bundle + "/runtime-XXXXXX") {
    if (::mkdtemp(folder_.data()) == nullptr) fail_errno("create a folder in {}", bundle);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  std::string path(const char* name) const { return text("{}/{}", folder_, name); }

 private:
  std::string folder_;
};

void OciRuntime::invoke(const Scratch& scratch, std::vector<std::string> arguments, std::vector<int> fds,
                        const Cancellation* cancellation) const {
  const std::string verb = arguments.front();
  Command command{
      .args = {setup_.executable, "--root", setup_.state_root, "--log", scratch.path("log"), "--log-format", "json"},
      .env = own_environment(),
      .fds = std::move(fds),
      .cwd = bundle_};
  // The runtime would take it as a request to wait for the container to notify systemd.
  std::erase_if(command.env, [](const std::string& entry) { return entry.starts_with("NOTIFY_SOCKET="); });
  // Killed halfway, an exec could leave a process in the container that nobody knows of.
  if (verb == "exec") command.grace = std::chrono::seconds(2);
  if (setup_.systemd_cgroup) command.args.emplace_back("--systemd-cgroup");
  std::ranges::move(arguments, std::back_inserter(command.args));
  command.args.push_back(id_);

  const RunResult result = run(command, kNever, cancellation);
  if (result.status.number() == 0) return;
  std::string cause = logged_error(read_if_exists(AT_FDCWD, scratch.path("log")).value_or(""));
  if (cause.empty()) cause = text("it {}. {}", result.status.describe(), trim(result.output));
  fail(Code::Unknown, "{} {}: {}", setup_.executable, verb, cause);
}

Process OciRuntime::launch(const Scratch& scratch, std::vector<std::string> arguments, const std::string& pid_file,
                           const NativeStdio& stdio, const Cancellation* cancellation) const {
  arguments.insert(arguments.end(), {"--pid-file", pid_file});
  const Fd folder = open_file(scratch.path(""), O_PATH);
  Fd listener;
  if (stdio.console != nullptr) {
    // A bundle's path is too long for a socket's.
    arguments.insert(arguments.end(), {"--console-socket", text("/proc/{}/fd/{}/console", ::getpid(), folder.get())});
    listener = try_listen(arguments.back());
  }
  const Fd null = open_file("/dev/null", O_RDWR);
  std::vector<int> fds(stdio.fds.begin(), stdio.fds.end());
  std::ranges::replace(fds, -1, null.get());
  invoke(scratch, std::move(arguments), fds, cancellation);

  const auto pid = parse_number<pid_t>(trim(read_file(pid_file)));
  if (!pid) fail(Code::Internal, "{} wrote no process id", setup_.executable);
  Process process = Process::adopt(*pid);
  if (stdio.console != nullptr) {
    const Fd connection(
        check(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC), "receive the container's terminal"));
    std::vector<Fd> passed;
    if (wait_readable(connection.get(), after(std::chrono::seconds(10)), cancellation))
      receive_message(connection.get(), &passed);
    if (passed.empty()) fail(Code::Internal, "{} sent no terminal", setup_.executable);
    *stdio.console = std::move(passed.front());
  }
  return process;
}

Process OciRuntime::create(std::vector<std::string> flags, const NativeStdio& stdio,
                           const Cancellation* cancellation) const {
  make_dirs(setup_.state_root, 0711);
  flags.insert(flags.begin(), {"create", "--bundle", bundle_});
  // Wrappers of the runtime look for this file where runc's shim has it.
  return launch(Scratch(bundle_), std::move(flags), bundle_ + "/init.pid", stdio, cancellation);
}

Process OciRuntime::exec(const std::string& process_json, const NativeStdio& stdio,
                         const Cancellation* cancellation) const {
  const Scratch scratch(bundle_);
  publish_file(scratch.path("process"), process_json, 0600);
  return launch(scratch, {"exec", "--detach", "--process", scratch.path("process")}, scratch.path("pid"), stdio,
                cancellation);
}

void OciRuntime::start(const Cancellation* cancellation) const {
  invoke(Scratch(bundle_), {"start"}, {}, cancellation);
}

void OciRuntime::set_paused(bool paused) const { invoke(Scratch(bundle_), {paused ? "pause" : "resume"}, {}, nullptr); }

void OciRuntime::update(const std::string& resources_json) const {
  const Scratch scratch(bundle_);
  publish_file(scratch.path("resources"), resources_json);
  invoke(scratch, {"update", "--resources", scratch.path("resources")}, {}, nullptr);
}

void OciRuntime::remove() const { invoke(Scratch(bundle_), {"delete", "--force"}, {}, nullptr); }

}  // namespace wherry
