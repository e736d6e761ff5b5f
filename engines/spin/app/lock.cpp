#include "lock.h"

#include <algorithm>
#include <filesystem>
#include <ranges>
#include <set>

#include "file_finder.h"
#include "hosts.h"
#include "http_trigger.h"
#include "locked_form.h"

namespace wherry::spin {
namespace {

constexpr const char* kWordRule = " between words that each begin with a letter and are in one case";

// Spin's rule for names: words between single separators.
bool is_words(std::string_view name, char separator) {
  const auto is_word = [](const auto& word) {
    if (word.empty() || std::isalpha(static_cast<unsigned char>(word.front())) == 0) return false;
    const bool is_upper = std::isupper(static_cast<unsigned char>(word.front())) != 0;
    return std::ranges::all_of(word, [&](unsigned char c) {
      return std::isdigit(c) != 0 || (is_upper ? std::isupper(c) : std::islower(c)) != 0;
    });
  };
  return !name.empty() && std::ranges::all_of(std::views::split(name, separator), is_word);
}

const std::string& variable_name(const Field& entry) {
  const auto is_upper = [](unsigned char c) { return std::isupper(c) != 0; };
  if (!is_words(entry.key(), '_') || std::ranges::any_of(entry.key(), is_upper)) {
    entry.refuse("is not a variable's name, which has _ between words that each begin with a letter, in lower case");
  }
  return entry.key();
}

std::vector<std::string> read_labels(const Field& list) {
  for (const Field& label : list.items()) {
    if (is_words(label.text(), '-') || is_words(label.text(), '_')) continue;
    label.refuse(std::string("is not a label, which has - or _") + kWordRule);
  }
  return list.texts();
}

// Spin writes no empty string, list or table.
void put(Json& table, const char* key, Json value) {
  const bool is_empty = value.is_string() ? value.get_ref<const std::string&>().empty() : value.empty();
  if (!is_empty) table[key] = std::move(value);
}

void put_text(Json& table, const char* key, const Field& field) { put(table, key, field.optional_text().value_or("")); }

Json lock_variable(const Field& table) {
  table.allow_only({"default", "required", "secret", "description"});
  if (table["required"].flag() == static_cast<bool>(table["default"])) {
    table.refuse("must have either a default or required = true");
  }
  Json variable = Json::object();
  for (const char* key : {"default", "description"}) {
    if (const Field field = table[key]) variable[key] = field.text();
  }
  if (table["secret"].flag()) variable["secret"] = true;
  return variable;
}

// Gives out STEM1, STEM2 and so on.
class Numbering {
 public:
  explicit Numbering(std::string stem) : stem_(std::move(stem)) {}

  std::string next_outside(const std::set<std::string>& taken) {
    while (taken.contains(stem_ + std::to_string(number_))) ++number_;
    return stem_ + std::to_string(number_);
  }

 private:
  std::string stem_;
  std::size_t number_ = 1;
};

class Locker {
 public:
  Locker(const std::string& folder, Listing listing) : folder_(folder), finder_(folder, listing) {}

  Json lock(const Field& root) {
    const Field version =
        root["spin_manifest_version"] || !root["spin_version"] ? root["spin_manifest_version"] : root["spin_version"];
    if (version.required().json() == 2) {
      read_version_2(root);
    } else if (version.json() == "1") {
      read_version_1(root);
    } else {
      version.refuse("must be 2, or \"1\" for the older form");
    }
    for (const Field& variable : root["variables"].entries()) {
      app_["variables"][variable_name(variable)] = lock_variable(variable);
    }
    app_["spin_lock_version"] = app_.contains("must_understand") ? 1 : 0;
    return std::move(app_);
  }

 private:
  void read_version_2(const Field& root) {
    root.allow_only({"spin_manifest_version", "application", "variables", "trigger", "component"});
    const Field application = root["application"].required();
    application.allow_only({"name", "version", "description", "authors", "targets", "trigger", "tool"});
    const std::vector<Field> types = root["trigger"].required().entries();
    describe(application);
    for (const Field& settings : application["trigger"].entries()) set_trigger_type(settings.key(), settings);
    if (types.size() == 1) set_only_trigger_type(types.front().key());

    for (const Field& component : root["component"].entries()) {
      if (!is_words(component.key(), '-')) component.refuse(std::string("is not an id, which has -") + kWordRule);
      add_component(component.key(), component);
    }
    for (const Field& type : types) {
      for (const Field& trigger : type.items()) trigger_ids_.insert(trigger["id"].optional_text().value_or(""));
    }
    for (const Field& type : types) {
      Numbering numbering(type.key() + "-trigger");
      for (const Field& trigger : type.items()) add_trigger(type.key(), trigger_id(type, trigger, numbering), trigger);
    }
  }

