#include "image/spin_report.h"

namespace wherry::cli {
namespace {

using Texts = std::vector<std::string>;

Json describe_trigger(const spin::HttpTrigger& trigger) {
  Json report{{"route", trigger.route ? Json(*trigger.route) : Json()}};
  if (const auto* response = std::get_if<spin::StaticResponse>(&trigger.target)) {
    report["status"] = response->status;
  } else {
    report["component"] = std::get<std::string>(trigger.target);
  }
  return report;
}

Json describe_component(const spin::Component& component) {
  const auto* path = std::get_if<spin::ByPath>(&component.source);
  return {{"id", component.id},
          {"source", path != nullptr ? path->path : std::get<spin::ByDigest>(component.source).digest},
          {"files", component.files.size()},
          {"allowedOutboundHosts", component.allowed_outbound_hosts},
          {"keyValueStores", component.key_value_stores},
          {"databases", component.databases}};
}

std::string route_line(const Json& trigger) {
  const std::string route = trigger["route"].is_null() ? "(private)" : trigger["route"];
  if (trigger.contains("status")) return text("{} answers {}", route, trigger["status"].dump());
  return text("{} goes to {}", route, member_as<std::string>(trigger, "component"));
}

Texts component_lines(const Json& component) {
  Texts lines{
      text("{}, from {}", member_as<std::string>(component, "id"), member_as<std::string>(component, "source"))};
  if (component["files"] != 0) lines.push_back("  files: " + component["files"].dump());
  for (const auto& [key, label] :
       {std::pair{"allowedOutboundHosts", "hosts"}, {"keyValueStores", "stores"}, {"databases", "databases"}}) {
    if (!component[key].empty()) lines.push_back(text("  {}: {}", label, join(member_as<Texts>(component, key), ", ")));
  }
  return lines;
}

}  // namespace

Json describe_app(const spin::App& app) {
  Json report{
      {"name", app.name}, {"triggers", Json::array()}, {"components", Json::array()}, {"variables", Json::array()}};
  if (app.version) report["version"] = *app.version;
  for (const auto& trigger : app.triggers) report["triggers"].push_back(describe_trigger(trigger));
  for (const auto& component : app.components) report["components"].push_back(describe_component(component));
  for (const auto& [name, fallback] : app.variables) {
    report["variables"].push_back({{"name", name}, {"required", !fallback}});
  }
  return report;
}

std::vector<std::pair<std::string, Texts>> app_fields(const Json& report) {
  const std::string title =
      text("{} {}", member_as<std::string>(report, "name"), member_as<std::string>(report, "version"));
  Texts routes;
  Texts components;
  Texts variables;
  for (const Json& trigger : report["triggers"]) routes.push_back(route_line(trigger));
  for (const Json& component : report["components"]) {
    for (std::string& line : component_lines(component)) components.push_back(std::move(line));
  }
  for (const Json& variable : report["variables"]) {
    variables.push_back(member_as<std::string>(variable, "name") + (variable["required"] == true ? " (required)" : ""));
  }
  return {
      {"app", {std::string(trim(title))}}, {"routes", routes}, {"components", components}, {"variables", variables}};
}

}  // namespace wherry::cli
