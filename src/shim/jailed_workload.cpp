#include <mutex>

#include "jail/container_files.h"
#include "jail/launch.h"
#include "shim/load_guest.h"
#include "shim/record.h"
#include "shim/workload.h"
#include "source/choose.h"
#include "sys/fail.h"
#include "sys/span.h"

namespace wherry {
namespace {

std::string cgroups_path_of(const Pod& pod, const Blueprint& blueprint) {
  if (auto path = blueprint.spec.cgroups_path.value_or(""); !path.empty()) return path;
  const std::string name = text("{}-{}", pod.name_space, blueprint.id);
  return (blueprint.settings.options.systemd_cgroup ? ":wherry:" : "/wherry-") + name;
}

void connect(StdioFiles& stdio, bool terminal, const ProcessSpec& process) {
  if (terminal != process.terminal)
    fail(Code::InvalidArgument, "the request and process.terminal disagree about a terminal");
  if (terminal) return stdio.connect_terminal(process.console_size);
  stdio.connect_streams(process);
}

// The limits that an engine plans by, as Update leaves them.
class CurrentLimits {
 public:
  explicit CurrentLimits(const Resources& resources) { update(resources); }

  void update(const Resources& resources) {
    const std::scoped_lock lock(mutex_);
    memory_ = resources.memory_limit.value_or(memory_);
    cpu_quota_ = resources.cpu_quota.value_or(cpu_quota_);
    cpu_period_ = resources.cpu_period.value_or(cpu_period_);
    pids_ = resources.pids.value_or(pids_);
  }

  Limits get() const {
    const std::scoped_lock lock(mutex_);
    Limits limits;
    if (memory_ > 0) limits.memory_bytes = memory_;
    if (cpu_quota_ > 0) limits.cpus = static_cast<double>(cpu_quota_) / static_cast<double>(cpu_period_);
    if (pids_ > 0) limits.threads = pids_;
    return limits;
  }

 private:
  mutable std::mutex mutex_;
  std::int64_t memory_ = -1;
  std::int64_t cpu_quota_ = -1;
  std::int64_t cpu_period_ = 100'000;
  std::int64_t pids_ = -1;
};

// What the pod's pause and a guest have in common.
class JailedWorkload : public Workload {
 public:
  void create(Launched& first, bool terminal, const Cancellation& cancellation) final {
    connect(first.stdio, terminal, plan_.spec.process);
    cgroup_.require_unused();
    save_record(plan_.bundle, {plan_.id, cgroups_path_of(pod_, plan_), plan_.spec.hooks.contains("poststop")});
    ReadyJail jail = launch_first(first.stdio, cancellation);
    pid_ = jail.process.pid();
    first.process = std::move(jail.process);
    channel_ = std::move(jail.channel);
  }

  bool start_at_once() final {
    if (!plan_.spec.hooks.empty()) return false;
    start_jail(std::move(channel_), false, nullptr);
    return true;
  }

  void start(const Cancellation& cancellation) final {
    start_jail(std::move(channel_), plan_.spec.hooks.contains("startContainer"), &cancellation);
    run_hooks("poststart", {plan_.spec, plan_.id, plan_.bundle, pid_}, &cancellation);
  }

  void update(const std::string& resources_json) const final {
    const Resources resources = parse_resources(resources_json);
    cgroup_.update(resources);
    limits_.update(resources);
  }

  void set_paused(bool paused) const final { cgroup_.files().set_frozen(paused); }
  const Cgroup& cgroup() const final { return cgroup_.files(); }

 protected:
  JailedWorkload(Pod& pod, Blueprint blueprint)
      : pod_(pod), plan_(std::move(blueprint)), cgroup_(cgroups_path_of(pod, plan_)), limits_(plan_.spec.resources) {
    check_jail_support(plan_.spec, plan_.settings.options);
  }

  virtual ReadyJail launch_first(const StdioFiles& stdio, const Cancellation& cancellation) = 0;

  JailLaunch begin_launch(const JailMode& mode, const StdioFiles& stdio, const Cancellation& cancellation) const {
    const JailSite site{pod_.executables, pod_.engine_info.runner, plan_.id, plan_.bundle,
                        plan_.spec,       plan_.settings,          &cgroup_};
    return {site, {mode, stdio.process_fds(), limits_.get()}, cancellation};
  }

  Pod& pod_;
  const Blueprint plan_;
  const ContainerCgroup cgroup_;
  pid_t pid_ = 0;

 private:
  mutable CurrentLimits limits_;
  JailChannel channel_;
};

class PauseWorkload final : public JailedWorkload {
 public:
  PauseWorkload(Pod& pod, Blueprint blueprint) : JailedWorkload(pod, std::move(blueprint)) {}