  void read_version_1(const Field& root) {
    root.allow_only({"spin_manifest_version", "spin_version", "name", "version", "description", "authors", "trigger",
                     "variables", "component"});
    describe(root);
    const std::string type = read_trigger_type(root["trigger"].required()["type"].text(), root["trigger"]);
    set_trigger_type(type, root["trigger"]);
    app_["metadata"]["triggers"][type].erase("type");
    set_only_trigger_type(type);

    for (const Field& component : root["component"].items()) {
      component.allow_only({"id", "source", "trigger", "description", "config", "environment", "files", "exclude_files",
                            "allowed_http_hosts", "allowed_outbound_hosts", "key_value_stores", "sqlite_databases",
                            "ai_models", "build"});
      const std::string id = version_1_id(component["id"]);
      // Before that list existed, databases needed no permission.
      std::vector<std::string> hosts{"redis://*:*", "mysql://*:*", "postgres://*:*"};
      if (const Field listed = component["allowed_outbound_hosts"]) hosts = listed.texts();
      lock_component(id, component, component["config"], std::move(hosts));

      Json settings = table_of(component["trigger"].required());
      settings["component"] = id;
      lock_trigger(type, "trigger-" + id, std::move(settings));
    }
  }

  std::string version_1_id(const Field& field) const {
    std::string id = field.text();
    if (!is_words(id, '-')) {
      std::ranges::transform(id, id.begin(), [](unsigned char c) { return c == '_' ? '-' : std::tolower(c); });
    }
    if (!is_words(id, '-')) field.refuse(std::string("is not an id, which has - or _") + kWordRule);
    if (component_ids_.contains(id)) field.refuse("is " + id + ", which another component has too");
    return id;
  }

  // Each trigger holds a copy, so a long one would multiply the manifest's size.
  static std::string read_trigger_type(std::string type, const Field& place) {
    constexpr std::size_t longest = 64;
    if (type.size() > longest) place.refuse("has a type of more than " + std::to_string(longest) + " characters");
    return type;
  }

  static Json table_of(const Field& field) {
    if (!field.json().is_object()) field.refuse("must be a table");
    return field.json();
  }

  void describe(const Field& application) {
    Json& metadata = app_["metadata"];
    put(metadata, "name", application["name"].text());
    put_text(metadata, "version", application["version"]);
    put_text(metadata, "description", application["description"]);
    put(metadata, "authors", application["authors"].texts());
    metadata["triggers"] = Json::object();
  }

  void set_trigger_type(const std::string& type, const Field& settings) {
    app_["metadata"]["triggers"][type] = table_of(settings);
  }

  // For older hosts.
  void set_only_trigger_type(const std::string& type) {
    Json& metadata = app_["metadata"];
    metadata["trigger"] = metadata["triggers"].value(type, Json::object());
    metadata["trigger"]["type"] = type;
  }

  std::string trigger_id(const Field& type, const Field& trigger, Numbering& numbering) {
    read_trigger_type(type.key(), type);
    std::string id = trigger["id"].optional_text().value_or("");
    if (!id.empty()) return id;
    if (const Field target = trigger["component"]; target.json().is_string()) {
      id = target.text() + "-" + type.key() + "-trigger";
    }
    if (id.empty() || trigger_ids_.contains(id)) id = numbering.next_outside(trigger_ids_);
    trigger_ids_.insert(id);
    return id;
  }

  void add_trigger(const std::string& type, const std::string& id, const Field& trigger) {
    if (!trigger["dependencies"].entries().empty()) refuse_middleware(trigger["dependencies"]);
    if (type == "http") {
      // The locked form is checked too, but only here is the line known.
      trigger.allow_only({"route", "component", "static_response", "executor", "id", "components", "dependencies"});
      read_http_trigger(trigger);
      uses_wagi(trigger);
    }
    Json settings = trigger.json();
    for (const char* key : {"id", "components", "dependencies"}) settings.erase(key);
    if (const Field target = trigger["component"]) settings["component"] = target_id(target, id);
    lock_trigger(type, id, std::move(settings));
  }

