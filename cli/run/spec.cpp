#include "run/spec.h"

#include <unistd.h>

#include <filesystem>

#include "oci/json.h"
#include "options/option_values.h"
#include "sys/fail.h"
#include "sys/process.h"

namespace wherry::cli {
namespace {

Json bind_mount(const std::string& source, const std::string& destination, bool read_only) {
  return {{"type", "bind"},
          {"source", source},
          {"destination", destination},
          {"options", {"rbind", read_only ? "rro" : "rw"}}};
}

Json volume(std::string flag) {
  const std::string given = flag;
  const bool read_only = flag.ends_with(":ro");
  if (read_only || flag.ends_with(":rw")) flag.resize(flag.size() - 3);
  const std::size_t colon = flag.rfind(":/");
  if (colon == std::string::npos || colon == 0) {
    fail(Code::InvalidArgument, "--volume {} is not SOURCE:/DEST or SOURCE:/DEST:ro", quote(given));
  }
  std::error_code error;
  const auto source = std::filesystem::canonical(flag.substr(0, colon), error);
  if (error) fail(Code::InvalidArgument, "--volume {}: {}", quote(flag.substr(0, colon)), error.message());
  return bind_mount(source, flag.substr(colon + 1), read_only);
}

// A user cannot make devices. The other two are what a pod has from kubelet.
Json usual_mounts() {
  Json mounts = Json::array();
  for (const char* name : {"null", "zero", "full", "random", "urandom"}) {
    mounts.push_back(bind_mount(text("/dev/{}", name), text("/dev/{}", name), false));
  }
  mounts.push_back(bind_mount("/dev/null", "/dev/tty", false));
  for (const char* path : {"/etc/hosts", "/etc/resolv.conf"}) {
    if (::access(path, R_OK) == 0) mounts.push_back(bind_mount(path, path, true));
  }
  return mounts;
}

// A name alone passes on the variable of that name.
std::vector<std::string> environment(std::vector<std::string> entries, const std::vector<std::string>& flags) {
  for (const std::string& flag : flags) {
    if (flag.empty() || flag.starts_with('=')) fail(Code::InvalidArgument, "--env {} names no variable", quote(flag));
    if (flag.find('=') != std::string::npos) {
      entries.push_back(flag);
    } else if (const auto value = environment_value(flag.c_str())) {
      entries.push_back(text("{}={}", flag, *value));
    }
  }
  return entries;
}

std::uint64_t memory_limit(const std::string& flag) {
  try {
    return parse_size(flag).bytes;
  } catch (const Error& error) {
    fail(error.code(), "--memory: {}", error.what());
  }
}

}  // namespace

std::string spec_for(const RunRequest& request, const ImageDefaults& image, const std::string& root) {
  std::vector<std::string> args = image.entrypoint;
  std::ranges::copy(request.args.empty() ? image.args : request.args, std::back_inserter(args));
  if (args.empty()) args.emplace_back();
  const std::string workdir = request.workdir.empty() ? image.workdir : request.workdir;
  if (!request.workdir.empty() && !workdir.starts_with('/'))
    fail(Code::InvalidArgument, "--workdir {} is not an absolute path in the guest", quote(workdir));

  // Those of a pod's capabilities that concern files. For a user they reach only that user's own.
  const Json capabilities{"CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_FSETID"};
  Json spec{{"ociVersion", "1.1.0"}, {"root", {{"path", root}}}, {"mounts", usual_mounts()}};
  spec["process"] = {
      {"args", args},
      {"env", environment(image.env, request.env)},
      {"cwd", (std::filesystem::path("/") / workdir).string()},
      {"noNewPrivileges", true},
      {"capabilities", {{"bounding", capabilities}, {"permitted", capabilities}, {"effective", capabilities}}}};
  for (const std::string& flag : request.volumes) spec["mounts"].push_back(volume(flag));
  for (const char* type : {"mount", "pid", "ipc", "uts"}) spec["linux"]["namespaces"].push_back({{"type", type}});
  if (!request.memory.empty()) {
    if (const std::uint64_t limit = memory_limit(request.memory)) spec["linux"]["resources"]["memory"]["limit"] = limit;
  }
  try {
    return spec.dump();
  } catch (const Json::type_error&) {
    fail(Code::InvalidArgument, "an argument, variable or path is not UTF-8, which a container's must be");
  }
}

}  // namespace wherry::cli
