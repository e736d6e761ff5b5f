#include "node/k3s.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "node/handlers.h"
#include "node/marked_lines.h"
#include "sys/fail.h"
#include "sys/files.h"

namespace wherry::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kTemplateOfVersion2 = "config.toml.tmpl";
constexpr const char* kTemplateOfVersion3 = "config-v3.toml.tmpl";
constexpr const char* kBaseLine = R"({{ template "base" . }})";

KeyPath runtimes_of_version_2() { return {"plugins", "io.containerd.grpc.v1.cri", "containerd", "runtimes"}; }

std::string read_template(const std::string& path) {
  return read_if_exists(AT_FDCWD, path).value_or(new_file_start() + insert_marked_lines("", 0, {kBaseLine}));
}

// The first line that is no comment and that passes the test, as a part of the document.
template <typename Test>
std::optional<std::string_view> find_line(std::string_view document, const Test& test) {
  for (const auto line : split(document.substr(text_start(document)), '\n')) {
    if (!trim(line).starts_with('#') && test(trim(line))) return line;
  }
  return std::nullopt;
}

bool mentions(std::string_view document, std::string_view part) {
  return find_line(document, [&](std::string_view line) { return line.find(part) != std::string_view::npos; })
      .has_value();
}

std::size_t offset_in(std::string_view document, std::string_view part) { return part.data() - document.data(); }

bool sets_key(std::string_view line, std::string_view key) {
  return line.starts_with(key) && trim(line.substr(key.size())).starts_with('=');
}

bool is_header_of(std::string_view line, const KeyPath& table) {
  try {
    const TomlFile header("", std::string(line));
    return line.starts_with('[') && header.has(table) && header.keys_at(table).empty();
  } catch (const Error&) {
    return false;
  }
}

// A runtime's table, from its header to the next header or action. That much of a template is plain TOML.
std::optional<std::string_view> table_in(std::string_view document, const std::string& runtime) {
  const KeyPath table = runtimes_of_version_2() / runtime;
  const auto header = find_line(document, [&](std::string_view line) { return is_header_of(line, table); });
  if (!header) return std::nullopt;
  const std::string_view rest = document.substr(offset_in(document, *header));
  const auto end = find_line(rest.substr(header->size()), [](std::string_view line) {
    return line.starts_with('[') || line.find("{{") != std::string_view::npos;
  });
  return end ? rest.substr(0, offset_in(rest, *end)) : rest;
}

// False if the template has no such table, or may set one of the keys in a part that is not plain TOML.
bool add_to_table(std::string& document, const std::string& path, const ContainerdConfig& rendered,
                  const std::vector<Setting>& settings) {
  const auto found = table_in(document, settings.front().runtime);
  if (!found) return false;
  TomlFile table(path, std::string(*found));
  for (const Setting& setting : settings) {
    const KeyPath key = runtimes_of_version_2() / setting.runtime / setting.key;
    if (table.has(key) || !rendered.files.front().has(key)) {
      put_setting(table, runtimes_of_version_2(), setting);
    } else if (!is_in_force(rendered, setting)) {
      return false;
    }
  }
  document.replace(offset_in(document, *found), found->size(), table.document());
  return true;
}

// The base lists the shims on the PATH by itself, and a table that came twice would stop containerd.
std::vector<std::string> new_table(const std::vector<Setting>& settings, bool lists_found_shims) {
  const std::string& runtime = settings.front().runtime;
  std::vector lines{text("[{}]", key_text(runtimes_of_version_2() / runtime))};
  for (const Setting& setting : settings) lines.push_back(text("  {} = {}", setting.key, setting.value));
  if (lists_found_shims) {
    lines.insert(lines.begin(), text(R"({{{{ if not (index .ExtraRuntimes "{}").RuntimeType }}}})", runtime));
    lines.emplace_back("{{ end }}");
  }
  return lines;
}

// Nothing can add to a table of the base, so the pods would run with their annotations dropped.
void refuse_found_shim(const Node& node, const Shim& shim, const std::string& runtime) {
  constexpr std::array searched_for{"wasmtime", "wasmedge", "wasmer", "spin"};
  const auto found =
      node.daemon && node.daemon->search_path ? node.find_program(shim.file_name()) : shim.default_path();
  if (!found || std::ranges::count(searched_for, runtime) == 0) return;
  fail(Code::FailedPrecondition,
       "{0} registers {1} by itself, without the pods' annotations, and with containerd 1 nothing can add them; move "
       "the shims off its PATH, such as to /opt/wherry/bin, and name that folder with --shim-dir, or upgrade {0}",
       node.distribution->name, *found);
}

