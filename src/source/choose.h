// The one rule for what a container runs: Wasm layers if its image has any, else the file that its command names.
#pragma once

#include <optional>
#include <string>

#include "oci/spec.h"
#include "source/containerd.h"
#include "sys/root_view.h"
#include "wherry/engine.h"

namespace wherry {

// Unset for a native program.
std::optional<Source> choose_source(Containerd& containerd, const std::string& id, const Spec& spec,
                                    const EngineInfo& engine);

// Whether choose_source could find a native program. It asks nothing of containerd.
bool names_native_file(const Spec& spec);

// For an exec in a container that runs `own`. Unset when it names `own` itself. `root` is the container's live root.
std::optional<Source> choose_exec_source(const Source& own, const ProcessSpec& container, const ProcessSpec& exec,
                                         const RootView& root, const EngineInfo& engine);

// Refuses a source that is not Wasm, is too large, or is a component for an engine without them.
void check_runnable(const Source& source, const EngineInfo& engine);

// The path or the layer's title.
std::string name_of(const Source& source);

}  // namespace wherry
