// An app that is files in a container: the engine's AppManifest::file, and the Wasm files that it names.
#pragma once

#include <optional>
#include <vector>

#include "source/candidate.h"
#include "source/files.h"
#include "wherry/engine.h"

namespace wherry {

struct FoundApp {
  File manifest;  // A sealed copy, so that the jail reads what the shim read.
  std::vector<FoundFile> wasm;
};

// Unset if the engine has no such file, or the container has none.
std::optional<FoundApp> find_app(const Engine& engine, const ContainerFiles& files, const ProcessSpec& process);

// The manifest is its entry.
Oci as_image(const FoundApp& app);

// Puts the app in the place of its manifest, if the candidate came with a root.
Candidate with_its_app(const Engine& engine, Candidate candidate);

}  // namespace wherry
