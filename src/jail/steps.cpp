#include "jail/steps.h"

#include <malloc.h>
#include <sys/prctl.h>

#include <csignal>

#include "cache/inputs.h"
#include "guest/listener.h"
#include "guest/resolver.h"
#include "jail/channel.h"
#include "jail/hook_mounts.h"
#include "jail/hooks.h"
#include "jail/loader.h"
#include "jail/lookup_root.h"
#include "jail/lookup_threads.h"
#include "jail/memory_files.h"
#include "jail/mounts.h"
#include "jail/namespaces.h"
#include "jail/payload.h"
#include "jail/private_folder.h"
#include "jail/process_setup.h"
#include "jail/root.h"
#include "jail/selinux_label.h"
#include "jail/signals.h"
#include "jail/threads.h"
#include "jail/user_namespace.h"
#include "options/options.h"
#include "rpc/messages.h"
#include "rpc/roles.h"
#include "source/entrypoint.h"
#include "sys/files.h"
#include "sys/logger.h"
#include "wherry/system.h"

namespace wherry {
namespace {

using Message = JailChannel::Message;

// It keeps its address from Engine::prepare to Engine::run.
using Context = std::unique_ptr<const RuntimeContext>;

constexpr int kErrorExitCode = 1;

// For a failure after the handshake, when only the container's stderr is left.
[[noreturn]] void end_with(const std::exception& error) {
  tell_user(text("wherry: {}", trim(error.what())));
  end_guest(Exit{kErrorExitCode});
}

// Each public method is one mode's list of steps. It returns when the shim has said to start.
class Jail {
 public:
  Jail(Engine& engine, const pb::JailRequest& request, const JailChannel& shim)
      : engine_(engine),
        request_(request),
        shim_(shim),
        spec_(parse_spec(request.spec(), request.bundle())),
        process_(request.has_exec() ? parse_exec_process(request.exec().process(), spec_.process) : spec_.process),
        options_(parse_options(engine.info(), request.options(), spec_.annotations)),
        proc_(open_file("/proc", O_PATH | O_DIRECTORY)) {
    // The container's first process has the ports.
    if (request.has_exec()) options_.listen.clear();
  }

  void set_up_pause() {
    prepare_pause();
    build_container();
    apply_descriptor_limit(process_);
    if (container_must_fork(spec_)) fork_into_namespaces();
    run_create_hooks();
    enter_container_root();
    confine();
    await_start();
    run_start_hooks();
  }

  Context set_up_container() {
    // The sources of the spec's mounts may be closed to the root of a user namespace.
    open_lookup_root();
    build_container();
    // A compile can take minutes, which a process that is not yet confined must not spend in a shared PID namespace.
    Context context = receive_guest();
    if (container_must_fork(spec_)) fork_into_namespaces();
    run_create_hooks();
    prepare_engine(*context);
    if (needs_descriptor_folder(needs_)) descriptor_folder_ = clone_descriptor_folder();
    enter_container_root();
    confine();
    loader_->load(engine_, *context);
    await_start();
    run_start_hooks();
    start_lookups();
    return context;
  }

  Context set_up_exec() {
    const Fd container(request_.exec().container_pidfd());
    open_lookup_root();
    join_cgroup();
    Context context = receive_guest();
    if (exec_must_fork(spec_)) {
      join_pid_namespace(container.get());
      fork_into_namespaces();
    }
    // The engine has not yet said whether it needs this, but the container's mount namespace has no /proc to clone.
    descriptor_folder_ = clone_descriptor_folder();
    join_and_prepare_engine(container.get(), *context);
    refuse_plugins_beside_late_mounts(spec_, needs_);
    confine();
    loader_->load(engine_, *context);
    await_start();
    start_lookups();
    return context;
  }

 private:
  void open_lookup_root() {
    if (needs_lookup_root(options_)) lookup_root_.emplace(spec_);
  }

