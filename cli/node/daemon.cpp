#include "node/daemon.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "node/distributions.h"
#include "sys/files.h"
#include "sys/text.h"

namespace wherry::cli {
namespace {

namespace fs = std::filesystem;

using Words = std::vector<std::string_view>;

// Go's flags take one dash or two, and the value after `=` or as the next word. The last one counts.
std::string flag_value(const Words& words, std::string_view name) {
  std::string value;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (!word->starts_with('-')) continue;
    const std::string_view flag = word->substr(word->starts_with("--") ? 2 : 1);
    const std::string_view given = flag.substr(0, flag.find('='));
    if (given != name && given != name.substr(0, 1)) continue;
    if (given != flag) {
      value = flag.substr(given.size() + 1);
    } else if (word + 1 != words.end()) {
      value = *++word;
    }
  }
  return value;
}

bool runs_a_subcommand(const Words& words) {
  return std::ranges::any_of(words, [](std::string_view word) {
    return word == "config" || word == "publish" || word == "oci-hook" || word == "--version";
  });
}

// An upgrade may have replaced the file, and k3s's is a link to a program that acts on the name that it is called by.
fs::path program_of(const fs::path& process) {
  const fs::path file = fs::read_symlink(process / "exe");
  const fs::path by_name = file.parent_path() / "containerd";
  return fs::exists(by_name) ? by_name : file;
}

// k3s may hide its containerd's arguments. Its programs are in DATA/data/VERSION/bin, or in /bin as in k3d.
std::string implied_config(const fs::path& program) {
  const fs::path in_data_folder = (program.parent_path() / "../../.." / kRancherConfig).lexically_normal();
  if (fs::exists(in_data_folder)) return in_data_folder;
  std::error_code missing;
  return fs::canonical(program, missing).filename() == "k3s" ? kK3s.config : kPlain.config;
}

std::optional<std::string> search_path_of(const fs::path& process, const fs::path& program) {
  const std::string environment = read_file(process / "environ");
  for (const auto variable : split(environment, '\0')) {
    if (variable.starts_with("PATH=")) return text("{}:{}", variable.substr(5), program.parent_path().string());
  }
  return std::nullopt;
}

std::string service_of(const fs::path& process) {
  constexpr std::string_view suffix = ".service";
  const std::string groups = read_file(process / "cgroup");
  for (const auto line : split(groups, '\n')) {
    const Words parts = split(line, '/');
    for (const auto part : parts | std::views::reverse) {
      if (part.ends_with(suffix)) return std::string(part.substr(0, part.size() - suffix.size()));
    }
  }
  return "";
}

// Any user can give a process that name, and the tool goes on to run its program and to write to its files.
bool is_this_users(const fs::path& process) {
  const std::string status = read_file(process / "status");
  const Words ids = split(status_field(status, "Uid"), '\t');
  return !ids.empty() &&
         std::ranges::all_of(ids, [](std::string_view id) { return parse_number<uid_t>(id) == ::geteuid(); });
}

std::optional<Daemon> daemon_at(const fs::path& process) {
  const std::string command_line = read_file(process / "cmdline");
  const Words words = split(command_line, '\0');
  if (words.empty() || fs::path(trim(words.front())).filename() != "containerd" || runs_a_subcommand(words)) return {};
  if (!is_this_users(process)) return {};
  if (!fs::equivalent(process / "root", "/") || !fs::equivalent(process / "ns/pid", "/proc/self/ns/pid")) return {};

  const auto path_flag = [&](std::string_view name) -> std::string {
    const std::string value = flag_value(words, name);
    return value.empty() ? "" : (fs::read_symlink(process / "cwd") / value).lexically_normal();
  };
  const fs::path program = program_of(process);
  const std::string config = path_flag("config");
  return Daemon{program, config.empty() ? implied_config(program) : config, path_flag("address"),
                search_path_of(process, program), service_of(process)};
}

}  // namespace

std::vector<Daemon> running_containerds() {
  std::vector<Daemon> daemons;
  std::error_code no_proc;
  for (const auto& entry : fs::directory_iterator("/proc", no_proc)) {
    if (!parse_number<unsigned>(entry.path().filename().string())) continue;
    try {
      // A child that has not yet become a shim looks like its parent.
      const auto daemon = daemon_at(entry.path());
      if (daemon && std::ranges::count(daemons, daemon->config, &Daemon::config) == 0) daemons.push_back(*daemon);
    } catch (const std::exception&) {
      continue;  // It has ended.
    }
  }
  return daemons;
}

}  // namespace wherry::cli
