#include <filesystem>

#include "jail/cgroup/container_cgroup.h"
#include "shim/record.h"
#include "shim/workload.h"
#include "sys/fail.h"

namespace wherry {
namespace {

Record record_of(const Pod& pod, const Blueprint& blueprint, const pb::RuncOptions& runc) {
  const Options& options = blueprint.settings.options;
  if (!options.allow_native) {
    fail(Code::PermissionDenied,
         "the container's command is a native program, and the option allow_native is false, as it is by default on a "
         "node that sets network or allowed_hosts");
  }
  // crun takes that for the root cgroup, and freezes the whole node when it cleans up.
  if (blueprint.spec.cgroups_path == "") {
    fail(Code::InvalidArgument, "linux.cgroupsPath is empty; name a cgroup, or leave the field out");
  }
  const std::string path = blueprint.spec.cgroups_path.value_or("");
  const bool systemd = path.empty() ? options.systemd_cgroup : SystemdScope::parse(path).has_value();
  const std::string executable = find_oci_runtime(options.oci_runtime, {systemd, Cgroup::own().is_v2()});
  const std::string own_root = "/run/containerd/wherry-" + std::filesystem::path(executable).filename().native();
  const std::string state_root = text("{}/{}", runc.root().empty() ? own_root : runc.root(), pod.name_space);
  // Each runtime has its own idea of where a relative path starts.
  return {blueprint.id, systemd || path.starts_with('/') ? path : "", false,
          OciRuntime::Setup{executable, state_root, systemd}};
}

std::vector<std::string> create_flags(const pb::RuncOptions& runc) {
  std::vector<std::string> flags;
  if (runc.no_pivot_root()) flags.emplace_back("--no-pivot");
  if (runc.no_new_keyring()) flags.emplace_back("--no-new-keyring");
  return flags;
}

class NativeWorkload : public Workload {
 public:
  NativeWorkload(const Record& record, const OciRuntime::Setup& setup, Blueprint blueprint,
                 std::vector<std::string> flags)
      : record_(record),
        create_flags_(std::move(flags)),
        bundle_(blueprint.bundle),
        spec_(std::move(blueprint.spec)),
        runtime_(setup, record.id, bundle_) {}

  void create(Launched& first, bool terminal, const Cancellation& cancellation) override {
    if (!record_.cgroups_path.empty()) {
      const ContainerCgroup cgroup(record_.cgroups_path);
      cgroup.require_unused();
      cgroup_ = cgroup.files();
    }
    save_record(bundle_, record_);
    first.process = runtime_.create(create_flags_, connect(first.stdio, terminal, false, spec_.process), &cancellation);
    if (!cgroup_) cgroup_ = Cgroup::of_process(first.process.pid());
  }

  void start(const Cancellation& cancellation) override { runtime_.start(&cancellation); }

  // An exec can leave a daemon behind, which must not keep the client's FIFO open for ever.
  void exec(Launched& exec, const std::string& process_json, bool terminal, int /*container*/,
            const Cancellation& cancellation) const override {
    const ProcessSpec process = parse_exec_process(process_json, spec_.process);
    exec.process = runtime_.exec(process_json, connect(exec.stdio, terminal, true, process), &cancellation);
  }

  void set_paused(bool paused) const override { runtime_.set_paused(paused); }
  void update(const std::string& resources_json) const override { runtime_.update(resources_json); }
  const Cgroup& cgroup() const override { return cgroup_.value(); }

 private:
  NativeStdio connect(StdioFiles& stdio, bool terminal, bool relay, const ProcessSpec& process) const {
    if (terminal) return {.console = &stdio.console};
    stdio.connect_streams(process, relay);
    // Native programs open /dev/stdout by name, which takes permission.
    for (const Fd& fd : stdio.for_process) {
      if (fd)
        check(::fchown(fd.get(), host_id(spec_.mappings.uids, process.uid), -1), "hand stdio to the container's user");
    }
    return {.fds = stdio.process_fds()};
  }

  Record record_;
  std::vector<std::string> create_flags_;
  std::string bundle_;
  Spec spec_;
  OciRuntime runtime_;
  std::optional<Cgroup> cgroup_;
};

}  // namespace

std::unique_ptr<Workload> make_native_workload(Pod& pod, Blueprint blueprint, const pb::RuncOptions& runc) {
  const Record record = record_of(pod, blueprint, runc);
  return std::make_unique<NativeWorkload>(record, record.native.value(), std::move(blueprint), create_flags(runc));
}

}  // namespace wherry
