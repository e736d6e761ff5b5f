#include "node/k3s.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "io/terminal.h"
#include "node/marked_lines.h"
#include "sys/fail.h"
#include "sys/files.h"

namespace wherry::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kTemplateOfVersion2 = "config.toml.tmpl";
constexpr const char* kTemplateOfVersion3 = "config-v3.toml.tmpl";
constexpr const char* kDropIn = "config-v3.toml.d/wherry.toml";
constexpr const char* kBaseLine = R"({{ template "base" . }})";

fs::path folder_of(const std::string& given) { return fs::path(config_path(given)).parent_path(); }

bool imports_drop_ins(const TomlFile& rendered) {
  return rendered.integer_at({"version"}) >= 3 &&
         std::ranges::any_of(rendered.strings_at({"imports"}),
                             [](const auto& import) { return import.ends_with("config-v3.toml.d/*.toml"); });
}

// The one that k3s uses. With containerd 2 it prefers version 3's, and falls back to version 2's.
fs::path template_path(const TomlFile& rendered, const std::string& given) {
  if (given.ends_with(".tmpl")) return fs::absolute(given);
  const fs::path folder = folder_of(given);
  if (const auto version = rendered.integer_at({"version"})) {
    return folder / (*version >= 3 ? kTemplateOfVersion3 : kTemplateOfVersion2);
  }
  for (const char* name : {kTemplateOfVersion3, kTemplateOfVersion2}) {
    if (fs::exists(folder / name)) return folder / name;
  }
  fail(Code::FailedPrecondition, "k3s has not written {} yet; start it once, or name its template with --config",
       rendered.path());
}

// k3s lists the shims on its PATH by itself, and a table that comes twice would stop containerd.
std::vector<std::string> template_lines(const ContainerdConfig& rendered, const Shim& shim, bool version_3,
                                        bool lists_found_shims) {
  const char* plugin = version_3 ? "io.containerd.cri.v1.runtime" : "io.containerd.grpc.v1.cri";
  std::vector lines{text("[{}]", key_text({"plugins", plugin, "containerd", "runtimes", shim.engine}))};
  for (const auto& [key, value] : runtime_settings(rendered, shim)) {
    if (value.find("{{") != std::string::npos) fail(Code::InvalidArgument, "{} cannot stand in a template", value);
    lines.push_back(text("  {} = {}", key, value));
  }
  if (lists_found_shims) {
    lines.insert(lines.begin(), text(R"({{{{ if not (index .ExtraRuntimes "{}").RuntimeType }}}})", shim.engine));
    lines.emplace_back("{{ end }}");
  }
  return lines;
}

bool mentions(const std::string& document, std::string_view part) {
  return std::ranges::any_of(split(document, '\n'), [&](std::string_view line) {
    return !trim(line).starts_with('#') && line.find(part) != std::string_view::npos;
  });
}

FileEdit register_in_template(const ContainerdConfig& rendered, const fs::path& path, const std::vector<Shim>& shims) {
  std::string document =
      read_if_exists(AT_FDCWD, path).value_or(new_file_start() + insert_marked_lines("", 0, {kBaseLine}));
  const bool lists_found_shims = mentions(document, "\"base\"") || mentions(document, ".ExtraRuntimes");
  for (const Shim& shim : shims) {
    check_name_is_free(rendered, shim);
    if (mentions(remove_marked(document), shim.runtime_type())) {
      remark("note: {} has your own table for {}; for pod annotations it needs pod_annotations = [\"{}\"]",
             path.string(), shim.engine, kAnnotationPattern);
    } else if (lists_found_shims && shim.default_path()) {
      remark(
          "note: k3s finds {} and registers it without Wherry's pod annotations. For those, upgrade k3s, or keep "
          "the shims off its PATH and use --shim-dir",
          *shim.default_path());
    }
    if (mentions(document, shim.runtime_type())) continue;
    const auto lines = template_lines(rendered, shim, path.filename() == kTemplateOfVersion3, lists_found_shims);
    document = insert_marked_lines(document, document.size(), lines);
  }
  return {path, document};
}

FileEdit unregister_from_template(const std::string& path, const std::string& document) {
  std::string rest = remove_marked(document);
  if (!trim(rest).empty() && mentions(document, kBaseLine) && !mentions(rest, kBaseLine)) {
    rest = insert_marked_lines(rest, text_start(rest), {kBaseLine});
  }
  return edit_or_remove(path, document, rest);
}

}  // namespace

bool is_k3s(const std::string& given) {
  return given.ends_with(".tmpl") || config_path(given).ends_with("/agent/etc/containerd/config.toml");
}

std::vector<FileEdit> register_in_k3s(const ContainerdConfig& rendered, const std::string& given,
                                      const std::vector<Shim>& shims) {
  const TomlFile& main = rendered.files.front();
  if (!given.ends_with(".tmpl") && imports_drop_ins(main)) {
    return {register_in_drop_in(rendered, folder_of(given) / kDropIn, shims)};
  }
  return {register_in_template(rendered, template_path(main, given), shims)};
}

std::vector<FileEdit> unregister_from_k3s(const std::string& given) {
  const fs::path folder = folder_of(given);
  std::set<fs::path> templates{folder / kTemplateOfVersion2, folder / kTemplateOfVersion3};
  if (given.ends_with(".tmpl")) templates.insert(fs::absolute(given));
  std::vector<FileEdit> edits;
  for (const fs::path& path : templates) {
    if (const auto document = read_if_exists(AT_FDCWD, path))
      edits.push_back(unregister_from_template(path, *document));
  }
  if (fs::exists(folder / kDropIn)) {
    const ContainerdConfig drop_in = ContainerdConfig::load(folder / kDropIn);
    edits.push_back(unregister_shims(drop_in, drop_in.files.front()));
  }
  return edits;
}

}  // namespace wherry::cli
