#include "jail/launch.h"

#include <sched.h>

#include <algorithm>
#include <csignal>

#include "jail/mount_options.h"
#include "jail/namespaces.h"
#include "jail/seccomp.h"
#include "jail/steps.h"
#include "sys/fail.h"
#include "sys/sockets.h"

namespace wherry {
namespace {

using Message = JailChannel::Message;

Process spawn_jail(const JailSite& site, const JailOrder& order, int channel, int cgroup_fd) {
  const bool is_pause = std::holds_alternative<PauseMode>(order.mode);
  RoleLaunch launch(site.executables.command(is_pause ? "" : site.runner, kJailRole));
  launch.command.args.push_back(site.id);
  std::ranges::copy(order.stdio, launch.command.fds.begin());
  launch.command.cgroup_fd = cgroup_fd;

  pb::JailRequest request;
  request.set_bundle(site.bundle);
  request.set_spec(site.spec.document);
  request.set_options(site.settings.toml);
  request.set_seccomp(cached_seccomp(site.spec.seccomp));
  request.set_channel_fd(launch.pass(channel));
  request.set_memory_limit(order.limits.memory_bytes.value_or(0));
  request.set_cpu_limit(order.limits.cpus.value_or(0));
  request.set_thread_limit(order.limits.threads.value_or(0));
  if (site.cgroup != nullptr) {
    for (auto& file : site.cgroup->files().v1_task_files()) request.add_cgroup_task_files(std::move(file));
    request.set_memory_cgroup(site.cgroup->files().folder("memory").value_or(""));
  }
  request.set_ends_with_parent(site.cgroup == nullptr);
  for (const auto& [address, fd] : order.sockets) {
    pb::KeptSocket& socket = *request.add_sockets();
    socket.set_address(address);
    socket.set_fd(launch.pass(fd));
  }
  if (const auto* exec = std::get_if<ExecMode>(&order.mode)) {
    request.mutable_exec()->set_process(exec->process_json);
    request.mutable_exec()->set_container_pidfd(launch.pass(exec->container_pidfd));
  } else if (is_pause) {
    request.mutable_pause();
  } else {
    request.mutable_container();
  }
  if (!request.has_exec() && can_start_in_pid_namespace(site.spec)) launch.command.clone_flags = CLONE_NEWPID;
  launch.set_request(request.SerializeAsString());
  return spawn(launch.command);
}

}  // namespace

void check_jail_support(const Spec& spec, const Options& options) {
  std::vector<std::string> fields = spec.unsupported;
  std::ranges::copy(spec.process.unsupported, std::back_inserter(fields));
  std::ranges::copy(spec.resources.unsupported, std::back_inserter(fields));
  if (!parse_mount_options({spec.root_propagation}).data.empty()) fields.emplace_back("linux.rootfsPropagation");
  if (!fields.empty()) fail(Code::InvalidArgument, "Wherry cannot apply {} to a Wasm container", join(fields, ", "));
  if (!options.allow_native && spec.hooks.contains("startContainer")) {
    fail(Code::PermissionDenied,
         "hooks.startContainer would run native code from the container, and allow_native is false");
  }
  check_namespaces(spec);
}

JailLaunch::JailLaunch(const JailSite& site, const JailOrder& order, const Cancellation& cancellation)
    : site_(site), is_exec_(std::holds_alternative<ExecMode>(order.mode)), cancellation_(cancellation) {
  auto [own_end, jails_end] = make_channel();
  channel_ = JailChannel(std::move(own_end));
  const ContainerCgroup* const cgroup = site.cgroup;
  Fd start_in;
  if (cgroup != nullptr) start_in = is_exec_ ? cgroup->files().open_v2() : cgroup->before_spawn(site.spec.resources);
  process_ = spawn_jail(site, order, jails_end.get(), start_in.get());
  if (cgroup != nullptr && !is_exec_) cgroup->after_spawn(process_.pid(), site.spec.resources);
  channel_.send(Message::kCgroupMade);
}

// With its process group: a child that it started before it joined the cgroup would be left over.
JailLaunch::~JailLaunch() {
  if (process_) ::kill(-process_.pid(), SIGKILL);
}

// The spec, not the jail, says which steps are due. All but the last come before the jail runs anything untrusted.
ReadyJail JailLaunch::await_ready() && {
  try {
    if (is_exec_ ? exec_must_fork(site_.spec) : container_must_fork(site_.spec)) follow_fork();
    if (!is_exec_ && !site_.spec.hooks.empty()) run_host_hooks();
    channel_.expect(Message::kReady, &cancellation_);
  } catch (const JailChannel::Closed&) {
    explain_death();
  }
  return {std::move(process_), std::move(channel_)};
}

// The child is this process's once its parent has exited.
void JailLaunch::follow_fork() {
  const pid_t child = channel_.expect(Message::kForked, &cancellation_).forked().pid();
  process_.reap();
  process_ = Process::adopt(child);
}

void JailLaunch::run_host_hooks() const {
  channel_.expect(Message::kHostHooksDue, &cancellation_);
  for (const char* stage : {"prestart", "createRuntime"}) {
    run_hooks(stage, {site_.spec, site_.id, site_.bundle, process_.pid()}, &cancellation_);
  }
  channel_.send(Message::kHostHooksDone);
}

void JailLaunch::explain_death() {
  // It may only have closed the channel. One that is already exiting keeps its status.
  process_.signal(SIGKILL);
  const ExitStatus status = process_.reap();
  if (status.signal == SIGKILL && site_.cgroup != nullptr && site_.cgroup->files().oom_kills() > 0) {
    fail(Code::ResourceExhausted,
         "the container ran out of memory before its guest could start; raise its memory limit");
  }
  fail(Code::Internal, "the container's process {} before its guest could start", status.describe());
}

void start_jail(JailChannel channel, bool await_hooks, const Cancellation* cancellation) {
  const JailChannel closing = std::move(channel);
  closing.send(Message::kStart);
  try {
    if (await_hooks) closing.expect(Message::kStartHooksDone, cancellation);
  } catch (const JailChannel::Closed&) {
    fail(Code::Internal, "the container's process ended during its startContainer hooks");
  }
}

}  // namespace wherry
