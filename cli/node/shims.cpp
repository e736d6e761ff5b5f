#include "node/shims.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <future>
#include <set>

#include "io/program_output.h"
#include "oci/json.h"
#include "sys/fail.h"
#include "sys/files.h"
#include "sys/process.h"

namespace wherry::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "containerd-shim-";
constexpr std::array<std::string_view, 2> kVersions{"v1", "v2"};

// What a file's name says. An engine's name becomes a RuntimeClass's handler, which is a DNS label.
std::optional<Shim> named_like_a_shim(const fs::path& path) {
  const std::string file = path.filename();
  const std::size_t dash = file.rfind('-');
  if (!file.starts_with(kPrefix) || dash <= kPrefix.size()) return {};
  Shim shim{.engine = file.substr(kPrefix.size(), dash - kPrefix.size()),
            .path = path,
            .abilities = std::nullopt,
            .version = file.substr(dash + 1)};
  const bool is_label = shim.engine.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos;
  // Every node has runc's, which is slow to ask.
  if (!is_label || shim.engine == "runc" || std::ranges::count(kVersions, shim.version) == 0) return {};
  return shim;
}

std::vector<fs::path> folders_to_search(const std::string& folder) {
  if (!folder.empty()) return {fs::absolute(folder).lexically_normal()};
  std::vector<fs::path> folders{tool_folder()};
  const std::string search_path = text("{}:{}", environment_value("PATH").value_or(""), kServicePath);
  std::ranges::copy(split(search_path, ':'), std::back_inserter(folders));
  std::erase_if(folders, [](const fs::path& path) { return path.is_relative(); });
  // A PATH names the large folders several times, also through links.
  std::set<fs::path> seen;
  std::erase_if(folders, [&](const fs::path& path) {
    std::error_code missing;
    return !seen.insert(fs::canonical(path, missing)).second;
  });
  return folders;
}

Abilities read_abilities(const Json& description) {
  Abilities abilities{.runs_components = member_as<bool>(description, "runsComponents"),
                      .compiles = member(description, "compilation") != "none",
                      .imports = {},
                      .layer_types = member_as<std::vector<std::string>>(description, "layerTypes"),
                      .manifest = {member_as<std::string>(description, "manifestLayerType"),
                                   member_as<std::string>(description, "manifestFile")}};
  for (const Json& import : member(description, "imports")) {
    abilities.imports.push_back({member_as<std::string>(import, "name"), member_as<std::string>(import, "plugin")});
  }
  return abilities;
}

Finding read_finding(const Json& finding) {
  using enum Finding::Level;
  const Json& level = member(finding, "level");
  const Finding::Level trouble = level == "warning" ? Warning : Fault;
  return {level == "ok" ? Ok : trouble, member_as<std::string>(finding, "subject"),
          member_as<std::string>(finding, "text"), member_as<std::string>(finding, "remedy")};
}

std::string ask(const Shim& shim, const char* action, const std::string& options) {
  const Fd file = sealed_file("options", options);
  return output_of({shim.path, "-options", fd_path(STDIN_FILENO), action}, file.get());
}

}  // namespace

std::optional<std::string> find_on_path(std::string_view search_path, const std::string& name) {
  for (const auto folder : split(search_path, ':')) {
    if (auto found = find_executable(text("{}/{}", folder, name))) return found;
  }
  return std::nullopt;
}

std::string Shim::runtime_type() const { return text("io.containerd.{}.{}", engine, version); }

std::string Shim::file_name() const { return text("{}{}-{}", kPrefix, engine, version); }

std::optional<std::string> Shim::default_path() const { return find_on_path(kServicePath, file_name()); }

bool Shim::is_at(const std::string& other_path) const {
  std::error_code missing;
  return fs::equivalent(path, other_path, missing);
}

void Shim::check_options(const std::string& options) const { ask(*this, "check-options", options); }

std::vector<Finding> Shim::diagnose(const std::string& options) const {
  std::vector<Finding> findings;
  for (const Json& finding : parse_json(ask(*this, "diagnose", options), "the diagnosis of " + path)) {
    findings.push_back(read_finding(finding));
  }
  return findings;
}

std::optional<Shim> shim_at(const std::string& path) {
  std::optional<Shim> shim = named_like_a_shim(path);
  if (!shim) return std::nullopt;
  try {
    // Given -v, a shim that lacks the action prints its version and does nothing else.
    const std::string answer = output_of({path, "-v", "describe"});
    if (::strcasestr(answer.c_str(), "wherry") == nullptr) return std::nullopt;
    if (answer.starts_with('{')) shim->abilities = read_abilities(parse_json(answer, path));
    return shim;
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::vector<Shim> find_shims(const std::string& folder) {
  std::vector<std::future<std::optional<Shim>>> answers;
  for (const fs::path& place : folders_to_search(folder)) {
    if (::access(place.c_str(), R_OK) != 0) continue;
    for (const auto& name : list_dir(open_file(place, O_RDONLY).get())) {
      if (named_like_a_shim(name)) answers.push_back(std::async(std::launch::async, shim_at, (place / name).string()));
    }
  }
  std::vector<Shim> shims;
  for (auto& answer : answers) {
    const auto shim = answer.get();
    if (shim && std::ranges::count(shims, shim->engine, &Shim::engine) == 0) shims.push_back(*shim);
  }
  std::ranges::sort(shims, {}, &Shim::engine);
  return shims;
}

std::string tool_folder() {
  std::error_code no_proc;
  return fs::read_symlink("/proc/self/exe", no_proc).parent_path();
}

std::string shim_for(const std::string& engine, const std::string& folder, const std::string& own_folder) {
  for (const std::string_view version : kVersions) {
    const auto beside = named_like_a_shim(fs::path(own_folder) / text("{}{}-{}", kPrefix, engine, version));
    if (folder.empty() && beside && beside->engine == engine && ::access(beside->path.c_str(), X_OK) == 0)
      return beside->path;
  }
  for (const Shim& shim : find_shims(folder)) {
    if (shim.engine == engine) return shim.path;
  }
  fail(Code::NotFound, "found no Wherry shim for {} {}; install it, or choose another --engine", quote(engine),
       search_place(folder));
}

std::string search_place(const std::string& folder) {
  return folder.empty() ? "beside this tool or on the PATH" : "in " + folder;
}

std::vector<Shim> require_shims(const std::string& folder) {
  std::vector<Shim> shims = find_shims(folder);
  if (shims.empty()) {
    fail(Code::NotFound, "found no Wherry shim {}; install the shims, or name their folder with --shim-dir",
         search_place(folder));
  }
  return shims;
}

}  // namespace wherry::cli
