#include "source/docker_init.h"

#include <algorithm>

#include "oci/json.h"

namespace wherry {

Spec without_docker_init(Spec spec) {
  constexpr std::string_view kInit = "/sbin/docker-init";
  auto& args = spec.process.args;
  const bool is_wrapped = args.size() > 2 && args[0] == kInit && args[1] == "--";
  // Docker mounts its init. One that the image brings is the image's command.
  if (!is_wrapped || std::ranges::count(spec.mounts, kInit, &MountSpec::destination) == 0) return spec;

  args.erase(args.begin(), args.begin() + 2);
  Json document = parse_json(spec.document, "config.json");
  document["process"]["args"] = args;
  spec.document = document.dump();
  return spec;
}

}  // namespace wherry
