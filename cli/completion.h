// Shell completion scripts, written from a description of the command line so that they cannot fall behind it.
#pragma once

#include <string>
#include <vector>

namespace wherry::cli {

struct FlagSummary {
  std::vector<std::string> names;  // With their dashes.
  std::string help;
  bool takes_value = false;
  std::vector<std::string> choices;
};

struct CommandSummary {
  std::string name;
  std::string help;
  std::vector<FlagSummary> flags;
  std::vector<std::string> choices;  // For its operand. Without these or subcommands, files are offered.
  std::vector<CommandSummary> subcommands;
};

// `shell` is bash, zsh or fish.
std::string completion_script(const std::string& shell, const CommandSummary& tool);

}  // namespace wherry::cli
