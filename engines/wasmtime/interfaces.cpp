#include "interfaces.h"

#include <array>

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

bool applies(const Row& row, Circumstances circumstances) {
  if (row.needs_concurrency && !circumstances.concurrent) return false;
  if (row.when == When::Restricted) return circumstances.restricted;
  return row.when == When::Always || !circumstances.served;
}

}  // namespace

std::vector<Interface> interfaces_for(Circumstances circumstances) {
  std::vector<Interface> interfaces;
  for (const Row& row : kRows) {
    if (applies(row, circumstances)) interfaces.push_back(row.interface);
  }
  return interfaces;
}

std::vector<ProvidedImport> component_imports() {
  return {{"wasi:cli/*"}, {"wasi:clocks/*"}, {"wasi:filesystem/*"}, {"wasi:http/*"},
          {"wasi:io/*"},  {"wasi:random/*"}, {"wasi:sockets/*"}};
}

}  // namespace wherry
