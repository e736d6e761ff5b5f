#include "read_app.h"

#include "../app/layer_types.h"
#include "../app/locked_app.h"
#include "wherry/engine.h"

namespace wherry::spin {
namespace {

// To the library, Code::Unimplemented would say that only a container could tell.
template <typename Read>
auto as_certain(const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    throw Error(error.code() == Code::Unimplemented ? Code::InvalidArgument : error.code(), error.what());
  }
}

std::string_view text_of(const Blob& blob) { return {reinterpret_cast<const char*>(blob.bytes().data()), blob.size()}; }

App app_of(const Oci& image, Listing listing, const Retained& retained) {
  const Layer& entry = image.layers[image.entry];
  const std::string& type = entry.descriptor.media_type;
  if (type == kLockedAppLayer) return read_locked_app(text_of(entry.blob), retained);
  if (type == AppManifest::kFileType) return read_manifest(text_of(entry.blob), "/", listing, retained);
  if (image.layers.size() == 1 && type != kDataLayer && type != kArchiveLayer) {
    return lone_app(ByDigest{entry.descriptor.digest});
  }
  throw Error(Code::InvalidArgument,
              std::string("the image is not one lone component, and has no locked app (a layer of the type ") +
                  kLockedAppLayer + "); make it with `spin registry push` or `wherry pack spin.toml`");
}

}  // namespace

App read_app(const RuntimeContext& context, Listing listing) {
  const Source& source = context.entrypoint().source;
  if (const auto* file = std::get_if<File>(&source)) return lone_app(ByPath{file->path});
  return as_certain([&] { return app_of(std::get<Oci>(source), listing, context.env(kRetainedVariable)); });
}

std::vector<std::string> wasm_files_of(std::string_view manifest) {
  return as_certain([&] { return component_paths(manifest); });
}

}  // namespace wherry::spin
