// A parser may accept its input or throw Error. Anything else is a finding.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "sys/text.h"
#include "wherry/error.h"

namespace wherry {

void fuzz(std::string_view input);

template <typename Parse>
void may_refuse(Parse parse) {
  try {
    parse();
  } catch (const Error& refusal) {
    if (printable(refusal.what()).empty()) std::abort();
  }
}

}  // namespace wherry

// NOLINTNEXTLINE(misc-definitions-in-headers): each program includes this once.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  wherry::fuzz(wherry::as_chars({data, size}));
  return 0;
}
