// The commands for images. docs/images.md describes them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace wherry::cli {

enum class ImageFormat : std::uint8_t { Wasm, Artifact, Rootfs, Runwasi };

struct PackRequest {
  std::vector<std::string> wasm;  // The first is the entrypoint. Or else one spin.toml, or its folder.
  std::string tag;
  std::string output;
  ImageFormat format = ImageFormat::Wasm;
  std::vector<std::string> files;        // SOURCE[:/DESTINATION]
  std::vector<std::string> layers;       // TYPE=PATH
  std::vector<std::string> env;          // NAME=VALUE
  std::vector<std::string> annotations;  // KEY=VALUE
  std::vector<std::string> args;
  std::string export_name;
  bool compress = false;
};
void pack(const PackRequest& request, const std::string& shim_dir);

// The flags of runwasi's oci-tar-builder.
struct TarBuilderRequest {
  std::string repo;
  std::string name;
  std::string tag;
  std::string output;
  std::vector<std::string> modules;
  std::vector<std::string> layers;
  std::string components;
  bool as_artifact = false;
};
void build_tar(const TarBuilderRequest& request);

struct ConvertRequest {
  std::string input;
  std::string output;
  std::string tag;
  std::string select;  // A name, tag or manifest digest, when the input holds several images.
};
void convert(const ConvertRequest& request);

struct InspectRequest {
  std::string input;
  std::vector<std::string> engines;  // All of these must run it. Without any, one of the machine's must.
  std::string options_file;
  std::string command;  // In place of the image's.
  bool as_json = false;
};
// Whether its containers would start. An empty `shim_dir` means the usual places.
bool inspect(const InspectRequest& request, const std::string& shim_dir);

}  // namespace wherry::cli
