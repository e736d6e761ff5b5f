#include "node/shims.h"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "sys/fail.h"
#include "sys/files.h"
#include "sys/process.h"

namespace wherry::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "containerd-shim-";
constexpr std::string_view kSuffix = "-v1";
constexpr std::string_view kServicePath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

// An engine's name becomes a RuntimeClass's handler, which is a DNS label.
std::optional<std::string> engine_of(std::string_view file) {
  if (file.size() <= kPrefix.size() + kSuffix.size() || !file.starts_with(kPrefix) || !file.ends_with(kSuffix))
    return {};
  std::string engine(file.substr(kPrefix.size(), file.size() - kPrefix.size() - kSuffix.size()));
  if (engine.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos) return {};
  return engine;
}

std::vector<fs::path> folders_to_search(const std::string& folder) {
  if (!folder.empty()) return {fs::absolute(folder).lexically_normal()};
  std::error_code no_proc;
  std::vector<fs::path> folders{fs::read_symlink("/proc/self/exe", no_proc).parent_path()};
  const std::string search_path = text("{}:{}", environment_value("PATH").value_or(""), kServicePath);
  std::ranges::copy(split(search_path, ':'), std::back_inserter(folders));
  std::erase_if(folders, [](const fs::path& path) { return path.is_relative(); });
  return folders;
}

}  // namespace

std::string Shim::runtime_type() const { return text("io.containerd.{}.v1", engine); }

std::optional<std::string> Shim::default_path() const {
  for (const auto folder : split(kServicePath, ':')) {
    if (auto found = find_executable(text("{}/{}{}{}", folder, kPrefix, engine, kSuffix))) return found;
  }
  return std::nullopt;
}

bool Shim::is_at(const std::string& other_path) const {
  std::error_code missing;
  return fs::equivalent(path, other_path, missing);
}

std::optional<Shim> shim_at(const std::string& path) {
  const auto engine = engine_of(fs::path(path).filename().string());
  if (!engine) return std::nullopt;
  try {
    const RunResult result = run({.args = {path, "-v"}, .env = own_environment()}, after(std::chrono::seconds(30)));
    if (result.status.number() != 0 || ::strcasestr(result.output.c_str(), "wherry") == nullptr) return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
  return Shim{*engine, path};
}

std::vector<Shim> find_shims(const std::string& folder) {
  std::vector<Shim> shims;
  for (const fs::path& place : folders_to_search(folder)) {
    if (::access(place.c_str(), R_OK) != 0) continue;
    for (const auto& name : list_dir(open_file(place, O_RDONLY).get())) {
      if (std::ranges::count(shims, engine_of(name).value_or(""), &Shim::engine) > 0) continue;
      if (const auto shim = shim_at(place / name)) shims.push_back(*shim);
    }
  }
  std::ranges::sort(shims, {}, &Shim::engine);
  return shims;
}

std::vector<Shim> require_shims(const std::string& folder) {
  std::vector<Shim> shims = find_shims(folder);
  if (shims.empty()) {
    fail(Code::NotFound, "found no Wherry shim {}; install the shims, or name their folder with --shim-dir",
         folder.empty() ? "beside this tool or on the PATH" : "in " + folder);
  }
  return shims;
}

}  // namespace wherry::cli
