// What a container of an image would run, found by the shim's own rules.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "image/objections.h"
#include "source/candidate.h"

namespace wherry::cli {

class ImageGuest {
 public:
  // `args` is the container's command. `layer_types` are those that any engine in question takes.
  ImageGuest(const Image& image, std::vector<std::string> args, const std::vector<std::string>& layer_types);

  // What stands in the way, among the image's layers and files.
  const std::vector<Objection>& objections() const { return objections_; }

  // The Wasm layers, or else the command's file if that is Wasm. Each is named by its title or path.
  const std::vector<Content>& wasm() const { return wasm_; }

  // For an engine that takes these types. Unset if there is nothing to run, or no one thing.
  std::optional<Candidate> candidate_for(const std::vector<std::string>& layer_types) const;

  // Those of these types, in order.
  std::vector<Layer> layers_of(const std::vector<std::string>& layer_types) const;

  const std::vector<std::string>& environment() const { return env_; }

 private:
  void read_files(const Image& image);
  void check_layers();
  void check_entry(const Content& entry);
  void object(std::string id, std::string problem, std::string fix);

  std::vector<std::string> args_;
  std::vector<std::string> env_;
  std::vector<Layer> layers_;
  std::optional<File> file_;
  std::vector<Content> wasm_;
  std::vector<Objection> objections_;
};

}  // namespace wherry::cli
