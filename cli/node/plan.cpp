#include "node/plan.h"

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "node/containerd_program.h"
#include "node/file_edits.h"
#include "node/k3s.h"
#include "node/marked_lines.h"
#include "node/registration.h"
#include "sys/fail.h"
#include "sys/files.h"

namespace wherry::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kOwnName = "wherry.toml";

// Versions 1 and 2 may be read by either containerd.
bool merges_keys(const Node& node, int version) {
  if (version >= 3) return true;
  const auto program = node.containerd();
  return program && parse_version(containerd_version(*program)) >= Version{2};
}

bool names_drop_in(const Node& node) { return !node.named.empty() && !node.named.ends_with(".tmpl"); }

// The one that --config named, or else one of our name in the last folder that takes it.
std::string choose_drop_in(const Node& node, const ContainerdConfig& config) {
  if (names_drop_in(node)) return node.named;
  const std::vector<Import> imports = config.imports();
  for (const Import& import : imports | std::views::reverse) {
    if (const auto path = import.own_file()) return *path;
  }
  return "";
}

FileEdit new_drop_in(const std::string& path, int version) {
  // No containerd takes a drop-in that is newer than the main file, and k0s takes none that is newer than 3.
  return {path, new_file_start() + insert_marked_lines("", 0, {text("version = {}", std::clamp(version, 2, 3))})};
}

// `planned` are edits that come first, or that stand for what the node will do.
std::vector<FileEdit> register_with_drop_in(const Node& node, const std::string& main, std::vector<FileEdit> planned,
                                            const std::vector<Shim>& shims, Placement placement) {
  const auto load = [&] {
    ContainerdConfig config = ContainerdConfig::load(main, planned);
    config.daemon = node.daemon;
    return config;
  };
  const bool is_planned = std::ranges::count(planned, placement.drop_in, &FileEdit::path) > 0;
  if (!placement.drop_in.empty() && !is_planned && !fs::exists(placement.drop_in)) {
    planned.push_back(new_drop_in(placement.drop_in, load().version()));
  }
  if (names_drop_in(node)) placement.named = node.named;
  std::vector<FileEdit> edits = register_shims(load(), shims, placement);
  // All may have gone into other files.
  std::erase_if(edits, [&](const FileEdit& edit) {
    return is_same_path(edit.path, placement.drop_in) && !fs::exists(edit.path) &&
           !TomlFile(edit.path, edit.document.value_or("")).has({"plugins"});
  });
  return edits;
}

// A drop-in of ours whose CRI table makes containerd 1 forget that of an earlier file.
std::optional<FileEdit> removal_of_hiding_drop_in(const ContainerdConfig& config) {
  const TomlFile& last = last_with_cri(config);
  const auto is_hidden = [&](const TomlFile& file) { return &file != &last && file.has(config.cri_table(file)); };
  if (&last == &config.files.front() || !is_wholly_ours(last.document())) return std::nullopt;
  return std::ranges::any_of(config.files, is_hidden) ? std::optional<FileEdit>({last.path(), {}}) : std::nullopt;
}

// For a main file that stays as it is edited: the operator's, or MicroK8s's template.
Plan plan_for_kept_file(const Node& node, const std::string& main, const std::vector<Shim>& shims) {
  const ContainerdConfig config = ContainerdConfig::load(main);
  Placement placement{.merges_keys = merges_keys(node, config.version())};
  std::vector<FileEdit> removals;
  if (config.version() >= 3) {
    placement.drop_in = choose_drop_in(node, config);
  } else if (names_drop_in(node) && !is_same_path(node.named, last_with_cri(config).path())) {
    fail(Code::FailedPrecondition,
         "{} has version {}, and containerd 1 would take all its CRI settings from {} and lose the node's own; name "
         "the main file with --config, or leave that flag out",
         main, config.version(), node.named);
  } else if (const auto removal = removal_of_hiding_drop_in(config); removal && !placement.merges_keys) {
    removals.push_back(*removal);
  }
  Plan plan{register_with_drop_in(node, main, removals, shims, placement), !removals.empty()};
  std::ranges::copy(removals, std::back_inserter(plan.edits));
  return plan;
}

