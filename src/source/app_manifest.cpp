#include "source/app_manifest.h"

#include <set>

#include "oci/image.h"
#include "source/known_digests.h"
#include "sys/fail.h"
#include "sys/files.h"

namespace wherry {
namespace {

Layer as_layer(const File& file, const char* type, std::string digest) {
  return {{type, std::move(digest), file.blob.size(), {{kTitleAnnotation, file.path}}}, file.blob};
}

FoundApp read_app(const Engine& engine, const File& manifest, const ContainerFiles& files, const ProcessSpec& process) {
  const std::string name = quote(manifest.path.native());
  // find_file returns a native program even to a user who may not read it.
  if (format_of(manifest.blob) == Format::Native) fail(Code::InvalidArgument, "{} is a program, not a manifest", name);
  if (manifest.blob.size() > kMaxDocumentSize) {
    fail(Code::ResourceExhausted, "{} has {} bytes, over the limit of {}", name, manifest.blob.size(),
         kMaxDocumentSize);
  }
  const std::string content = read_at(manifest.blob.fd(), 0, manifest.blob.size());
  FoundApp app{{manifest.path, Blob(sealed_file("manifest", content).release(), content.size())}, {}};

  const std::vector<std::string> named = engine.wasm_files(content);
  const std::set<std::string> paths(named.begin(), named.end());
  if (paths.size() >= kMaxEngineLayers) {
    fail(Code::ResourceExhausted, "{} names {} Wasm files, over the limit of {}", name, paths.size(),
         kMaxEngineLayers - 1);
  }
  for (const std::string& path : paths) {
    auto found = find_file(files, process, path);
    if (!found) fail(Code::InvalidArgument, "{} names {}, which is no file in the container", name, quote(path));
    found->file.path = path;
    app.wasm.push_back(std::move(*found));
  }
  return app;
}

}  // namespace

std::optional<FoundApp> find_app(const Engine& engine, const ContainerFiles& files, const ProcessSpec& process) {
  const std::string path = engine.info().manifest.file;
  const auto manifest = path.empty() ? std::nullopt : find_file(files, process, path);
  return manifest ? std::optional(read_app(engine, manifest->file, files, process)) : std::nullopt;
}

Oci as_image(const FoundApp& app) {
  Oci image{{as_layer(app.manifest, AppManifest::kFileType, "")}, 0};
  for (const FoundFile& found : app.wasm) {
    const std::string digest = found.is_in_image ? "sha256:" + sha256_of_image_file(found.file.blob) : "";
    image.layers.push_back(as_layer(found.file, media_type::kWasmLayer, digest));
  }
  return image;
}

Candidate with_its_app(const Engine& engine, Candidate candidate) {
  const auto* manifest = std::get_if<File>(&candidate.source);
  if (!candidate.root || manifest == nullptr) return candidate;
  ProcessSpec process;
  process.cwd = '/';
  candidate.source = as_image(read_app(engine, *manifest, {RootView(duplicate(candidate.root->fd()))}, process));
  candidate.root.reset();
  return candidate;
}

}  // namespace wherry
