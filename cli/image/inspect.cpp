// `wherry inspect`. It builds one report, which is printed as JSON or for people.
#include <future>

#include "image/commands.h"
#include "image/engine_fit.h"
#include "image/objections.h"
#include "io/terminal.h"
#include "options/node_options.h"
#include "sys/fail.h"

namespace wherry::cli {
namespace {

Json describe_wasm(const Content& content, const Wasm& wasm) {
  return {{"kind", wasm.is_component ? "component" : "module"},
          {"name", content.name()},
          {"size", content.size()},
          {"imports", wasm.interface.imports},
          {"exports", wasm.interface.exports}};
}

Json describe_engines(const std::vector<Shim>& shims, const Wasm& entry, const std::vector<Wasm>& others) {
  Json engines = Json::object();
  for (const auto& [engine, obstacle, plugin] : engine_fits(shims, entry, others)) {
    engines[engine]["runs"] = obstacle.empty();
    if (!obstacle.empty()) engines[engine]["reason"] = obstacle;
    if (!plugin.empty()) engines[engine]["plugins"] = plugin;
  }
  return engines;
}

Json describe_file(const Content& content, const std::vector<Shim>& shims) {
  const Wasm wasm = read_wasm(content);
  Json report = describe_wasm(content, wasm);
  report["digest"] = content.digest();
  report["engines"] = describe_engines(shims, wasm, {});
  return report;
}

const char* format_name(const Image& image) {
  if (image.config_type == media_type::kArtifactConfig) return "artifact";
  return image.has_wasm_layer() ? "wasm" : "rootfs";
}

Json describe_image(const Image& image, const std::vector<Shim>& shims) {
  Json report{{"name", image.label()},        {"digest", image.manifest.digest},
              {"format", format_name(image)}, {"configType", image.config_type},
              {"os", image.platform().os},    {"architecture", image.platform().architecture},
              {"command", image.command()},   {"annotations", image.annotations},
              {"layers", Json::array()},      {"wasm", Json::array()},
              {"engines", Json::object()},    {"objections", Json::array()}};
  for (const Descriptor& layer : image.layer_descriptors()) {
    report["layers"].push_back({{"title", display_name(layer)},
                                {"mediaType", layer.media_type},
                                {"digest", layer.digest},
                                {"size", layer.size}});
  }
  const std::vector<Content> files = wasm_files(image);
  bool all_wasm = true;
  for (const auto& [id, problem, fix] : objections_to(image, files)) {
    report["objections"].push_back({{"id", id}, {"problem", problem}, {"fix", fix}});
    all_wasm = all_wasm && id != "not-wasm";
  }
  if (files.empty() || !all_wasm) return report;

  std::vector<Wasm> all;
  for (const Content& file : files) report["wasm"].push_back(describe_wasm(file, all.emplace_back(read_wasm(file))));
  const auto position = all.begin() + static_cast<std::ptrdiff_t>(entry_of(image, files).value_or(0));
  const Wasm entry = std::move(*position);
  all.erase(position);
  report["engines"] = describe_engines(shims, entry, all);
  return report;
}

std::string string_at(const Json& object, const char* key) { return member_as<std::string>(object, key); }

void print_field(std::string_view label, const std::vector<std::string>& lines) {
  for (const auto& line : lines) say("  {:<10} {}", std::exchange(label, ""), line);
}

void print_interface(const Json& wasm) {
  print_field("imports", wasm["imports"]);
  print_field("exports", wasm["exports"]);
}

void print_engines(const Json& engines) {
  for (const auto& [engine, fit] : engines.items()) {
    std::string verdict = fit["runs"] == true ? "runs it" : "cannot run it: " + string_at(fit, "reason");
    if (fit.contains("plugins")) verdict += " with the plugin " + string_at(fit, "plugins");
    print_field(engine, {verdict});
  }
}

void print_file(const Json& report) {
  say("{}: a {} of {}", string_at(report, "name"), string_at(report, "kind"), size_text(report["size"]));
  print_field("digest", {string_at(report, "digest")});
  print_interface(report);
  print_engines(report["engines"]);
}

void print_image(const Json& report) {
  say("{}: an image in the {} format", string_at(report, "name"), string_at(report, "format"));
  print_field("digest", {string_at(report, "digest")});
  print_field("config", {string_at(report, "configType")});
  print_field("platform", {text("{}/{}", string_at(report, "os"), string_at(report, "architecture"))});
  print_field("command", {report["command"].dump()});
  for (const Json& layer : report["layers"]) {
    print_field("layer", {text("{}, {}, {}", string_at(layer, "title"), size_text(layer["size"]),
                               string_at(layer, "mediaType"))});
  }
  for (const Json& wasm : report["wasm"]) {
    print_field(string_at(wasm, "kind"), {string_at(wasm, "name")});
    print_interface(wasm);
  }
  print_engines(report["engines"]);
  for (const Json& objection : report["objections"]) {
    print_field("problem", {string_at(objection, "problem"), "Fix: " + string_at(objection, "fix")});
  }
  if (report["objections"].empty()) print_field("problems", {"none"});
}

void remark_on_unjudged(const std::vector<Shim>& shims, const std::string& shim_dir) {
  if (shims.empty()) remark("note: found no Wherry shim {}, so no engine is judged", search_place(shim_dir));
  for (const Shim& shim : shims) {
    if (!shim.abilities) remark("note: {} does not say what it can run", shim.path);
  }
}

// A shim that refuses its options runs nothing on this node, whatever its engine could.
void remark_on_options(const std::vector<Shim>& shims) {
  for (const Shim& shim : shims) {
    if (!shim.abilities || ::access(options_file_of(shim.engine).c_str(), R_OK) != 0) continue;
    try {
      shim.check_options("");
    } catch (const Error& error) {
      remark("note: {} runs nothing on this node: {}", shim.engine, std::string_view(error.what()));
    }
  }
}

}  // namespace

void inspect(const std::string& input, const std::string& shim_dir, bool as_json) {
  // The shims answer while the input is read and checked.
  auto search = std::async(std::launch::async, find_shims, shim_dir);
  const Input found = read_input(input);
  const std::vector<Shim> shims = search.get();
  remark_on_unjudged(shims, shim_dir);
  remark_on_options(shims);
  Json report = found.wasm ? describe_file(*found.wasm, shims) : Json{{"kind", "archive"}};
  for (const Image& image : found.images) report["images"].push_back(describe_image(image, shims));

  if (as_json) {
    print_json(report);
  } else if (found.wasm) {
    print_file(report);
  } else {
    for (const Json& image : report["images"]) print_image(image);
  }
}

}  // namespace wherry::cli
