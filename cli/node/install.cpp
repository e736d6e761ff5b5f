// `wherry install` and `wherry uninstall`: showing the edits, keeping backups, and writing them.
#include <algorithm>
#include <filesystem>
#include <set>

#include "io/output_file.h"
#include "io/terminal.h"
#include "node/commands.h"
#include "node/k3s.h"
#include "node/marked_lines.h"
#include "sys/fail.h"
#include "sys/files.h"

namespace wherry::cli {
namespace {

namespace fs = std::filesystem;

void show_missing_lines(char sign, const std::string& document, const std::string& other) {
  std::multiset<std::string_view> others;
  for (const auto line : split(other, '\n')) others.insert(trim(line));
  for (const auto line : split(document, '\n')) {
    if (!others.extract(trim(line))) say("{} {}", sign, line.substr(0, line.find('\r')));
  }
}

// Beside the main file, since an import of `folder/*` would take in a backup beside a drop-in.
std::string back_up(const std::string& path, const std::string& document, const fs::path& folder) {
  for (int number = 1;; ++number) {
    const std::string backup = folder / text("{}.wherry-{}.bak", fs::path(path).filename().string(), number);
    if (fs::exists(fs::symlink_status(backup))) continue;
    // The configuration may hold passwords for registries.
    const Fd file = open_file(backup, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    write_all(file.get(), document, backup);
    check(::fsync(file.get()), "write {}", backup);
    return backup;
  }
}

void write_edit(const FileEdit& edit) {
  if (!edit.document) {
    check(::unlink(edit.path.c_str()), "remove {}", edit.path);
    return;
  }
  make_dirs(fs::path(edit.path).parent_path(), 0755);
  OutputFile file(edit.path);
  file.write(*edit.document);
  check(::fsync(file.fd()), "write {}", edit.path);
  file.commit();
}

// False if the files already are as the edits would make them.
bool apply(const std::vector<FileEdit>& edits, const NodePaths& paths, bool dry_run) {
  bool changed = false;
  for (const FileEdit& edit : edits) {
    const auto before = read_if_exists(AT_FDCWD, edit.path);
    if (before == edit.document || (!before && edit.document == "")) continue;
    changed = true;
    say("{}:", edit.path);
    show_missing_lines('-', before.value_or(""), edit.document.value_or(""));
    show_missing_lines('+', edit.document.value_or(""), before.value_or(""));
    if (dry_run) continue;
    const fs::path folder = fs::path(config_path(paths.config)).parent_path();
    if (before) say("Kept a backup as {}", back_up(edit.path, *before, folder));
    write_edit(edit);
  }
  if (changed && dry_run) say("This was a dry run, so nothing was changed.");
  if (changed && !dry_run) {
    say("Restart {} for this to take effect. Running containers keep running.",
        is_k3s(paths.config) ? "k3s" : "containerd");
  }
  return changed;
}

}  // namespace

void install(const NodePaths& paths, bool dry_run) {
  const std::vector<Shim> shims = require_shims(paths.shim_dir);
  const ContainerdConfig config = ContainerdConfig::load(config_path(paths.config));
  const std::vector<FileEdit> edits =
      is_k3s(paths.config) ? register_in_k3s(config, paths.config, shims) : register_shims(config, shims);
  if (!apply(edits, paths, dry_run)) {
    std::vector<std::string> engines;
    std::ranges::transform(shims, std::back_inserter(engines), &Shim::engine);
    say("Nothing to change; already registered: {}", join(engines, ", "));
  }
  if (config.cri_is_disabled()) remark("note: disabled_plugins turns CRI off, so only ctr and its like can run Wasm");
  for (const TomlFile& file : config.files) {
    if (text_start(file.document()) > 0) {
      remark("note: {} begins with a byte-order mark, which containerd 2 refuses", file.path());
    }
  }
}

void uninstall(const NodePaths& paths, bool dry_run) {
  std::vector<FileEdit> edits;
  if (is_k3s(paths.config)) {
    edits = unregister_from_k3s(paths.config);
  } else {
    const ContainerdConfig config = ContainerdConfig::load(config_path(paths.config));
    for (const TomlFile& file : config.files) edits.push_back(unregister_shims(config, file));
  }
  if (!apply(edits, paths, dry_run)) say("Nothing to change; there is nothing from `wherry install` to take out.");
}

}  // namespace wherry::cli
