// The command line that containerd gives a shim, in the manner of Go's flags.
#pragma once

#include <string>
#include <vector>

#include "wherry/engine.h"

namespace wherry {

inline constexpr const char* kDiagnosisRole = "diagnosis";
inline constexpr const char* kRehearsalRole = "rehearsal";

struct CommandLine {
  std::string name_space;
  std::string address;  // containerd's gRPC socket.
  std::string id;
  std::string bundle;
  std::string options_file;
  std::string guest_file;  // From pass_candidate.
  bool debug = false;

  std::string action;  // Also `-v` and `-info`.
  std::vector<std::string> operands;

  // The node's options, with `options_file` in the place of a runtime's table.
  std::string read_options(const EngineInfo& engine) const;
};

// Passes over flags that it does not know, which a later containerd may add.
CommandLine parse_command_line(const std::vector<std::string>& arguments);

}  // namespace wherry
