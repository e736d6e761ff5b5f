// Finding the shims on this node that are Wherry's or were built with its library.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wherry/engine.h"

namespace wherry::cli {

// The PATH that systemd gives a service.
inline constexpr std::string_view kServicePath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

std::optional<std::string> find_on_path(std::string_view search_path, const std::string& name);

// What a shim says of its engine.
struct Abilities {
  bool runs_components = false;
  bool compiles = false;
  std::vector<ProvidedImport> imports;
  std::vector<std::string> layer_types;
  AppManifest manifest{};
};

struct Shim {
  std::string engine;
  std::string path;
  std::optional<Abilities> abilities;  // Unset if it answers only with its version, and so takes no questions.
  std::string version = "v1";          // What ends its file's name.

  std::string runtime_type() const;
  std::string file_name() const;

  // What containerd runs for that type, with the PATH that systemd gives it.
  std::optional<std::string> default_path() const;
  bool is_at(const std::string& other_path) const;

  // `options` are a runtime's table, as TOML, to which the shim adds its file.
  // The first throws the shim's reason for refusing them.
  void check_options(const std::string& options) const;
  std::vector<Finding> diagnose(const std::string& options) const;
};

// Unset for any other file. runwasi's shims have the same names, so this asks the program.
std::optional<Shim> shim_at(const std::string& path);

// The first of each engine: in `folder`, or if that is empty, beside this tool and then on the PATH.
std::vector<Shim> find_shims(const std::string& folder);

// The same, but finding none is an error.
std::vector<Shim> require_shims(const std::string& folder);

// Ask before leaving a mount namespace, which may then end and take the path with it.
std::string tool_folder();

// The path of one engine's shim, without starting it if it is beside this tool.
std::string shim_for(const std::string& engine, const std::string& folder,
                     const std::string& own_folder = tool_folder());

// Where those look, for a message.
std::string search_place(const std::string& folder);

}  // namespace wherry::cli
