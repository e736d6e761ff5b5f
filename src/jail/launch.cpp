#include "jail/launch.h"

#include <sched.h>

#include <algorithm>
#include <csignal>

#include "jail/mount_options.h"
#include "jail/namespaces.h"
#include "jail/seccomp.h"
#include "jail/steps.h"
#include "rpc/messages.h"
#include "sys/sockets.h"

namespace wherry {
namespace {

void go_ahead(const Fd& channel) { send_message(channel.get(), "go"); }

// Unset once the jail has died.
std::optional<pb::JailReport> next_report(const Fd& channel, const Cancellation* cancellation) {
  wait_readable(channel.get(), kNever, cancellation);
  const auto message = receive_message(channel.get());
  if (!message) return std::nullopt;
  auto report = decode<pb::JailReport>(*message);
  if (report.has_error()) throw Error(static_cast<Code>(report.error_code()), report.error());
  return report;
}

void describe_limits(const Resources& resources, pb::JailRequest& request) {
  request.set_memory_limit(std::max<std::int64_t>(resources.memory_limit.value_or(0), 0));
  request.set_thread_limit(std::max<std::int64_t>(resources.pids.value_or(0), 0));
  request.set_cpu_limit(static_cast<double>(resources.cpu_quota.value_or(0)) /
                        static_cast<double>(resources.cpu_period.value_or(100'000)));
}

Process spawn_jail(const JailSite& site, const JailOrder& order, int channel, int cgroup_fd) {
  RoleLaunch launch(site.executables.command(order.program ? site.runner : "", kJailRole));
  launch.command.args.push_back(site.id);
  std::ranges::copy(order.stdio, launch.command.fds.begin());
  launch.command.cgroup_fd = cgroup_fd;

  pb::JailRequest request;
  request.set_bundle(site.bundle);
  request.set_spec(site.spec.document);
  request.set_options(site.settings.toml);
  request.set_seccomp(cached_seccomp(site.spec.seccomp));
  request.set_channel_fd(launch.pass(channel));
  describe_limits(site.spec.resources, request);
  for (auto& file : site.cgroup.files().v1_task_files()) request.add_cgroup_task_files(std::move(file));
  request.set_is_pause(!order.program);
  if (!order.process.empty()) {
    request.set_process(order.process);
    request.set_container_pidfd(launch.pass(order.container_pidfd));
  } else if (can_start_in_pid_namespace(site.spec)) {
    launch.command.clone_flags = CLONE_NEWPID;
  }
  launch.set_request(request.SerializeAsString());
  return spawn(launch.command);
}

[[noreturn]] void explain_death(Process& process, const Cgroup& cgroup) {
  const ExitStatus status = process.reap();
  if (status.signal == SIGKILL && cgroup.oom_kills() > 0) {
    fail(Code::ResourceExhausted,
         "the container ran out of memory before its guest could start; raise its memory limit");
  }
  fail(Code::Internal, "the container's process {} before its guest could start", status.describe());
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

ReadyJail launch_jail(const JailSite& site, const JailOrder& order) {
  const bool is_exec = !order.process.empty();
  auto [channel, jails_end] = make_channel();
  const Fd start_in = is_exec ? site.cgroup.files().open_v2() : site.cgroup.before_spawn(site.spec.resources);
  Process process = spawn_jail(site, order, jails_end.get(), start_in.get());
  jails_end.reset();
  if (!is_exec) site.cgroup.after_spawn(process.pid(), site.spec.resources);
  go_ahead(channel);
  if (order.program) send_program(channel.get(), order.program());

  for (;;) {
    const auto report = next_report(channel, order.cancellation);
    if (!report) explain_death(process, site.cgroup.files());
    if (report->has_ready()) return {std::move(process), std::move(channel)};
    if (report->has_forked_pid()) {
      process.reap();
      process = Process::adopt(report->forked_pid());
    } else {
      for (const char* stage : {"prestart", "createRuntime"}) {
        run_hooks(stage, {site.spec, site.id, site.bundle, process.pid()}, order.cancellation);
      }
      go_ahead(channel);
    }
  }
}

void release_jail(Fd channel, bool await_hooks, const Cancellation* cancellation) {
  go_ahead(channel);
  if (await_hooks && !next_report(channel, cancellation)) {
    fail(Code::Internal, "the container's process ended during its startContainer hooks");
  }
}

}  // namespace wherry
