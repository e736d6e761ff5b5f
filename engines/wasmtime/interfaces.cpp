#include "interfaces.h"

#include <algorithm>
#include <array>

#include "names.h"
#include "wasi_alias.h"

namespace wherry {
namespace {

using bridge::Interface;

enum class When : std::uint8_t { Always, Restricted, Command };

struct Row {
  Interface interface;
  bool needs_concurrency;
  When when;
};

// A later row may replace functions of an earlier one.
constexpr std::array<Row, 10> kRows{{
    {Interface::Wasi02, false, When::Always},
    {Interface::Http02, false, When::Always},
    {Interface::Files02, false, When::Always},
    {Interface::Lookup02, false, When::Restricted},
    {Interface::Exit02, false, When::Command},
    {Interface::Wasi03, true, When::Always},
    {Interface::Http03, true, When::Always},
    {Interface::Files03, true, When::Always},
    {Interface::Lookup03, true, When::Restricted},
    {Interface::Exit03, true, When::Command},
}};

struct Extra {
  Interface interface;
  std::string_view name;
};

// These are linked only for a guest that imports them. Each is a draft, and so matches only its very name.
constexpr std::array<Extra, 12> kExtras{{
    {Interface::Logging, "wasi:logging/logging"},
    {Interface::Logging, "wasi:logging/logging@0.1.0-draft"},
    {Interface::Config, "wasi:config/runtime@0.2.0-draft"},
    {Interface::Config, "wasi:config/store@0.2.0-draft"},
    {Interface::Config, "wasi:config/store@0.2.0-draft-2024-09-27"},
    {Interface::Config, "wasi:config/store@0.2.0-rc.1"},
    {Interface::KeyValueDraft, "wasi:keyvalue/atomics@0.2.0-draft"},
    {Interface::KeyValueDraft, "wasi:keyvalue/batch@0.2.0-draft"},
    {Interface::KeyValueDraft, "wasi:keyvalue/store@0.2.0-draft"},
    {Interface::KeyValueDraft2, "wasi:keyvalue/atomics@0.2.0-draft2"},
    {Interface::KeyValueDraft2, "wasi:keyvalue/batch@0.2.0-draft2"},
    {Interface::KeyValueDraft2, "wasi:keyvalue/store@0.2.0-draft2"},
}};

bool applies(const Row& row, const Circumstances& circumstances) {
  if (row.needs_concurrency && !circumstances.concurrent) return false;
  if (row.when == When::Restricted) return circumstances.restricted;
  return row.when == When::Always || !circumstances.served;
}

// A `*` stands for any interface of a package: in the version after it, or else in any release of WASI.
bool provides(std::string_view pattern, std::string_view name) {
  const std::size_t star = pattern.find('*');
  if (star == std::string_view::npos) return are_compatible(pattern, name);
  const std::size_t at = name.find('@');
  if (at == std::string_view::npos || !name.starts_with(pattern.substr(0, star))) return false;
  const std::string_view version = name.substr(at);
  if (star + 1 < pattern.size()) return version == pattern.substr(star + 1);
  return are_compatible(version, "@0.2.0") || are_compatible(version, "@0.3.0");
}

}  // namespace

std::vector<Interface> interfaces_for(const Circumstances& circumstances) {
  std::vector<Interface> interfaces;
  for (const Row& row : kRows) {
    if (applies(row, circumstances)) interfaces.push_back(row.interface);
  }
  for (const Extra& extra : kExtras) {
    const bool is_listed = interfaces.back() == extra.interface;
    if (!is_listed && is_imported(extra.interface, circumstances.imports)) interfaces.push_back(extra.interface);
  }
  return interfaces;
}

bool is_imported(Interface interface, const std::vector<std::string>& imports) {
  return std::ranges::any_of(kExtras, [&](const Extra& extra) {
    return extra.interface == interface && std::ranges::find(imports, extra.name) != imports.end();
  });
}

std::vector<ProvidedImport> component_imports() {
  std::vector<ProvidedImport> imports;
  for (const std::string package : {"cli", "clocks", "filesystem", "http", "io", "random", "sockets"}) {
    const std::string all = "wasi:" + package + "/*";
    imports.push_back({all});
    if (package != "io") imports.push_back({all + std::string(kWasi03Candidate)});  // WASI 0.3 has no wasi:io.
  }
  for (const Extra& extra : kExtras) imports.push_back({std::string(extra.name)});
  return imports;
}

bool is_provided(std::string_view name, const std::vector<ProvidedImport>& provided) {
  return std::ranges::any_of(provided, [&](const ProvidedImport& each) { return provides(each.name, name); });
}

}  // namespace wherry
