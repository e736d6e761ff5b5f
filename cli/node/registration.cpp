#include "node/registration.h"

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "node/handlers.h"
#include "node/marked_lines.h"
#include "node/runtimes.h"
#include "sys/fail.h"

namespace wherry::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kNewFileComment = "# `wherry uninstall` removes this file, unless you add to it.";
constexpr const char* kRuncType = "io.containerd.runc.v2";

bool is_annotations(const Setting& setting) { return setting.key.ends_with("_annotations"); }

bool was_made_by_install(const std::string& document) { return document.find(kNewFileComment) != std::string::npos; }

void check_name_is_free(const ContainerdConfig& config, const Shim& shim, const std::string& handler) {
  if (const auto other = other_program(config, shim, handler)) {
    fail(Code::AlreadyExists,
         "containerd already has a runtime {} that runs {}, not {}; remove or rename it in {}, or run `wherry "
         "uninstall` if it is an earlier install",
         handler, *other, shim.path, config.files.front().path());
  }
}

bool is_found_by_type(const ContainerdConfig& config, const Shim& shim) {
  if (!shim.is_at(shim.default_path().value_or(""))) return false;
  if (!config.daemon || !config.daemon->search_path) return true;
  return shim.is_at(find_on_path(*config.daemon->search_path, shim.file_name()).value_or(""));
}

