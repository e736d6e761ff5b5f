// The compiler's process. A hostile module may take it over, so it gets inputs that it cannot change, one output and
// nothing else.
#pragma once

#include <array>
#include <chrono>
#include <string>
#include <variant>

#include "cache/inputs.h"

namespace wherry {

inline constexpr const char* kCompilerRole = "compiler";

class Cgroup;

// Dropping it kills the process.
class Compiler {
 public:
  struct Rejected {  // The module's doing, so it would happen again.
    Error error;
  };
  struct InputChanged {};
  using Ending = std::variant<Blob, Rejected, InputChanged>;  // The code is sealed.

  // `cgroup` may be null.
  Compiler(Command command, const CompileOrder& order, const Cgroup* cgroup);

  std::array<pollfd, 2> events() const;
  std::chrono::nanoseconds cpu_time() const;

  // Unset while it runs. Throws if it could not be set up.
  std::optional<Ending> poll();

 private:
  std::uint64_t memory_share_;
  Fd output_;
  Fd errors_;
  std::string error_text_;
  Process process_;
};

int compiler_main(Engine& engine);

}  // namespace wherry
