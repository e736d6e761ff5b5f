// An app's artifacts, and which of them belongs to a component.
#pragma once

#include <string>
#include <vector>

#include "../app/app.h"
#include "wherry/engine.h"

namespace wherry::spin {

// One for each distinct Wasm layer, and for each distinct archive of files.
std::vector<Artifact> artifacts_of(const Oci& image);

// The name of that of a Wasm or archive layer.
std::string artifact_of(const Layer& layer);

// The artifacts of Wasm layers that none of the app's components runs.
std::vector<std::string> unused_wasm(const RuntimeContext& context, const App& app);

// `source` is a Component's. These throw if the app came without that Wasm.
const Blob& wasm_for(const RuntimeContext& context, const Content& source);
const Blob& compiled_code(const RuntimeContext& context, const Content& source);

// As LaterCode::Part names it. Components that have the same Wasm share one.
std::string artifact_of(const RuntimeContext& context, const Content& source);

}  // namespace wherry::spin