void want_annotations(const ContainerdConfig& config, const std::string& runtime, std::vector<Setting>& settings) {
  for (const char* key : kAnnotationKeys) {
    std::vector<std::string> patterns = config.runtime_strings(runtime, key);
    if (!passes_annotations(patterns)) patterns.emplace_back(kAnnotationPattern);
    settings.push_back({runtime, key, array_text(patterns)});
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

class Registrar {
 public:
  Registrar(ContainerdConfig config, const Placement& placement) : config_(std::move(config)), placement_(placement) {}

  std::vector<FileEdit> register_shims(const std::vector<Shim>& shims) {
    refuse_misplaced_runtimes(config_);
    start_empty_main();
    TomlFile& home = placement_.merges_keys ? file_at(placement_.drop_in) : file_at(last_with_cri(config_).path());
    std::vector<Setting> missing = wanted_settings(config_, shims);
    std::erase_if(missing, [&](const Setting& setting) { return is_lasting(setting, home); });
    if (missing.empty()) return {};

    if (!may_edit(home)) refuse(home, missing, "containerd 1 takes all its CRI settings from");
    if (placement_.drop_in.empty()) keep_runc(home);
    for (const Setting& setting : missing) {
      TomlFile& file = placement_.merges_keys ? file_for(setting, home) : home;
      put_setting(file, config_.runtimes_table(file), setting);
    }
    std::vector<FileEdit> edits;
    for (const TomlFile& file : config_.files) {
      if (may_edit(file)) edits.push_back({file.path(), file.document()});
    }
    return edits;
  }

 private:
  TomlFile& main() { return config_.files.front(); }

  // The main file if the path is empty.
  TomlFile& file_at(const std::string& path) {
    const auto found = std::ranges::find_if(
        config_.files, [&](const TomlFile& file) { return !path.empty() && is_same_path(file.path(), path); });
    return found == config_.files.end() ? main() : *found;
  }

  void start_empty_main() {
    if (placement_.main_is_regenerated || !main().keys_at({}).empty()) return;
    // Version 2 is the one that every supported containerd reads.
    main().add({}, "version", "2");
    if (!fs::exists(main().path())) main() = TomlFile(main().path(), new_file_start() + main().document());
  }

  // A file that lies beside the main one, and that this imports by its name, is the operator's own too.
  bool may_edit(const TomlFile& file) {
    if (&file == &main()) return !placement_.main_is_regenerated;
    if (&file == &file_at(placement_.drop_in) || &file == &file_at(placement_.named)) return true;
    if (was_made_by_install(file.document())) return true;
    return fs::path(file.path()).parent_path() == fs::path(main().path()).parent_path() &&
           std::ranges::any_of(imports_of(main()), [&](const Import& import) {
             return !import.is_pattern() && import.covers(file.path());
           });
  }

  TomlFile* last_with(const KeyPath& in_runtimes) {
    for (TomlFile& file : config_.files | std::views::reverse) {
      KeyPath path = config_.runtimes_table(file);
      path.insert(path.end(), in_runtimes.begin(), in_runtimes.end());
      if (file.has(path)) return &file;
    }
    return nullptr;
  }

  bool is_lasting(const Setting& setting, const TomlFile& home) {
    const TomlFile* holder = last_with({setting.runtime, setting.key});
    if (!is_in_force(config_, setting) || (!placement_.merges_keys && holder != &home)) return false;
    // k3s lists a shim only for as long as it finds one.
    return !(placement_.main_is_regenerated && holder == &main() && setting.key == "runtime_type");
  }

  TomlFile& file_for(const Setting& setting, TomlFile& home) {
    TomlFile* holder = last_with({setting.runtime, setting.key});
    if (holder != nullptr && may_edit(*holder)) return *holder;
    TomlFile* with_runtime = last_with({setting.runtime});
    const bool joins_runtime = placement_.drop_in.empty() && with_runtime != nullptr && may_edit(*with_runtime);
    TomlFile& file = joins_runtime ? *with_runtime : home;
    if (holder != nullptr && holder > &file) refuse(*holder, {setting}, "containerd takes that key from");
    return file;
  }

  // In containerd 1 a table of runtimes replaces the built-in one, and CRI does not start without its default.
  void keep_runc(TomlFile& file) {
    if (config_.version() >= 3 || !file.keys_at(config_.runtimes_table(file)).empty()) return;
    const std::string type = config_.runtime_string("runc", {"runtime_type"});
    file.add(config_.runtimes_table(file) / "runc", "runtime_type", string_text(type.empty() ? kRuncType : type));
  }

  [[noreturn]] void refuse(const TomlFile& file, const std::vector<Setting>& settings, const char* reason) const {
    fail(Code::FailedPrecondition,
         "{} {}, which may be another tool's; if it is yours, name it with --config, or else have its owner set {}",
         reason, file.path(), settings_text(config_.runtimes_table(file), settings));
  }

  ContainerdConfig config_;
  const Placement& placement_;
};

// CRI does not start without its default runtime. runc is built in.
void keep_default_runtime(const ContainerdConfig& config, const TomlFile& before, const TomlFile& after) {
  for (const TomlFile& file : config.files) {
    const auto name = file.string_at(config.cri_table(file) / "containerd" / "default_runtime_name").value_or("runc");
    const auto defines_it = [&](const TomlFile& each) {
      return (&each == &before ? after : each).has(config.runtimes_table(each) / name / "runtime_type");
    };
    const bool defined_it = before.has(config.runtimes_table(before) / name / "runtime_type");
    if (name != "runc" && defined_it && std::ranges::none_of(config.files, defines_it)) {
      fail(Code::FailedPrecondition, "{} makes {} the default runtime; change default_runtime_name first", file.path(),
           name);
    }
  }
}

}  // namespace

std::vector<Setting> wanted_settings(const ContainerdConfig& config, const std::vector<Shim>& shims) {
  std::vector<Setting> settings;
  for (const Shim& shim : shims) {
    for (const std::string& handler : handlers_of(config, shim)) {
      check_name_is_free(config, shim, handler);
      settings.push_back({handler, "runtime_type", string_text(shim.runtime_type())});
      if (!is_found_by_type(config, shim)) settings.push_back({handler, "runtime_path", string_text(shim.path)});
      want_annotations(config, handler, settings);
    }
  }
  for (const Runtime& runtime : find_runtimes(config, shims)) {
    if (std::ranges::count(settings, runtime.name, &Setting::runtime) == 0)
      want_annotations(config, runtime.name, settings);
  }
  return settings;
}

bool is_in_force(const ContainerdConfig& config, const Setting& setting) {
  return is_annotations(setting) ? passes_annotations(config.runtime_strings(setting.runtime, setting.key))
                                 : !config.runtime_string(setting.runtime, {setting.key}).empty();
}

void put_setting(TomlFile& file, const KeyPath& runtimes, const Setting& setting) {
  const KeyPath path = runtimes / setting.runtime / setting.key;
  if (!file.has(path)) {
    file.add(runtimes / setting.runtime, setting.key, setting.value);
  } else if (is_annotations(setting)) {
    if (!passes_annotations(file.strings_at(path))) file.add_to_array(path, kAnnotationPattern);
  } else if (file.string_at(path) == "") {
    fail(Code::FailedPrecondition, "{}: {} is empty; remove that line, or set it to {}", file.path(), key_text(path),
         setting.value);
  }
}

std::string settings_text(const KeyPath& runtimes, const std::vector<Setting>& settings) {
  std::vector<std::string> lines;
  lines.reserve(settings.size());
  for (const auto& [runtime, key, value] : settings) lines.push_back(text("{} = {}", key_text({runtime, key}), value));
  return text("{} under [{}]", join(lines, ", "), key_text(runtimes));
}

std::vector<FileEdit> register_shims(ContainerdConfig config, const std::vector<Shim>& shims,
                                     const Placement& placement) {
  return Registrar(std::move(config), placement).register_shims(shims);
}

const TomlFile& last_with_cri(const ContainerdConfig& config) {
  for (const TomlFile& file : config.files | std::views::reverse) {
    if (file.has(config.cri_table(file))) return file;
  }
  return config.files.front();
}

std::string new_file_start() { return insert_marked_lines("", 0, {kNewFileComment}); }

bool is_wholly_ours(const std::string& document) {
  return was_made_by_install(document) && trim(remove_marked(document)).empty();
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
  if (was_made_by_install(before) && trim(after).empty()) return {path, std::nullopt};
  return {path, after};
}

}  // namespace wherry::cli
