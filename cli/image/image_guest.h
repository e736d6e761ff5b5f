// What a container of an image would run, found by the shim's own rules.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "image/objections.h"
#include "io/scratch.h"
#include "source/candidate.h"
#include "spin/app/app.h"
#include "wherry/engine.h"

namespace wherry::cli {

class ImageGuest {
 public:
  // `args` is the container's command. `layer_types` are those that any engine in question takes.
  ImageGuest(const Image& image, std::vector<std::string> args, const std::vector<std::string>& layer_types);

  // What stands in the way, among the image's layers and files.
  const std::vector<Objection>& objections() const { return objections_; }

  // The Wasm layers, or else the command's file if that is Wasm. Each is named by its title or path.
  const std::vector<Content>& wasm() const { return wasm_; }

  // Whether all that it holds to run is a Spin app: in its layers, or as a spin.toml among its files.
  bool is_spin_app() const { return is_spin_app_; }

  // That app, unless there is an objection to it.
  const std::optional<spin::App>& app() const { return app_; }

  // For an engine that takes these types and such manifests. Unset if there is nothing to run, or no one thing. It
  // must not outlive this object, which holds the image's files.
  std::optional<Candidate> candidate_for(const std::vector<std::string>& layer_types,
                                         const AppManifest& manifest = {}) const;

  // Those of these types, in order.
  std::vector<Layer> layers_of(const std::vector<std::string>& layer_types) const;

  const std::vector<std::string>& environment() const { return env_; }

 private:
  void read_files(const Image& image);
  void read_app(const std::function<spin::App(const std::optional<std::string>& retained)>& read);
  void check_layers();
  void check_entry(const Content& entry);
  void object(std::string id, std::string problem, std::string fix);

  std::vector<std::string> args_;
  std::vector<std::string> env_;
  std::vector<Layer> layers_;
  std::optional<File> file_;
  std::optional<File> manifest_file_;
  std::optional<ScratchFolder> root_;
  bool is_spin_app_ = false;
  std::optional<spin::App> app_;
  std::vector<Content> wasm_;
  std::vector<Objection> objections_;
};

}  // namespace wherry::cli
