#include "shim/create.h"

#include "bootstrap.pb.h"
#include "jail/container_files.h"
#include "jail/rootfs.h"
#include "options/node_options.h"
#include "shim/record.h"
#include "shim/runc_options.h"
#include "source/choose.h"
#include "source/docker_init.h"
#include "sys/files.h"
#include "sys/logger.h"
#include "sys/span.h"

namespace wherry {
namespace {

std::string runtime_table(const pb::Any& options) {
  if (options.type_url().empty() || runc_options(options)) return "";
  if (!options.type_url().ends_with("runtimeoptions.v1.Options")) {
    fail(Code::InvalidArgument, "the runtime's options are of the unknown type {}", quote(options.type_url()));
  }
  const auto given = decode<pb::RuntimeOptions>(options.value());
  return given.config_path().empty() ? given.config_body() : read_file(given.config_path(), kMaxOptionsSize);
}

Settings read_settings(const Pod& pod, const pb::CreateRequest& request, const Spec& spec,
                       const Cancellation& cancellation) {
  const auto runc = runc_options(request.options());
  if (!runc)
    return {pod.engine_info, node_options(pod.engine_info, runtime_table(request.options())), spec.annotations};
  // A task's options hide the runtime's, which still hold: they may be what forbids native code.
  const auto record = Containerd(pod.containerd_address, pod.name_space, &cancellation).container(request.id());
  const std::string table = record ? runtime_table(record->runtime().options()) : "";
  Settings settings(pod.engine_info, node_options(pod.engine_info, table), spec.annotations);
  settings.options.systemd_cgroup |= runc->systemd_cgroup();
  if (settings.options.oci_runtime.empty()) settings.options.oci_runtime = runc->binary_name();
  return settings;
}

std::optional<Source> find_source(const Pod& pod, const std::string& id, const CommandFile& command,
                                  const Cancellation& cancellation) {
  const Span span("find source");
  Containerd containerd(pod.containerd_address, pod.name_space, &cancellation);
  return choose_source(containerd, id, command, pod.engine_info);
}

Created build(Pod& pod, const pb::CreateRequest& request, Deadline deadline, const Cancellation& cancellation) {
  Spec spec = without_docker_init(read_spec(request.bundle()));
  Settings settings = read_settings(pod, request, spec, cancellation);
  if (settings.options.log_level) set_log_level(*settings.options.log_level);
  const bool is_sandbox = spec.is_pod_sandbox();
  Created created;
  created.needs_host_mount = !spec.hooks.empty() || request.rootfs().empty();
  created.has_own_pid_namespace = spec.has_own_pid_namespace();
  Blueprint blueprint{request.id(), request.bundle(), std::move(spec), std::move(settings), deadline};

  mount_rootfs(request, &cancellation);
  if (is_sandbox) {
    created.workload = make_pause_workload(pod, std::move(blueprint));
  } else if (const CommandFile command = find_command(pod.engine, blueprint.spec, request.rootfs());
             !command.is_native) {
    // It needs the jail whatever containerd says of its image, so the jail need not wait for the answer.
    created.workload = make_jailed_workload(pod, std::move(blueprint), [&, command] {
      const Source source = find_source(pod, request.id(), command, cancellation).value();
      return FoundSource{source, fixed_sha256(command, source)};
    });
  } else if (const auto source = find_source(pod, request.id(), command, cancellation)) {
    created.workload = make_jailed_workload(pod, std::move(blueprint), [source] { return FoundSource{*source}; });
  } else {
    const auto runc = runc_options(request.options()).value_or(pb::RuncOptions());
    created.workload = make_native_workload(pod, std::move(blueprint), runc);
    created.needs_host_mount = true;
    created.signal_sender = send_signal;
  }
  created.first.stdio = open_stdio(stdio_uris(request), request.id(), pod.name_space, &cancellation);
  created.workload->create(created.first, request.terminal(), cancellation);
  return created;
}

}  // namespace

Created create_container(Pod& pod, const pb::CreateRequest& request, Deadline deadline,
                         const Cancellation& cancellation) {
  if (!request.checkpoint().empty()) fail(Code::InvalidArgument, "Wherry cannot restore a container from a checkpoint");
  try {
    return build(pod, request, deadline, cancellation);
  } catch (const std::exception&) {
    try {
      destroy_container(request.bundle());
    } catch (const Error& error) {
      log(LogLevel::Error, text("cannot clean up after a failed create: {}", error.what()));
    }
    throw;
  }
}

}  // namespace wherry
