// What goes into a compile, and the name of what comes out.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compile.pb.h"
#include "options/options.h"
#include "rpc/roles.h"
#include "wherry/engine.h"

namespace wherry {

enum class Origin : std::uint8_t {
  Changeable,  // A file that may be written to at any time.
  Fixed,       // A file of an image's read-only layer.
  Layer,       // Its digest is the image's claim, not something that was computed.
};

struct HashedInput {
  std::string name;
  Blob blob;
  std::string sha256;
  Origin origin = Origin::Changeable;
  std::string media_type{};
};

// What is compiled in one go, and is one entry of the cache.
struct CompileUnit {
  std::string name;  // An Artifact's, or kWholeSource.
  std::vector<HashedInput> inputs;
};

inline constexpr const char* kWholeSource = "";

// The engine's artifacts, or else the whole source as one unit, unless it is an app. A layer with a digest is not read,
// nor is a file with a `fixed_sha256`.
std::vector<CompileUnit> units_of(const Engine& engine, const Source& source,
                                  const std::optional<std::string>& fixed_sha256 = std::nullopt);

// Those of them that this guest needs.
std::vector<CompileUnit> units_for(const Engine& engine, const RuntimeContext& guest,
                                   const std::optional<std::string>& fixed_sha256 = std::nullopt);

std::uint64_t size_of(const std::vector<HashedInput>& inputs);

// Puts a sealed copy in the place of each file, and hashes that. The caller pays for the memory.
void take_snapshots(std::vector<HashedInput>& inputs);

// An empty memory file, for a copy of `blob`. Its pages are charged to the process that fills it.
Blob room_for(const Blob& blob);

// The same bytes in a file that nobody can change: `blob` if it is one, or else `copy`, which came from room_for.
Blob sealed(const Blob& blob, const Blob& copy);

// For a sealed copy. The file was Wasm when it was chosen, but one on a volume can be overwritten at any time.
void refuse_native_code(const Blob& copy);

struct CompileOrder {
  Settings settings;
  std::vector<HashedInput> inputs;
  Tier tier = Tier::Optimised;
};

std::string entry_name(const Engine& engine, const CompileOrder& order);
std::string quick_name(const std::string& optimised_name);

pb::CompileRequest pass_order(RoleLaunch& launch, const CompileOrder& order);
CompileOrder take_order(const Engine& engine, const pb::CompileRequest& request);

}  // namespace wherry