  void build_container() {
    const Fd user_namespace = open_user_namespace(spec_);
    root_ = build_mounts(spec_, user_namespace.get(), options_);
    // After the mounts, which meanwhile gave the shim time to make it. Before the namespaces, since it becomes the root
    // of the cgroup namespace.
    join_cgroup();
    enter_namespaces(spec_, user_namespace.get(), root_);
  }

  void join_cgroup() const {
    shim_.expect(Message::kCgroupMade);
    for (const auto& file : request_.cgroup_task_files()) write_control(AT_FDCWD, file, "0");
    apply_process_limits(process_);
  }

  Context receive_guest() const {
    Payload payload = receive_payload(shim_, descriptor_limit_of(process_));
    apply_descriptor_limit(process_);
    keep_usable_under_label(payload, spec_, process_);
    RuntimeContext::Parts parts{process_.args, guest_environment(process_.env, process_.cwd),
                                process_.cwd,  make_entrypoint(process_.args, std::move(payload.source)),
                                std::nullopt,  options_,
                                limits()};
    if (auto whole = payload.code.extract(kWholeSource)) parts.compiled = std::move(whole.mapped());
    parts.artifacts = std::move(payload.code);
    if (payload.later_code) parts.later_code.emplace(duplicate(payload.later_code->fd()).release());
    // The engine plans its threads by what is left to it.
    if (auto& threads = parts.limits.threads; threads && lookup_root_) {
      threads = std::max<std::uint64_t>(*threads - most_lookup_threads(limits()), 1);
    }
    return std::make_unique<RuntimeContext>(std::move(parts));
  }

  Limits limits() const {
    Limits limits;
    if (request_.memory_limit() > 0) limits.memory_bytes = request_.memory_limit();
    if (request_.cpu_limit() > 0) limits.cpus = request_.cpu_limit();
    if (request_.thread_limit() > 0) limits.threads = request_.thread_limit();
    return limits;
  }

  void fork_into_namespaces() const {
    continue_in_child([this](pid_t child) {
      Message message;
      message.mutable_forked()->set_pid(child);
      shim_.send(message);
    });
  }

  void run_create_hooks() const {
    if (spec_.hooks.empty()) return;
    with_kernel_file_systems(spec_, root_.get(), [this] {
      shim_.send(Message::kHostHooksDue);
      shim_.expect(Message::kHostHooksDone);
      run_own_hooks("createContainer");
    });
  }

  void prepare_engine(const RuntimeContext& context) {
    pin_name_lookup();
    set_memory_cgroup(request_.memory_cgroup());
    std::vector<KeptSocket> sockets;
    for (const auto& socket : request_.sockets()) sockets.push_back({socket.address(), socket.fd()});
    use_kept_sockets(std::move(sockets));
    needs_ = engine_.prepare(context);
    if (needs_.private_folder) make_private_folder(spec_);
  }

  // The engine may start threads, and a process with threads can no longer change namespace. So the namespaces come
  // first, and the host's files are brought back for the engine.
  void join_and_prepare_engine(int container, const RuntimeContext& context) {
    const Fd host_root = open_file("/", O_PATH | O_DIRECTORY);
    join_other_namespaces(spec_, container);
    const Fd container_root = open_file("/", O_PATH | O_DIRECTORY);
    change_root(host_root.get());
    prepare_engine(context);
    change_root(container_root.get());
  }

  void enter_container_root() {
    enter_root(spec_, options_, needs_, root_.get(), proc_.get());
    root_.reset();
  }

  // Once this returns, the process holds nothing that the container may not have.
  void confine() {
    if (process_.terminal) take_controlling_terminal();
    ::umask(process_.umask);
    const bool in_cwd = ::chdir(process_.cwd.c_str()) == 0;
    const Fd lookup_mount = lookup_root_ ? lookup_root_->take_mount() : Fd();
    close_open_folders(proc_.get(), {proc_.get(), descriptor_folder_.get(), lookup_mount.get(), private_folder()});
    ::clearenv();
    open_log({}, log_level(), "");  // Native code in the container could forge lines in the node's log.
    drop_privileges(lookup_mount);
    proc_.reset();
    // Some network file systems admit the container's user but not root.
    if (!in_cwd) check(::chdir(process_.cwd.c_str()), "enter process.cwd {}", process_.cwd);
  }

