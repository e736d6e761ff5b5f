// Asking containerd's own executable what it is, and what it makes of a configuration.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "node/toml_file.h"

namespace wherry::cli {

using Version = std::vector<unsigned>;

// The numbers that lead a text such as `v1.7.24~ds1` or `6.1.0-18-amd64`.
Version parse_version(std::string_view version);

// As it prints it.
std::string containerd_version(const std::string& program);

// The files as that version merges and migrates them, with its defaults.
TomlFile dump_config(const std::string& program, const std::string& config);

// The settings of one dump that a later one has changed, other than those that registering a runtime adds.
std::vector<std::string> disturbed_settings(const TomlFile& before, const TomlFile& after);

}  // namespace wherry::cli
