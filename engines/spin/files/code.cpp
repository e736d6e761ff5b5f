#include "code.h"

#include <algorithm>
#include <set>

#include "../app/layer_types.h"

namespace wherry::spin {
namespace {

bool holds_wasm(const Layer& layer) { return std::ranges::count(wasm_layer_types(), layer.descriptor.media_type) > 0; }

// Null if the container runs a lone file.
const Layer* layer_for(const RuntimeContext& context, const Content& source) {
  const auto* image = std::get_if<Oci>(&context.entrypoint().source);
  if (image == nullptr) return nullptr;
  const auto* file = std::get_if<ByPath>(&source);
  const std::string& wanted = file != nullptr ? file->path : std::get<ByDigest>(source).digest;
  for (const Layer& layer : image->layers) {
    if ((file != nullptr ? layer.name() : layer.descriptor.digest) == wanted && holds_wasm(layer)) return &layer;
  }
  throw Error(Code::InvalidArgument, "the app names the Wasm " + wanted + ", which is no Wasm layer of its image");
}

}  // namespace

std::vector<Artifact> artifacts_of(const Oci& image) {
  std::vector<Artifact> artifacts;
  std::set<std::string> names;
  for (std::size_t i = 0; i < image.layers.size(); ++i) {
    const Layer& layer = image.layers[i];
    if (!holds_wasm(layer) && layer.descriptor.media_type != kArchiveLayer) continue;
    if (std::string name = artifact_of(layer); names.insert(name).second) artifacts.push_back({std::move(name), {i}});
  }
  return artifacts;
}

std::string artifact_of(const Layer& layer) {
  if (layer.descriptor.media_type == kArchiveLayer) return "files of " + layer.descriptor.digest;
  return layer.descriptor.digest.empty() ? layer.name() : layer.descriptor.digest;
}

std::vector<std::string> unused_wasm(const RuntimeContext& context, const App& app) {
  const auto* image = std::get_if<Oci>(&context.entrypoint().source);
  if (image == nullptr) return {};
  std::set<std::string> unused;
  for (const Layer& layer : image->layers) {
    if (holds_wasm(layer)) unused.insert(artifact_of(layer));
  }
  for (const Component& component : app.components) unused.erase(artifact_of(context, component.source));
  return {unused.begin(), unused.end()};
}

const Blob& wasm_for(const RuntimeContext& context, const Content& source) {
  const Layer* layer = layer_for(context, source);
  return layer != nullptr ? layer->blob : context.entrypoint().wasm();
}

const Blob& compiled_code(const RuntimeContext& context, const Content& source) {
  const std::string name = artifact_of(context, source);
  if (name.empty() && context.compiled()) return *context.compiled();
  const auto code = context.artifacts().find(name);
  if (code == context.artifacts().end()) throw Error(Code::Internal, "Spin was given no compiled code for " + name);
  return code->second;
}

std::string artifact_of(const RuntimeContext& context, const Content& source) {
  const Layer* layer = layer_for(context, source);
  return layer != nullptr ? artifact_of(*layer) : "";
}

}  // namespace wherry::spin