  // The threads that need a root of their own start here, at the last moment that they can.
  void drop_privileges(const Fd& lookup_mount) {
    Privileges privileges(process_, request_.seccomp(), proc_.get());
    privileges.drop_before_threads();
    std::set<pid_t> confined;
    if (RootedThread* thread = loader_.emplace(needs_, descriptor_folder_.get(), privileges).thread()) {
      confined.insert(thread->await_confinement());
    }
    if (lookup_mount) {
      lookup_thread_.emplace(lookup_mount.get(), privileges, "look up names for allowed_hosts");
      confined.insert(lookup_thread_->await_confinement());
    }
    drop_in_all_threads(privileges, proc_.get(), confined);
  }

  void await_start() {
    if (request_.ends_with_parent()) ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    shim_.send(Message::kReady);
    // Closing a mount makes the kernel wait, which now holds up nobody.
    descriptor_folder_.reset();
    shim_.expect(Message::kStart);
  }

  void run_start_hooks() const {
    if (!spec_.hooks.contains("startContainer")) return;
    run_own_hooks("startContainer");
    shim_.send(Message::kStartHooksDone);
  }

  void run_own_hooks(const std::string& stage) const {
    run_hooks(stage, {spec_, log_subject(), request_.bundle(), ::getpid()});
  }

  void start_lookups() {
    if (!lookup_root_) return;
    try {
      std::move(*lookup_root_).fill();
    } catch (const Error& error) {
      end_with(error);
    }
    const auto threads = std::make_shared<LookupThreads>(most_lookup_threads(limits()));
    lookup_thread_->give([threads] { threads->serve(); });
    route_lookups([threads](const std::function<void()>& lookup) { threads->run(lookup); });
  }

  Engine& engine_;
  const pb::JailRequest& request_;
  const JailChannel& shim_;
  const Spec spec_;
  const ProcessSpec process_;
  Options options_;
  Fd proc_;  // The host's.
  Fd root_;  // The container's, until it is entered.
  Needs needs_;
  Fd descriptor_folder_;
  std::optional<Loader> loader_;
  std::optional<LookupRoot> lookup_root_;
  std::optional<RootedThread> lookup_thread_;
};

// Leads the jail through one mode's steps. All that the set-up needed is freed on return, the channel included.
template <typename Result>
Result set_up(Engine& engine, pb::JailRequest given, Result (Jail::*steps)()) {
  const pb::JailRequest request = std::move(given);
  const JailChannel shim{Fd(request.channel_fd())};
  try {
    exit_on_signals();
    Jail jail(engine, request, shim);
    return (jail.*steps)();
  } catch (const std::exception& error) {
    shim.send_failure(error);
    // systemd cannot make a scope for a process that has exited, and that error would hide the real one.
    shim.await_close();
    ::_exit(kErrorExitCode);
  }
}

[[noreturn]] void run_guest(Engine& engine, const RuntimeContext& context) {
  ::malloc_trim(0);
  try {
    end_guest(engine.run(context));
  } catch (const std::exception& error) {
    end_with(error);
  }
}

}  // namespace

void jail_main(Engine& engine) {
  auto request = decode<pb::JailRequest>(enter_role(kJailRole));
  switch (request.mode_case()) {
    case pb::JailRequest::kPause:
      set_up(engine, std::move(request), &Jail::set_up_pause);
      ::malloc_trim(0);
      run_pause();
    case pb::JailRequest::kContainer:
      run_guest(engine, *set_up(engine, std::move(request), &Jail::set_up_container));
    case pb::JailRequest::kExec:
      run_guest(engine, *set_up(engine, std::move(request), &Jail::set_up_exec));
    case pb::JailRequest::MODE_NOT_SET:
      break;
  }
  fail(Code::InvalidArgument, "the jail's request names no mode");
}

}  // namespace wherry
