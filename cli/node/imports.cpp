#include "node/imports.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <set>

namespace wherry::cli {
namespace {

namespace fs = std::filesystem;

bool has_wildcards(const std::string& text) { return text.find_first_of("*?[\\") != std::string::npos; }

// Go negates a class only with `^`, and has no named classes.
bool matches(const std::string& pattern, const std::string& name) {
  std::string posix;
  bool in_class = false;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const char letter = pattern[at];
    if (in_class && (letter == '!' || letter == '[')) posix += '\\';
    posix += letter;
    if (letter == '\\' && at + 1 < pattern.size()) posix += pattern[++at];
    if (letter == '[' || letter == ']') in_class = letter == '[';
  }
  return ::fnmatch(posix.c_str(), name.c_str(), FNM_PATHNAME) == 0;
}

// The folder before the first wildcard, and the rest.
std::pair<fs::path, fs::path> split_at_wildcard(const fs::path& pattern) {
  fs::path folder;
  fs::path rest;
  for (const fs::path& part : pattern) (rest.empty() && !has_wildcards(part) ? folder : rest) /= part;
  return {folder, rest};
}

fs::path resolved(const fs::path& path) {
  std::error_code unreadable;
  const fs::path real = fs::weakly_canonical(path, unreadable);
  return unreadable ? path : real;
}

// The entry itself may be a link, as in a folder that a ConfigMap fills.
fs::path with_resolved_folder(const fs::path& path) { return resolved(path.parent_path()) / path.filename(); }

std::set<fs::path> matches_in(const std::set<fs::path>& folders, const std::string& pattern) {
  std::set<fs::path> found;
  for (const fs::path& folder : folders) {
    std::error_code not_a_folder;
    for (const auto& entry : fs::directory_iterator(folder, not_a_folder)) {
      if (matches(pattern, entry.path().filename())) found.insert(entry.path());
    }
  }
  return found;
}

}  // namespace

bool is_same_path(const std::string& one, const std::string& other) { return resolved(one) == resolved(other); }

Import::Import(const std::string& importer, const std::string& entry)
    : path_((fs::path(importer).parent_path() / entry).lexically_normal()) {
  while (path_.size() > 1 && path_.ends_with('/')) path_.pop_back();
}

bool Import::covers(const std::string& path) const {
  if (!is_pattern()) return is_same_path(path_, path);
  const auto [folder, rest] = split_at_wildcard(path_);
  const fs::path inside = with_resolved_folder(path).lexically_relative(resolved(folder));
  return matches(path_, path) || (!inside.empty() && *inside.begin() != ".." && matches(rest, inside));
}

std::vector<std::string> Import::files(const std::vector<std::string>& planned) const {
  if (!is_pattern()) return {path_};
  const auto [folder, rest] = split_at_wildcard(path_);
  std::set<fs::path> found{folder};
  for (const fs::path& part : rest) found = matches_in(found, part);
  for (const auto& path : planned) {
    if (!fs::exists(path) && covers(path)) {
      found.insert(folder / with_resolved_folder(path).lexically_relative(resolved(folder)));
    }
  }
  std::erase_if(found, [](const fs::path& path) { return fs::is_directory(path); });
  return {found.begin(), found.end()};
}

std::optional<std::string> Import::own_file() const {
  const auto [folder, rest] = split_at_wildcard(path_);
  if (!is_pattern() || rest.has_parent_path()) return std::nullopt;
  std::string spelled_out = rest;
  spelled_out.replace(spelled_out.find('*'), 1, "wherry");
  std::erase(spelled_out, '*');
  for (const std::string& name : {std::string("wherry.toml"), std::string("99-wherry.toml"), spelled_out}) {
    if (!has_wildcards(name) && matches(rest, name)) return folder / name;
  }
  return std::nullopt;
}

}  // namespace wherry::cli
