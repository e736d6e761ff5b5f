#include "source/layers.h"

#include <algorithm>

#include "sys/files.h"
#include "wherry/wasm.h"

namespace wherry {

bool is_runnable_component(const Layer& layer) {
  if (format_of(layer.blob) != Format::Component) return false;
  return std::ranges::any_of(read_interface(layer.blob.bytes()).exports, [](const std::string& name) {
    return name.starts_with("wasi:cli/run") || name.starts_with("wasi:http/");
  });
}

std::vector<Layer> open_layers(Containerd& containerd, const Manifest& manifest,
                               const std::vector<std::string>& types) {
  return open_layers([&](const Descriptor& layer) { return containerd.blob(layer); }, manifest, types);
}

std::vector<Layer> open_layers(const BlobOpener& open, const Manifest& manifest,
                               const std::vector<std::string>& types) {
  std::vector<Descriptor> wanted = manifest.layers;
  std::erase_if(wanted, [&](const Descriptor& layer) { return std::ranges::count(types, layer.media_type) == 0; });
  if (wanted.size() > kMaxEngineLayers) {
    fail(Code::ResourceExhausted, "the image has {} layers for its engine, over the limit of {}", wanted.size(),
         kMaxEngineLayers);
  }
  std::vector<Layer> layers;
  for (const auto& descriptor : wanted) {
    const std::string name = quote(display_name(descriptor));
    if (is_wasm_layer(descriptor.media_type) && descriptor.size > kMaxWasmSize) {
      fail(Code::ResourceExhausted, "the layer {} has {} bytes, over the limit of {}", name, descriptor.size,
           kMaxWasmSize);
    }
    auto blob = open(descriptor);
    if (!blob) fail(Code::FailedPrecondition, "containerd no longer has the layer {}; pull the image again", name);
    if (is_wasm_layer(descriptor.media_type) && format_of(*blob) == Format::Native) {
      fail(Code::InvalidArgument, "the layer {} holds native or precompiled code, not WebAssembly", name);
    }
    layers.push_back({descriptor, std::move(*blob)});
  }
  return layers;
}

std::optional<std::size_t> find_titled(const std::vector<Layer>& layers, const std::string& path) {
  std::vector<Descriptor> descriptors;
  std::ranges::transform(layers, std::back_inserter(descriptors), &Layer::descriptor);
  return find_wasm_layer(descriptors, path);
}

std::size_t choose_entry(const std::vector<Layer>& layers, const std::string& path, const std::string& manifest_type) {
  const auto is_manifest_layer = [&](const Layer& layer) { return layer.descriptor.media_type == manifest_type; };
  if (const auto count = manifest_type.empty() ? 0 : std::ranges::count_if(layers, is_manifest_layer); count > 0) {
    if (count > 1) fail(Code::InvalidArgument, "the image has {} layers of the type {}, not one", count, manifest_type);
    return std::ranges::find_if(layers, is_manifest_layer) - layers.begin();
  }
  std::vector<std::size_t> wasm;
  std::vector<std::string> names;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    if (!is_wasm_layer(layers[i].descriptor.media_type)) continue;
    wasm.push_back(i);
    names.push_back(quote(display_name(layers[i].descriptor)));
  }
  if (wasm.size() <= 1) return wasm.empty() ? 0 : wasm.front();
  if (const auto titled = find_titled(layers, path)) return *titled;
  if (std::ranges::all_of(wasm, [&](std::size_t i) { return format_of(layers[i].blob) == Format::Component; })) {
    std::erase_if(wasm, [&](std::size_t i) { return !is_runnable_component(layers[i]); });
    if (wasm.size() == 1) return wasm.front();
  }
  fail(Code::InvalidArgument,
       "the image has several Wasm layers, and the command {} names none of them; choose one of {}", quote(path),
       join(names, ", "));
}

}  // namespace wherry
