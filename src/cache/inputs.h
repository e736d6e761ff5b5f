// What goes into a compile, and the name of what comes out.
#pragma once

#include <string>
#include <vector>

#include "options/options.h"
#include "rpc/roles.h"
#include "wherry/engine.h"

namespace wherry {

struct HashedInput {
  std::string name;
  Blob blob;
  std::string sha256;
  bool is_layer = false;  // Then the digest is the image's claim, not something that was computed.
  std::string media_type{};
};

// What is compiled in one go, and is one entry of the cache.
struct CompileUnit {
  std::string name;  // An Artifact's, or kWholeSource.
  std::vector<HashedInput> inputs;
};

inline constexpr const char* kWholeSource = "";

// The engine's artifacts, or else the whole source as one unit. A layer is not read.
std::vector<CompileUnit> units_of(const Engine& engine, const Source& source);

// The Wasm to run, then for a component the image's other components, then the layers of the engine's own types.
std::vector<HashedInput> inputs_of(const Source& source);

// The same bytes in a file that nobody can change: a copy, unless `blob` is such a file already.
Blob sealed(const Blob& blob);

// Hashed afresh, and the Wasm sealed.
std::vector<HashedInput> sealed_copies(const std::vector<HashedInput>& inputs);

std::string entry_name(const Engine& engine, const Options& options, const std::vector<HashedInput>& inputs);

pb::CompileRequest pass_inputs(RoleLaunch& launch, const Settings& settings, const std::vector<HashedInput>& inputs);
std::vector<HashedInput> take_inputs(const pb::CompileRequest& request);

}  // namespace wherry
