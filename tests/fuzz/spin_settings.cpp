#include "fuzz.h"
#include "spin/stores/variables.h"

// runtime-config.toml, a template and a `.env` file, with `|` between them.
void wherry::fuzz(std::string_view input) {
  auto parts = split(input, '|');
  parts.resize(3);
  may_refuse([&] {
    const spin::RuntimeConfig config = spin::read_runtime_config(parts[0], "/app");
    for (const auto& [label, file] : config.databases) {
      if (file.path && !file.path->starts_with('/')) std::abort();
    }
    spin::App app;
    app.variables = {{"a", "default"}, {"b", std::nullopt}};
    const spin::Variables variables(app, config.providers, {{"HOME", "/root"}},
                                    [&](const std::string& /*path*/) { return std::string(parts[2]); });
    const std::string expanded = variables.expand(parts[1]);
    if (parts[1].find("{{") == std::string_view::npos && expanded != parts[1]) std::abort();
    variables.require_values();
  });
}
