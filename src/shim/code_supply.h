// Gets a source its compiled code from the node's cache, by the engine's way of compiling. An exec takes a copy of its
// container's, and supplies that again.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "compile/code_cache.h"
#include "jail/payload.h"

namespace wherry {

struct ProcessSpec;

class CodeSupply {
 public:
  // Below this the optimised compile is too short for anyone to notice.
  static constexpr std::uint64_t kLeastForQuickTier = 512 << 10;

  CodeSupply(Source source, std::optional<std::string> fixed_sha256)
      : payload_{std::move(source)}, fixed_sha256_(std::move(fixed_sha256)) {}

  const Source& source() const { return payload_.source; }
  const Payload& payload() const { return payload_; }

  // Adds what the payload lacks. What a guest need not wait for is compiled meanwhile. A guest that plainly cannot
  // link is refused before any compile.
  void supply(const Requester& requester, const ProcessSpec& process);

  // After the engine failed to load the payload. False if other code would not help.
  bool mend(const Requester& requester, const Error& failure);

  // After a jail has loaded the payload.
  void on_loaded();

 private:
  void drop_supplied(std::vector<CompileUnit>& units) const;

  // Gives each unit the tier that suits it, and returns those that got quick code. Those that it failed for get none.
  std::vector<CompileUnit> compile_soonest(const Requester& requester, const std::vector<CompileUnit>& units);
  void compile_optimised(const Requester& requester, const std::vector<CompileUnit>& units, bool afresh);
  void optimise_later(const Requester& requester, const std::vector<CompileUnit>& units);

  void take_up_optimised_code(const Options& options);
  void have_file_copied();

  Payload payload_;
  std::optional<std::string> fixed_sha256_;
  std::map<std::string, std::string> awaited_entries_;  // For each unit that has quick code.
};

}  // namespace wherry
