#include "node/registration.h"

#include <algorithm>
#include <filesystem>
#include <ranges>
#include <span>

#include "node/marked_lines.h"
#include "sys/fail.h"
#include "sys/files.h"

namespace wherry::cli {
namespace {

constexpr const char* kNewFileComment = "# `wherry uninstall` removes this file, unless you add to it.";
constexpr const char* kRuncType = "io.containerd.runc.v2";

// containerd 2 merges the files key by key. containerd 1, which may be what reads version 2, takes a plugin's whole
// table from the last file that has one.
std::span<TomlFile> files_in_force(ContainerdConfig& config) {
  if (config.version() >= 3) return config.files;
  for (TomlFile& file : config.files | std::views::reverse) {
    if (file.has(config.cri_table(file))) return {&file, 1};
  }
  return {&config.files.front(), 1};
}

// The last file with this key of the runtime, or else the last with the runtime, or else the first.
TomlFile& file_for(const ContainerdConfig& config, std::span<TomlFile> files, const std::string& runtime,
                   const std::string& key) {
  for (const bool with_key : {true, false}) {
    for (TomlFile& file : files | std::views::reverse) {
      const KeyPath table = config.runtimes_table(file) / runtime;
      if (file.has(with_key ? table / key : table)) return file;
    }
  }
  return files.front();
}

void register_shim(const ContainerdConfig& config, std::span<TomlFile> files, const Shim& shim) {
  check_name_is_free(config, shim);
  for (const auto& [key, value] : runtime_settings(config, shim)) {
    TomlFile& file = file_for(config, files, shim.engine, key);
    const KeyPath table = config.runtimes_table(file) / shim.engine;
    if (!file.has(table / key)) {
      file.add(table, key, value);
    } else if (key.ends_with("_annotations")) {
      if (!passes_annotations(file.strings_at(table / key))) file.add_to_array(table / key, kAnnotationPattern);
    } else if (file.string_at(table / key) == "") {
      fail(Code::FailedPrecondition, "{}: {} is empty; remove that line, or set it to {}", file.path(),
           key_text(table / key), value);
    }
  }
}

// Some versions of containerd read these and some do not, so either way an edit could change what runs.
void refuse_misplaced_runtimes(const ContainerdConfig& config) {
  const KeyPath old_name{"plugins", "io.containerd.grpc.v1.cri", "containerd", "runtimes"};
  for (const TomlFile& file : config.files) {
    if (file.has(old_name) && !file.has(config.runtimes_table(file))) {
      fail(Code::FailedPrecondition, "{} has its runtimes under [{}], which is version 2's name; move them to [{}]",
           file.path(), key_text(old_name), key_text(config.runtimes_table(file)));
    }
  }
}

// CRI does not start without its default runtime. runc is built in.
void keep_default_runtime(const ContainerdConfig& config, const TomlFile& before, const TomlFile& after) {
  for (const TomlFile& file : config.files) {
    const auto name = file.string_at(config.cri_table(file) / "containerd" / "default_runtime_name").value_or("runc");
    const KeyPath type = config.runtimes_table(before) / name / "runtime_type";
    if (name != "runc" && before.has(type) && !after.has(type)) {
      fail(Code::FailedPrecondition, "{} makes {} the default runtime; change default_runtime_name first", file.path(),
           name);
    }
  }
}

}  // namespace

std::string new_file_start() { return insert_marked_lines("", 0, {kNewFileComment}); }

void check_name_is_free(const ContainerdConfig& config, const Shim& shim) {
  const std::string type = config.runtime_string(shim.engine, {"runtime_type"});
  const std::string path = config.runtime_string(shim.engine, {"runtime_path"});
  const bool other_type = !type.empty() && type != shim.runtime_type() && !shim.is_at(type);
  if (other_type || (!path.empty() && !shim.is_at(path))) {
    fail(Code::AlreadyExists,
         "containerd already has a runtime {} that runs {}, not {}; remove or rename it in {}, or run `wherry "
         "uninstall` if it is an earlier install",
         shim.engine, other_type ? type : path, shim.path, config.files.front().path());
  }
}

std::vector<std::pair<std::string, std::string>> runtime_settings(const ContainerdConfig& config, const Shim& shim) {
  std::vector<std::pair<std::string, std::string>> settings{{"runtime_type", string_text(shim.runtime_type())}};
  if (!shim.is_at(shim.default_path().value_or(""))) settings.emplace_back("runtime_path", string_text(shim.path));
  for (const char* key : kAnnotationKeys) {
    std::vector<std::string> patterns = config.runtime_strings(shim.engine, key);
    if (!passes_annotations(patterns)) patterns.emplace_back(kAnnotationPattern);
    settings.emplace_back(key, array_text(patterns));
  }
  return settings;
}

std::vector<FileEdit> register_shims(ContainerdConfig config, const std::vector<Shim>& shims) {
  refuse_misplaced_runtimes(config);
  TomlFile& main = config.files.front();
  if (main.keys_at({}).empty()) {
    const bool exists = std::filesystem::exists(main.path());
    // Version 2 is the one that every supported containerd reads.
    main.add({}, "version", "2");
    if (!exists) main = TomlFile(main.path(), new_file_start() + main.document());
  }

  const std::span<TomlFile> files = files_in_force(config);
  // In containerd 1 a table of runtimes replaces the built-in one, and CRI does not start without its default.
  if (TomlFile& file = files.front(); config.version() < 3 && file.keys_at(config.runtimes_table(file)).empty()) {
    const std::string type = config.runtime_string("runc", {"runtime_type"});
    file.add(config.runtimes_table(file) / "runc", "runtime_type", string_text(type.empty() ? kRuncType : type));
  }
  for (const Shim& shim : shims) register_shim(config, files, shim);

  std::vector<FileEdit> edits;
  edits.reserve(config.files.size());
  for (const TomlFile& file : config.files) edits.push_back({file.path(), file.document()});
  return edits;
}

FileEdit register_in_drop_in(const ContainerdConfig& config, const std::string& path, const std::vector<Shim>& shims) {
  TomlFile file(
      path, read_if_exists(AT_FDCWD, path).value_or(new_file_start() + insert_marked_lines("", 0, {"version = 3"})));
  for (const Shim& shim : shims) register_shim(config, {&file, 1}, shim);
  return {path, file.document()};
}

FileEdit unregister_shims(const ContainerdConfig& config, const TomlFile& file) {
  TomlFile rest(file.path(), remove_marked(file.document()));
  const KeyPath runtimes = config.runtimes_table(file);
  if (const auto type = file.string_at(runtimes / "runc" / "runtime_type");
      type && !rest.keys_at(runtimes).empty() && !rest.has(runtimes / "runc" / "runtime_type")) {
    rest.add(runtimes / "runc", "runtime_type", string_text(*type));
  }
  keep_default_runtime(config, file, rest);
  if (const auto version = file.integer_at({"version"});
      version && !rest.keys_at({}).empty() && !rest.has({"version"})) {
    rest.add({}, "version", std::to_string(*version));
  }
  return edit_or_remove(file.path(), file.document(), rest.document());
}

FileEdit edit_or_remove(const std::string& path, const std::string& before, const std::string& after) {
  if (before.find(kNewFileComment) != std::string::npos && trim(after).empty()) return {path, std::nullopt};
  return {path, after};
}

}  // namespace wherry::cli