  std::string target_id(const Field& target, const std::string& trigger) {
    if (!target.json().is_object()) {
      if (component_ids_.contains(target.text())) return target.text();
      target.refuse("is " + quote(target.text()) + ", which is no component of the app");
    }
    std::string id = trigger + "-component";
    if (!is_words(id, '-') || component_ids_.contains(id)) id = inline_numbering_.next_outside(component_ids_);
    add_component(id, target);
    return id;
  }

  void lock_trigger(const std::string& type, const std::string& id, Json settings) {
    app_["triggers"].push_back({{"id", id}, {"trigger_type", type}, {"trigger_config", std::move(settings)}});
  }

  void add_component(const std::string& id, const Field& table) {
    table.allow_only({"source", "description", "variables", "environment", "files", "exclude_files",
                      "allowed_outbound_hosts", "allowed_http_hosts", "key_value_stores", "sqlite_databases",
                      "ai_models", "targets", "build", "tool", "dependencies", "dependencies_inherit_configuration",
                      "profile"});
    if (!table["dependencies"].entries().empty()) refuse_dependencies(table["dependencies"]);
    lock_component(id, table, table["variables"], table["allowed_outbound_hosts"].texts());
  }

  void lock_component(const std::string& id, const Field& table, const Field& variables,
                      std::vector<std::string> hosts) {
    Json component{{"id", id}};
    component["source"] = {{"content_type", "application/wasm"}, {"source", source_path(table["source"])}};
    put(component, "env", table["environment"].text_table());
    for (const Field& variable : variables.entries()) component["config"][variable_name(variable)] = variable.text();
    for (const auto& [path, source] : finder_.files_of(table)) {
      component["files"].push_back({{"path", path}, {"source", source}});
    }

    std::ranges::copy(outbound_hosts_for(table["allowed_http_hosts"]), std::back_inserter(hosts));
    if (std::ranges::any_of(hosts, [](const std::string& host) { return chained_component(host).has_value(); })) {
      component["host_requirements"]["local_service_chaining"] = "required";
      app_["must_understand"] = Json::array({"component_host_requirements"});
    }
    Json metadata = Json::object();
    put_text(metadata, "description", table["description"]);
    put(metadata, "allowed_outbound_hosts", hosts);
    put(metadata, "key_value_stores", read_labels(table["key_value_stores"]));
    put(metadata, "databases", read_labels(table["sqlite_databases"]));
    put(metadata, "ai_models", table["ai_models"].texts());
    table["build"].allow_only({"command", "workdir", "watch"});
    put(metadata, "build", table["build"].json());
    put(component, "metadata", std::move(metadata));

    app_["components"].push_back(std::move(component));
    component_ids_.insert(id);
  }

  std::string source_path(const Field& source) const {
    if (source.json().is_object() && (source["url"] || source["package"])) {
      source.refuse(std::string("is ") + (source["url"] ? "a URL" : "a package in a registry") +
                        ", and Wherry fetches nothing; download the file, and give its path instead",
                    Code::Unimplemented);
    }
    if (source.text().empty() || source.text().find('\0') != std::string::npos) source.refuse("is not a path");
    return (folder_ / source.text()).lexically_normal();
  }

  std::filesystem::path folder_;
  FileFinder finder_;
  Json app_{{"triggers", Json::array()}, {"components", Json::array()}};
  std::set<std::string> trigger_ids_;
  std::set<std::string> component_ids_;
  Numbering inline_numbering_{"inline-component"};
};

}  // namespace

Json lock_manifest(std::string_view toml, const std::string& folder, Listing listing) {
  if (toml.size() > kMaxManifestSize) {
    throw Error(Code::ResourceExhausted, std::string(kManifestName) + " is larger than the limit of " +
                                             std::to_string(kMaxManifestSize >> 20) + " MiB");
  }
  return Locker(folder, listing).lock(Document::of_toml(toml, kManifestName).root());
}

}  // namespace wherry::spin
