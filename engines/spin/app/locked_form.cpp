#include "locked_form.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base64.h"
#include "hosts.h"
#include "http_trigger.h"

namespace wherry::spin {
namespace {

using Ids = std::set<std::string>;

constexpr std::size_t kMaxIdSize = 255;

void check_requirements(const Field& requirements) {
  for (const Field& requirement : requirements.entries()) {
    if (requirement.json() == "optional" || requirement.key() == "local_service_chaining") continue;
    if (requirement.key() == "middleware") refuse_middleware(requirement);
    requirement.refuse("is a requirement that Wherry does not know; the app needs a host that has it",
                       Code::Unimplemented);
  }
}

void check_demands(const Field& root) {
  const Field version = root["spin_lock_version"];
  if (version.integer(0, INT32_MAX) > 1) {
    version.refuse("is " + version.json().dump() + ", and Wherry reads only 0 and 1", Code::Unimplemented);
  }
  for (const Field& feature : root["must_understand"].items()) {
    if (feature.text() == "host_requirements" || feature.text() == "component_host_requirements") continue;
    feature.refuse("is " + quote(feature.text()) + ", which Wherry does not know; the app needs a host that has it",
                   Code::Unimplemented);
  }
  check_requirements(root["host_requirements"]);
}

ByDigest read_digest(const Field& field) {
  const std::string& digest = field.text();
  constexpr std::string_view algorithm = "sha256:";
  if (!digest.starts_with(algorithm) || digest.size() != algorithm.size() + 64 ||
      digest.find_first_not_of("0123456789abcdef", algorithm.size()) != std::string::npos) {
    field.refuse("must be sha256: and 64 hexadecimal digits");
  }
  return {digest};
}

// Spin inlines a small component too, but it always has its layer.
Content read_source(const Field& reference, References references) {
  if (references == References::Paths) return ByPath{reference["source"].text()};
  return read_digest(reference["digest"]);
}

Content read_file_content(const Field& reference, References references) {
  const Field encoded = reference["inline"];
  if (!encoded) return read_source(reference, references);
  std::optional<std::string> bytes = from_base64(encoded.text());
  if (!bytes) encoded.refuse("is not Base64");
  return Inline{std::move(*bytes)};
}

std::string read_file_path(const Field& field) {
  const std::string& given = field.text();
  bool is_inside = !given.starts_with('/') && given.find('\0') == std::string::npos;
  std::string path;
  for (const auto range : std::views::split(given, '/')) {
    const std::string_view part(range.begin(), range.end());
    is_inside = is_inside && part != "..";
    if (!part.empty() && part != ".") path.append(path.empty() ? "" : "/").append(part);
  }
  if (!is_inside || path.empty()) field.refuse("must be a file's relative path without .., not " + quote(given));
  return path;
}

std::vector<AppFile> read_files(const Field& list, const std::string& id, References references) {
  std::vector<AppFile> files;
  std::set<std::string> paths;
  const auto refuse = [&](const std::string& path, const char* problem) {
    throw Error(Code::InvalidArgument, "the component " + id + " has " + quote(path) + problem);
  };
  for (const Field& file : list.items()) {
    files.push_back({read_file_path(file["path"]), read_file_content(file, references)});
    if (!paths.insert(files.back().path).second) refuse(files.back().path, " twice among its files");
  }
  for (const std::string& path : paths) {
    const auto below = paths.lower_bound(path + '/');
    if (below != paths.end() && below->starts_with(path + '/')) refuse(path, " as both a file and a folder");
  }
  return files;
}

// Looser than a spin.toml's rule, which Spin 1 did not have.
const std::string& read_id(const Field& field) {
  const std::string& id = field.text();
  const auto is_allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_'; };
  if (id.empty() || id.size() > kMaxIdSize || !std::ranges::all_of(id, is_allowed)) {
    field.refuse("must be 1 to " + std::to_string(kMaxIdSize) + " letters, digits, - and _");
  }
  return id;
}

std::map<std::string, std::string> read_environment(const Field& table, const std::string& id) {
  std::map<std::string, std::string> environment = table.text_table();
  for (const auto& [name, value] : environment) {
    if (name.empty() || name.find('=') != std::string::npos || (name + value).find('\0') != std::string::npos) {
      throw Error(Code::InvalidArgument, "the component " + id + " cannot have the environment variable " +
                                             quote(name) + ": a name has no =, and neither it nor a value has a NUL");
    }
  }
  return environment;
}

Component read_component(const Field& table, References references) {
  if (!table["dependencies"].entries().empty()) refuse_dependencies(table["dependencies"]);
  if (!table["trigger_dependencies"].entries().empty()) refuse_middleware(table["trigger_dependencies"]);
  check_requirements(table["host_requirements"]);

  Component component{table["id"].text(), read_source(table["source"].required(), references)};
  component.environment = read_environment(table["env"], component.id);
  component.files = read_files(table["files"], component.id, references);
  component.variables = table["config"].text_table();

  const Field metadata = table["metadata"];
  component.allowed_outbound_hosts = metadata["allowed_outbound_hosts"].texts();
  std::ranges::copy(outbound_hosts_for(metadata["allowed_http_hosts"]),
                    std::back_inserter(component.allowed_outbound_hosts));
  component.key_value_stores = metadata["key_value_stores"].texts();
  component.databases = metadata["databases"].texts();
  return component;
}

Ids read_ids(const Field& components) {
  Ids ids;
  for (const Field& component : components.required().items()) {
    const Field id = component["id"];
    if (!ids.insert(read_id(id)).second) id.refuse("is " + id.text() + ", which another component has too");
  }
  return ids;
}

// Empty if all are.
Ids retained_ids(const Retained& retained, const Ids& all) {
  Ids ids;
  if (!retained) return ids;
  for (const auto range : std::views::split(*retained, ',')) {
    const std::string id(range.begin(), range.end());
    if (id.empty()) continue;
    if (!all.contains(id)) {
      throw Error(Code::InvalidArgument,
                  std::string(kRetainedVariable) + " names " + quote(id) + ", which is no component of the app");
    }
    ids.insert(id);
  }
  return ids;
}

void check_chaining(const Component& component, const Ids& retained) {
  for (const std::string& host : component.allowed_outbound_hosts) {
    const std::optional<std::string> callee = chained_component(host);
    if (!callee || retained.contains(*callee)) continue;
    const std::string start = std::string(kRetainedVariable) + " names " + component.id + ", which may call ";
    throw Error(Code::InvalidArgument,
                *callee == "*" ? start + "any component; list those that it needs in its allowed_outbound_hosts"
                               : start + quote(*callee) + "; retain that one too");
  }
}

HttpTrigger read_trigger(const Field& table, const Ids& components) {
  const std::string name = "the trigger " + quote(table["id"].text());
  if (const std::string& type = table["trigger_type"].text(); type != "http") {
    throw Error(Code::Unimplemented, name + " is of the type " + quote(type) +
                                         ", and Wherry serves only http; take it out, or name the components to serve "
                                         "in " +
                                         kRetainedVariable);
  }
  if (!table["trigger_dependencies"].entries().empty()) refuse_middleware(table["trigger_dependencies"]);
  const Field settings = table["trigger_config"].required();
  settings.allow_only({"route", "component", "static_response", "executor"});
  if (uses_wagi(settings)) {
    throw Error(Code::Unimplemented, name +
                                         " has the executor wagi, which Wherry lacks; build its component as a "
                                         "wasi:http handler, and take out `executor`");
  }
  HttpTrigger trigger = read_http_trigger(settings);
  if (const Field id = settings["component"]) {
    if (!components.contains(id.text())) id.refuse("is " + quote(id.text()) + ", which is no component of the app");
    trigger.target = id.text();
  }
  return trigger;
}

void read_metadata(const Field& metadata, App& app) {
  app.name = metadata["name"].optional_text().value_or("");
  app.version = metadata["version"].optional_text();
  for (const Field& base : {metadata["triggers"]["http"]["base"], metadata["trigger"]["base"]}) {
    if (base.optional_text().value_or("/") == "/") continue;
    throw Error(Code::InvalidArgument, "the app's HTTP trigger has the base " + quote(base.text()) +
                                           ", which Spin no longer takes either; put it before each route");
  }
}

}  // namespace

void refuse_dependencies(const Field& dependencies) {
  dependencies.refuse(
      "lists what is not yet composed into the component; publish the app with `spin registry push`, which composes "
      "by default, or compose the file with `wac plug`",
      Code::Unimplemented);
}

void refuse_middleware(const Field& place) {
  place.refuse("asks for middleware, which Wherry lacks; compose it into the component with `wac`, and take it out",
               Code::Unimplemented);
}

App read_locked_form(const Field& root, References references, const Retained& retained) {
  check_demands(root);
  App app;
  read_metadata(root["metadata"], app);
  for (const Field& variable : root["variables"].entries()) {
    app.variables.emplace(variable.key(), variable["default"].optional_text());
  }

  const Ids all = read_ids(root["components"]);
  const Ids chosen = retained_ids(retained, all);
  Ids served;
  for (const Field& trigger : root["triggers"].required().items()) {
    const std::optional<std::string> id = trigger["trigger_config"]["component"].optional_text();
    if (!chosen.empty() && !(id && chosen.contains(*id))) continue;
    app.triggers.push_back(read_trigger(trigger, all));
    if (id) served.insert(*id);
  }
  if (app.triggers.empty()) throw Error(Code::InvalidArgument, "the app has no trigger, so there is nothing to serve");

  for (const Field& component : root["components"].items()) {
    if (!served.contains(component["id"].text())) continue;
    app.components.push_back(read_component(component, references));
    if (!chosen.empty()) check_chaining(app.components.back(), chosen);
  }
  return app;
}

}  // namespace wherry::spin
