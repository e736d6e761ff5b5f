// The one rule for what a container runs: Wasm layers if its image has any, else the engine's manifest if it has that
// file and the command is not native, else the file that its command names.
#pragma once

#include <exception>
#include <functional>
#include <optional>
#include <string>

#include "oci/spec.h"
#include "source/app_manifest.h"
#include "source/containerd.h"
#include "source/files.h"
#include "wherry/engine.h"

namespace wherry {

// What a container's command names among its files. It is sought once, before containerd is asked about the image.
struct CommandFile {
  CommandFile(const Engine& engine, const ProcessSpec& process, const std::function<ContainerFiles()>& open_files);

  std::string path;
  std::optional<FoundFile> found;
  bool is_native = false;
  std::optional<FoundApp> app;
  std::exception_ptr failure;  // It counts only if the image has no Wasm layers.
};

// Unset for a native program, and so only if `command.is_native`.
std::optional<Source> choose_source(Containerd& containerd, const std::string& id, const CommandFile& command,
                                    const EngineInfo& engine);

// The same for an image that is not in containerd, from those of its layers that hold no files.
std::optional<Source> choose_source(const std::vector<Layer>& loose_layers, const CommandFile& command,
                                    const EngineInfo& engine);

// The SHA-256 of a source from choose_source, if that is a file whose bytes cannot change. It needs no sealed copy
// then.
std::optional<std::string> fixed_sha256(const CommandFile& command, const Source& source);

// For an exec in a container that runs `own`. Unset when it names `own` itself. `files` are the exec's.
std::optional<Source> choose_exec_source(const Source& own, const ProcessSpec& container, const ProcessSpec& exec,
                                         const ContainerFiles& files, const EngineInfo& engine);

// Refuses a source that is not Wasm, is too large, or is a component for an engine without them.
void check_runnable(const Source& source, const EngineInfo& engine);

}  // namespace wherry
