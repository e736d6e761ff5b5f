// One options file may serve all of Wherry's shims, so each accepts the keys of the others.
#pragma once

#include "wasmedge/options.h"
#include "wasmtime/options.h"

namespace wherry {

inline std::vector<AnyOption> shipped_options() {
  std::vector<AnyOption> all = http::options();
  for (AnyOption& option : wasmedge::options()) all.push_back(std::move(option));
  return all;
}

}  // namespace wherry