bool is_registered(const ContainerdConfig& config, const std::vector<Shim>& shims) {
  return std::ranges::all_of(wanted_settings(config, shims),
                             [&](const Setting& setting) { return is_in_force(config, setting); });
}

Plan plan_for_rancher(const Node& node, const std::vector<Shim>& shims) {
  const RancherTemplate page = RancherTemplate::of(node);
  const std::string source = read_if_exists(AT_FDCWD, page.path).value_or("");
  const std::string rendered = read_if_exists(AT_FDCWD, node.config).value_or(text("version = {}\n", page.version));
  const bool has_tables_of_ours = source.find(".runtimes.") != std::string::npos && source != remove_marked(source);
  if (has_tables_of_ours && rendered != remove_marked(rendered) && is_registered(node.load(), shims)) return {};

  // The lines of an earlier install may have left the template since it was rendered.
  FileEdit main{node.config, remove_marked(rendered)};
  const ContainerdConfig config = node.load({main});
  if (config.version() != page.version && page.version == 3) {
    fail(Code::FailedPrecondition, "{} has version {}, so {} may not be in use; leave out --config", node.config,
         config.version(), page.path);
  }
  if (!merges_keys(node, page.version)) {
    if (names_drop_in(node)) {
      fail(Code::FailedPrecondition,
           "containerd 1 would take all its CRI settings from {} and lose the node's own; leave out --config",
           node.named);
    }
    return {{page.with_runtimes(node, config, shims)}};
  }

  Plan plan;
  std::string drop_in = choose_drop_in(node, config);
  if (drop_in.empty() || !config.would_import(drop_in)) {
    plan.edits.push_back(page.with_import());
    const std::string pattern = page.drop_in_folder() + "/*.toml";
    TomlFile importing = config.files.front();
    if (importing.has({"imports"})) {
      importing.add_to_array({"imports"}, pattern);
    } else {
      importing.add({}, "imports", array_text({pattern}));
    }
    main.document = importing.document();
    if (drop_in.empty()) drop_in = node.beside(page.drop_in_folder() + "/" + kOwnName);
  }
  const Placement placement{.merges_keys = true, .main_is_regenerated = true, .drop_in = drop_in};
  std::ranges::copy(register_with_drop_in(node, node.config, {main}, shims, placement), std::back_inserter(plan.edits));
  return plan;
}

// Before 1.36, k0s merges its drop-ins key by key into a file under /run, and imports that.
FileEdit k0s_main_file(const Node& node) {
  const auto document = read_if_exists(AT_FDCWD, node.config);
  if (document && TomlFile(node.config, *document).integer_at({"version"}) >= 3) return {node.config, document};
  return {node.config, "version = 2\nimports = [\"containerd.d/*.toml\"]\n"};
}

Plan plan_for_k0s(const Node& node, const std::vector<Shim>& shims) {
  if (!fs::exists(node.config))
    fail(Code::FailedPrecondition, "k0s has not written {} yet; start it once", node.config);
  std::vector planned{k0s_main_file(node)};
  const ContainerdConfig config = ContainerdConfig::load(node.config, planned);
  const std::string drop_in = names_drop_in(node) ? node.named : node.beside(text("containerd.d/{}", kOwnName));
  if (!config.would_import(drop_in)) fail(Code::FailedPrecondition, "{} does not import {}", node.config, drop_in);
  const auto existing = read_if_exists(AT_FDCWD, drop_in);
  if (config.version() < 3 && !names_drop_in(node) && !existing) {
    fail(Code::FailedPrecondition,
         "this k0s reads only drop-ins of version 2, and with one of those k0s 1.36 and later do not start; upgrade "
         "k0s, or pass --config {} and run `wherry uninstall` before you upgrade",
         drop_in);
  }
  const bool is_outdated =
      existing && config.version() >= 3 && TomlFile(drop_in, *existing).integer_at({"version"}) == 2;
  if (is_outdated && !is_wholly_ours(*existing)) {
    fail(Code::FailedPrecondition, "{} has version 2, with which k0s does not start; rewrite it for version 3",
         drop_in);
  }
  if (is_outdated) planned.push_back(new_drop_in(drop_in, 3));
  const Placement placement{.merges_keys = true, .main_is_regenerated = true, .drop_in = drop_in};
  return {register_with_drop_in(node, node.config, planned, shims, placement), is_outdated};
}