  void exec(Launched& /*exec*/, const std::string& /*process_json*/, bool /*terminal*/, int /*container*/,
            const Cancellation& /*cancellation*/) const override {
    fail(Code::InvalidArgument, "cannot exec in a pod's sandbox container");
  }

 private:
  ReadyJail launch_first(const StdioFiles& stdio, const Cancellation& cancellation) override {
    const Span span("jail");
    return begin_launch(PauseMode{}, stdio, cancellation).await_ready();
  }
};

class GuestWorkload final : public JailedWorkload {
 public:
  GuestWorkload(Pod& pod, Blueprint blueprint, SourceFinder find_source)
      : JailedWorkload(pod, std::move(blueprint)), find_source_(std::move(find_source)) {
    require_enforced(pod.engine_info, plan_.settings.options);
  }

  void exec(Launched& exec, const std::string& process_json, bool terminal, int container,
            const Cancellation& cancellation) const override {
    if (!pod_.engine_info.allows_exec) {
      fail(Code::InvalidArgument,
           "cannot exec in a {} container: it serves one app, and has no commands; for a shell, use `kubectl debug`",
           pod_.engine_info.name);
    }
    const ProcessSpec process = parse_exec_process(process_json, plan_.spec.process);
    if (!process.unsupported.empty())
      fail(Code::InvalidArgument, "Wherry cannot apply {} to an exec", join(process.unsupported, ", "));
    std::optional<Source> other;
    with_files_of_running(plan_.spec, process, pid_, [&](const ContainerFiles& files) {
      // Otherwise the pid, and so the root, could be a stranger's.
      if (wait_readable(container, Clock::now()))
        fail(Code::FailedPrecondition, "cannot exec in {}: it has stopped", plan_.id);
      other = choose_exec_source(guest_->source(), plan_.spec.process, process, files, pod_.engine_info);
    });
    const Requester requester = asking(kNever, cancellation);
    CodeSupply guest = other ? CodeSupply(*other, std::nullopt) : *guest_;
    guest.supply(requester, process);
    connect(exec.stdio, terminal, process);

    const Span span("jail");
    const ExecMode mode{process_json, container};
    ReadyJail jail = load(begin_launch(mode, exec.stdio, cancellation), guest, requester, mode, exec.stdio);
    start_jail(std::move(jail.channel), false, &cancellation);
    exec.process = std::move(jail.process);
  }

 private:
  ReadyJail launch_first(const StdioFiles& stdio, const Cancellation& cancellation) override {
    const Span span("jail");
    // The jail builds its mounts and namespaces while the source is found and compiled.
    JailLaunch jail = begin_launch(ContainerMode{}, stdio, cancellation);
    const Requester requester = asking(plan_.deadline, cancellation);
    FoundSource found = std::exchange(find_source_, {})();
    guest_.emplace(std::move(found.source), std::move(found.fixed_sha256)).supply(requester, plan_.spec.process);
    return load(std::move(jail), *guest_, requester, ContainerMode{}, stdio);
  }

  ReadyJail load(JailLaunch first, CodeSupply& guest, const Requester& requester, const JailMode& mode,
                 const StdioFiles& stdio) const {
    return load_guest(std::move(first), guest, requester, [&] {
      if (!std::holds_alternative<ExecMode>(mode)) {
        cgroup_.destroy();
        run_hooks("poststop", {plan_.spec, plan_.id, plan_.bundle});
      }
      return begin_launch(mode, stdio, *requester.cancellation);
    });
  }

  Requester asking(Deadline deadline, const Cancellation& cancellation) const {
    return {pod_.engine, pod_.executables, plan_.settings, [this, &cancellation] { return image_name(cancellation); },
            deadline,    &cancellation};
  }

  std::string image_name(const Cancellation& cancellation) const {
    const auto named = plan_.spec.annotations.find("io.kubernetes.cri.image-name");
    if (named != plan_.spec.annotations.end()) return named->second;
    const auto record = Containerd(pod_.containerd_address, pod_.name_space, &cancellation).container(plan_.id);
    return record ? record->image() : "";
  }

  SourceFinder find_source_;
  std::optional<CodeSupply> guest_;
};

}  // namespace

std::unique_ptr<Workload> make_pause_workload(Pod& pod, Blueprint blueprint) {
  return std::make_unique<PauseWorkload>(pod, std::move(blueprint));
}

std::unique_ptr<Workload> make_jailed_workload(Pod& pod, Blueprint blueprint, SourceFinder find_source) {
  return std::make_unique<GuestWorkload>(pod, std::move(blueprint), std::move(find_source));
}

}  // namespace wherry
