#include "plan.h"

#include <cstdio>

#include "oci/json.h"
#include "sys/files.h"

namespace wherry::bench {
namespace {

Container read_container(const Json& described) {
  Container container{described.at("id"), described.at("spec").dump(), {}};
  for (const Json& entry : described.at("rootfs")) {
    pb::Mount& mount = container.rootfs.emplace_back();
    mount.set_type(member_as<std::string>(entry, "type"));
    mount.set_source(member_as<std::string>(entry, "source"));
    for (const Json& option : entry.at("options")) mount.add_options(option.get<std::string>());
  }
  return container;
}

}  // namespace

Plan read_plan(const std::string& path) {
  const Json described = parse_json(read_file(path), path);
  Plan plan{
      .mode = described.at("mode"),
      .shim = described.at("shim"),
      .containerd_namespace = described.at("namespace"),
      .containerd_address = described.at("address"),
      .folder = described.at("folder"),
      .containers = {},
      .count = described.at("count"),
      .expected_output = described.at("expected_output"),
      .exec_process = member(described, "exec_process").dump(),
  };
  for (const Json& container : described.at("containers")) plan.containers.push_back(read_container(container));
  return plan;
}

Samples::~Samples() {
  for (const auto& [name, value] : samples_) std::printf("%s %f\n", name.c_str(), value);
}

void Samples::add(std::string_view name, double value) {
  const std::scoped_lock lock(mutex_);
  samples_.emplace_back(name, value);
}

}  // namespace wherry::bench