void require_a_containerd(const Node& node) {
  if (node.distribution != &kPlain || node.daemon) return;
  if (node.config == kPlain.config && !fs::exists(node.config) && !node.containerd()) {
    fail(Code::NotFound,
         "found no containerd, running or on the PATH, and no configuration of containerd, k3s, RKE2, k0s or "
         "MicroK8s; install one, or name its configuration with --config");
  }
  if (fs::path(node.config).parent_path().extension() == ".d") {
    fail(Code::FailedPrecondition,
         "{} looks like a drop-in, and no main file is known to import it; name the main file", node.config);
  }
}

// A template would take these for its own syntax.
void refuse_template_syntax(const std::vector<Shim>& shims) {
  for (const Shim& shim : shims) {
    if (shim.path.find("{{") != std::string::npos || shim.path.find("${") != std::string::npos) {
      fail(Code::InvalidArgument, "{} cannot stand in a template", shim.path);
    }
  }
}

Plan plan_by_author(const Node& node, const std::vector<Shim>& shims) {
  switch (node.author()) {
    case Author::Rancher:
      refuse_template_syntax(shims);
      return plan_for_rancher(node, shims);
    case Author::K0s:
      return plan_for_k0s(node, shims);
    case Author::MicroK8s:
      refuse_template_syntax(shims);
      return plan_for_kept_file(node, node.beside(kMicroK8sTemplate), shims);
    case Author::Docker:
      fail(Code::FailedPrecondition,
           "Docker writes {} anew at each start, and needs no install: it finds the shims on its PATH", node.config);
    case Author::Operator:
      break;
  }
  require_a_containerd(node);
  return plan_for_kept_file(node, node.config, shims);
}

// With the drop-ins that the node will import at its next start, too.
ContainerdConfig files_to_clean(const Node& node) {
  if (node.author() == Author::K0s) return node.load({k0s_main_file(node)});
  if (node.author() == Author::MicroK8s) return ContainerdConfig::load(node.beside(kMicroK8sTemplate));
  ContainerdConfig config = node.load();
  if (node.author() != Author::Rancher) return config;
  config.files.front() = TomlFile(node.config, remove_marked(config.files.front().document()));
  for (const int version : {2, 3}) {
    const std::string path = node.beside(RancherTemplate{"", version}.drop_in_folder() + "/" + kOwnName);
    const auto is_it = [&](const TomlFile& file) { return is_same_path(file.path(), path); };
    if (fs::exists(path) && std::ranges::none_of(config.files, is_it)) config.files.emplace_back(path, read_file(path));
  }
  return config;
}

}  // namespace

Plan plan_install(const Node& node, const std::vector<Shim>& shims) {
  Plan plan = plan_by_author(node, shims);
  plan.edits = real_changes(std::move(plan.edits));
  return plan;
}

std::vector<FileEdit> plan_uninstall(const Node& node) {
  const Author author = node.author();
  const ContainerdConfig config = files_to_clean(node);
  const bool keeps_main = author == Author::Operator || author == Author::MicroK8s;
  std::vector<FileEdit> edits;
  if (author == Author::Rancher) edits = unregister_from_templates(node);
  for (const TomlFile& file : config.files | std::views::drop(keeps_main ? 0 : 1)) {
    edits.push_back(unregister_shims(config, file));
  }
  return real_changes(std::move(edits));
}

}  // namespace wherry::cli
