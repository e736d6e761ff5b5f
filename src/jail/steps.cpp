#include "jail/steps.h"

#include <malloc.h>

#include <cstdio>

#include "jail/hooks.h"
#include "jail/mounts.h"
#include "jail/namespaces.h"
#include "jail/process_setup.h"
#include "jail/program.h"
#include "jail/root.h"
#include "jail/signals.h"
#include "jail/threads.h"
#include "jail/user_namespace.h"
#include "options/options.h"
#include "rpc/messages.h"
#include "rpc/roles.h"
#include "source/entrypoint.h"
#include "sys/files.h"
#include "sys/logger.h"
#include "sys/sockets.h"

namespace wherry {
namespace {

constexpr int kTrapExitCode = 134;
constexpr int kErrorExitCode = 1;

// The jail's end of the conversation that launch.cpp leads.
class ShimLink {
 public:
  explicit ShimLink(int fd) : channel_(fd) {}

  template <typename Fill>
  void report(Fill fill) const {
    pb::JailReport message;
    fill(message);
    send_message(channel_.get(), message.SerializeAsString());
  }

  // A shim that has gone will never start this container.
  void await_go_ahead() const {
    if (!receive_message(channel_.get())) ::_exit(kErrorExitCode);
  }

  // systemd cannot make a scope for a process that has exited, and that error would hide the real one.
  [[noreturn]] void exit_once_heard() const {
    pollfd hang_up{channel_.get(), 0, 0};
    wait_for({&hang_up, 1}, kNever);
    ::_exit(kErrorExitCode);
  }

  Program await_program() const {
    auto program = receive_program(channel_.get());
    if (!program) ::_exit(kErrorExitCode);
    return std::move(*program);
  }

 private:
  Fd channel_;
};

class Jail {
 public:
  Jail(Engine& engine, const pb::JailRequest& request, const ShimLink& shim)
      : engine_(engine),
        request_(request),
        shim_(shim),
        spec_(parse_spec(request.spec(), request.bundle())),
        process_(is_exec() ? parse_exec_process(request.process(), spec_.process) : spec_.process),
        options_(parse_options(engine.info(), request.options(), spec_.annotations)),
        proc_(open_file("/proc", O_PATH | O_DIRECTORY)) {}

  // Returns at the moment that the guest is to run, with what it needs. Unset means the pod's pause.
  std::optional<RuntimeContext> confine_and_wait() {
    if (request_.is_pause()) prepare_pause();
    if (is_exec()) {
      join_running_container();
    } else {
      build_container();
    }
    if (process_.terminal) take_controlling_terminal();
    ::umask(process_.umask);
    const bool in_cwd = ::chdir(process_.cwd.c_str()) == 0;
    close_open_folders(proc_.get(), {proc_.get()});
    ::clearenv();
    open_log({}, log_level(), "");  // Native code in the container could forge lines in the node's log.
    drop_in_all_threads(Privileges(process_, request_.seccomp(), proc_.get()), proc_.get());
    proc_.reset();
    // Some network file systems admit the container's user but not root.
    if (!in_cwd) check(::chdir(process_.cwd.c_str()), "enter process.cwd {}", process_.cwd);

    report_ready();
    shim_.await_go_ahead();
    if (!is_exec() && spec_.hooks.contains("startContainer")) {
      hooks("startContainer");
      report_ready();
    }
    return std::move(context_);
  }

 private:
  void build_container() {
    const Fd user_namespace = open_user_namespace(spec_);
    Fd root = build_mounts(spec_, user_namespace.get());
    join_cgroup();
    apply_process_limits(process_);
    const bool needs_fork = enter_namespaces(spec_, user_namespace.get(), root);
    // A compile can take minutes, which a process that is not yet confined must not spend in a shared PID namespace.
    await_program();
    if (needs_fork) fork_into_namespaces();
    if (!spec_.hooks.empty()) {
      shim_.report([](pb::JailReport& report) { report.set_wants_hooks(true); });
      shim_.await_go_ahead();
      hooks("createContainer");
    }
    const Needs needs = prepare_engine();
    enter_root(spec_, options_, needs, root.get(), proc_.get());
  }

