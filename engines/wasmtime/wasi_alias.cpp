#include "wasi_alias.h"

#include "wherry/wasm.h"

namespace wherry {

std::vector<std::uint8_t> with_wasi_alias(Bytes component) {
  constexpr std::uint8_t kImports = 10;
  constexpr std::uint8_t kExports = 11;
  std::vector<std::uint8_t> copy;
  // These sections hold only names and indices. An inner component keeps its names, by which the outer one knows it.
  for_each_section(component, [&](const WasmSection& section) {
    if (section.id != kImports && section.id != kExports) return;
    const std::string_view names(reinterpret_cast<const char*>(section.content.data()), section.content.size());
    for (auto at = names.find(kWasi03Candidate); at != names.npos; at = names.find(kWasi03Candidate, at + 1)) {
      if (copy.empty()) copy.assign(component.begin(), component.end());
      copy[section.content.data() - component.data() + at + kWasi03Candidate.find('-')] = '+';
    }
  });
  return copy;
}

}  // namespace wherry