FileEdit unregister_from_template(const std::string& path, const std::string& document) {
  std::string rest = remove_marked(document);
  if (!trim(rest).empty() && mentions(document, kBaseLine) && !mentions(rest, kBaseLine)) {
    rest = insert_marked_lines(rest, text_start(rest), {kBaseLine});
  }
  return edit_or_remove(path, document, rest);
}

}  // namespace

// With containerd 2, k3s prefers version 3's, and falls back to version 2's.
RancherTemplate RancherTemplate::of(const Node& node) {
  RancherTemplate older{node.beside(kTemplateOfVersion2), 2};
  RancherTemplate newer{node.beside(kTemplateOfVersion3), 3};
  if (node.named.ends_with(".tmpl")) return {node.named, node.named == newer.path ? 3 : 2};
  if (fs::exists(node.config)) {
    const int version = node.load().version();
    if (version < 3) return older;
    // A whole file of version 3 may have been saved under the older name.
    return fs::exists(older.path) && !fs::exists(newer.path) ? RancherTemplate{older.path, 3} : newer;
  }
  if (fs::exists(newer.path)) return newer;
  if (fs::exists(older.path)) return older;
  fail(Code::FailedPrecondition, "{} has not written {} yet; start it once, or name its template with --config",
       node.distribution->name, node.config);
}

FileEdit RancherTemplate::with_import() const {
  const std::string document = read_template(path);
  const std::string pattern = drop_in_folder() + "/*.toml";
  if (mentions(document, pattern)) return {path, document};
  if (const auto own = find_line(document, [](std::string_view line) { return sets_key(line, "imports"); })) {
    const std::size_t bracket = document.find('[', offset_in(document, *own));
    if (bracket == std::string::npos) fail(Code::InvalidArgument, "{}: add \"{}\" to its imports", path, pattern);
    return {path, insert_marked_element(document, bracket + 1, string_text(pattern))};
  }
  // A later release's base has `imports` for this same folder, and a key that came twice would stop containerd. To
  // TOML the capital makes another key, which containerd reads all the same.
  const auto first = find_line(document, [](std::string_view line) {
    return sets_key(line, "version") || line.find("\"base\"") != std::string_view::npos;
  });
  const std::size_t offset = first ? offset_in(document, *first) : text_start(document);
  return {path, insert_marked_lines(document, offset, {"Imports = " + array_text({pattern})})};
}

FileEdit RancherTemplate::with_runtimes(const Node& node, const ContainerdConfig& rendered,
                                        const std::vector<Shim>& shims) const {
  const std::vector<Setting> wanted = wanted_settings(rendered, shims);
  if (const TomlFile& last = last_with_cri(rendered); &last != &rendered.files.front()) {
    fail(Code::FailedPrecondition, "containerd 1 takes all its CRI settings from {}; set {} there", last.path(),
         settings_text(runtimes_of_version_2(), wanted));
  }
  std::map<std::string, std::vector<Setting>> by_runtime;
  for (const Setting& setting : wanted) by_runtime[setting.runtime].push_back(setting);

  std::string document = read_template(path);
  const bool lists_found_shims = mentions(document, "\"base\"") || mentions(document, ".ExtraRuntimes");
  for (const auto& [runtime, settings] : by_runtime) {
    const auto shim = std::ranges::find_if(shims, [&, &name = runtime](const Shim& each) {
      return std::ranges::count(handlers_of(rendered, each), name) > 0;
    });
    if (shim != shims.end() && lists_found_shims) refuse_found_shim(node, *shim, runtime);
    if (add_to_table(document, path, rendered, settings)) continue;
    if (std::ranges::all_of(settings, [&](const Setting& setting) { return is_in_force(rendered, setting); })) continue;
    // What the base listed at the last start has BinaryName, and is gone at the next.
    const bool is_operators = !rendered.runtime_string(runtime, {"runtime_type"}).empty() &&
                              rendered.runtime_string(runtime, {"options", "BinaryName"}).empty();
    if (shim == shims.end() || is_operators || table_in(document, runtime)) {
      fail(Code::FailedPrecondition, "{} makes the runtime {} in a way that cannot be added to; set {}", path, runtime,
           settings_text(runtimes_of_version_2(), settings));
    }
    document = insert_marked_lines(document, document.size(), new_table(settings, lists_found_shims));
  }
  return {path, document};
}

std::vector<FileEdit> unregister_from_templates(const Node& node) {
  std::set<std::string> templates{node.beside(kTemplateOfVersion2), node.beside(kTemplateOfVersion3)};
  if (node.named.ends_with(".tmpl")) templates.insert(node.named);
  std::vector<FileEdit> edits;
  for (const auto& path : templates) {
    if (const auto document = read_if_exists(AT_FDCWD, path)) {
      edits.push_back(unregister_from_template(path, *document));
    }
  }
  return edits;
}

}  // namespace wherry::cli