  void join_running_container() {
    const Fd host_root = open_file("/", O_PATH | O_DIRECTORY);
    join_cgroup();
    apply_process_limits(process_);
    await_program();
    if (join_container(spec_, Fd(request_.container_pidfd()).get())) fork_into_namespaces();
    // The engine needs the host's files once more, and a process with threads could no longer change namespace.
    const Fd root = open_file("/", O_PATH | O_DIRECTORY);
    change_root(host_root.get());
    prepare_engine();
    change_root(root.get());
  }

  void join_cgroup() const {
    shim_.await_go_ahead();
    for (const auto& file : request_.cgroup_task_files()) write_control(AT_FDCWD, file, "0");
  }

  Needs prepare_engine() {
    if (!context_) return {};
    pin_name_lookup();
    return engine_.prepare(*context_);
  }

  void await_program() {
    if (request_.is_pause()) return;
    Program program = shim_.await_program();
    Limits limits;
    if (request_.memory_limit() > 0) limits.memory_bytes = request_.memory_limit();
    if (request_.cpu_limit() > 0) limits.cpus = request_.cpu_limit();
    if (request_.thread_limit() > 0) limits.threads = request_.thread_limit();
    context_ =
        RuntimeContext({process_.args, guest_environment(process_.env, process_.cwd), process_.cwd,
                        make_entrypoint(process_.args, std::move(program.source)), program.compiled, options_, limits});
  }

  bool is_exec() const { return !request_.process().empty(); }
  void hooks(const std::string& stage) const {
    run_hooks(stage, {spec_, log_subject(), request_.bundle(), ::getpid()});
  }
  void report_ready() const {
    shim_.report([](pb::JailReport& report) { report.set_ready(true); });
  }

  void fork_into_namespaces() const {
    continue_in_child(
        [this](pid_t child) { shim_.report([&](pb::JailReport& report) { report.set_forked_pid(child); }); });
  }

  Engine& engine_;
  const pb::JailRequest& request_;
  const ShimLink& shim_;
  Spec spec_;
  ProcessSpec process_;
  Options options_;
  std::optional<RuntimeContext> context_;
  Fd proc_;
};

std::optional<RuntimeContext> set_up(Engine& engine) {
  const auto request = decode<pb::JailRequest>(enter_role(kJailRole));
  const ShimLink shim(request.channel_fd());
  try {
    exit_on_signals();
    return Jail(engine, request, shim).confine_and_wait();
  } catch (const std::exception& error) {
    shim.report([&](pb::JailReport& report) {
      report.set_error(std::string(std::string_view(error.what()).substr(0, 4096)));
      report.set_error_code(static_cast<std::uint32_t>(code_of(error)));
    });
    shim.exit_once_heard();
  }
}

[[noreturn]] void finish(int code, std::string_view message = {}) {
  (void)std::fflush(nullptr);
  if (!message.empty()) (void)std::fputs(text("wherry: {}\n", trim(message)).c_str(), stderr);
  // Only the low byte survives, which must not turn a failure into success.
  ::_exit(code != 0 && code % 256 == 0 ? 255 : code);
}

}  // namespace

void jail_main(Engine& engine) {
  const auto context = set_up(engine);
  ::malloc_trim(0);
  if (!context) run_pause();
  try {
    const Outcome outcome = engine.run(*context);
    if (const auto* trap = std::get_if<Trap>(&outcome)) finish(kTrapExitCode, trap->message);
    finish(std::get<Exit>(outcome).code);
  } catch (const std::exception& error) {
    finish(kErrorExitCode, error.what());
  }
}

}  // namespace wherry
