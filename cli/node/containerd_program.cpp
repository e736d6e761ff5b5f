#include "node/containerd_program.h"

#include <algorithm>
#include <iterator>

#include "io/program_output.h"
#include "sys/text.h"

namespace wherry::cli {
namespace {

bool is_about_a_runtime(const KeyPath& path) { return path.size() > 5 && path[3] == "runtimes"; }

// containerd 1 fills in a runtime's other keys only while it is not listed.
bool says_what_runs(const KeyPath& path) {
  return path[5] == "runtime_type" || path[5] == "runtime_path" || path[5] == "options";
}

bool is_unset(const std::string& value) {
  return value == "false" || value == "0" || value == "''" || value == "\"\"" || value == "[]";
}

}  // namespace

Version parse_version(std::string_view version) {
  if (version.starts_with('v')) version.remove_prefix(1);
  Version numbers;
  for (const auto part : split(version.substr(0, version.find_first_not_of("0123456789.")), '.')) {
    numbers.push_back(parse_number<unsigned>(part).value_or(0));
  }
  return numbers;
}

std::string containerd_version(const std::string& program) {
  // It prints its name, its package, its version and its revision.
  const std::string banner = output_of({program, "--version"});
  const auto words = split(trim(banner), ' ');
  return std::string(words.size() > 2 ? words[2] : "");
}

TomlFile dump_config(const std::string& program, const std::string& config) {
  return {config, output_of({program, "--config", config, "config", "dump"})};
}

std::vector<std::string> disturbed_settings(const TomlFile& before, const TomlFile& after) {
  const auto now = after.values();
  std::vector<std::string> disturbed;
  for (const auto& [path, value] : before.values()) {
    if (path.front() == "imports" || path.front() == "version") continue;
    if (is_about_a_runtime(path) && (is_unset(value) || !says_what_runs(path))) continue;
    const auto found = now.find(path);
    if (found == now.end() ? !is_unset(value) : found->second != value) disturbed.push_back(key_text(path));
  }
  return disturbed;
}

}  // namespace wherry::cli
