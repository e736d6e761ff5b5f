// `wherry cache warm`. The shim compiles, with the node's options, so the entries are those that a pod will look for.
#include <algorithm>
#include <deque>
#include <filesystem>
#include <future>
#include <set>

#include "guest/context.h"
#include "image/image_guest.h"
#include "image/spin_image.h"
#include "io/interruption.h"
#include "io/terminal.h"
#include "node/commands.h"
#include "node/node.h"
#include "node/runtimes.h"
#include "source/containerd.h"
#include "source/image_lookup.h"
#include "spin/app/layer_types.h"
#include "sys/files.h"
#include "sys/process.h"

namespace wherry::cli {
namespace {

constexpr auto kProgressInterval = std::chrono::seconds(5);

struct Compiler {
  Shim shim;
  std::string options;
};

// One for each set of options that the chosen engines run with, since options are part of an entry's key.
std::vector<Compiler> choose_compilers(const ContainerdConfig& config, const std::string& shim_dir,
                                       const std::vector<std::string>& engines) {
  const std::vector<Shim> shims = find_shims(shim_dir);
  const std::vector<Runtime> runtimes = with_unregistered(find_runtimes(config, shims), shims);
  const auto engine_of = [](const Runtime& runtime) { return runtime.shim.engine; };

  std::vector<Compiler> compilers;
  std::set<std::pair<std::string, std::string>> seen;
  for (const auto& engine : engines) {
    if (std::ranges::count(runtimes, engine, engine_of) == 0) {
      fail(Code::NotFound, "found no Wherry shim for {}; choose another --engine, or give --shim-dir", engine);
    }
    for (const auto& [name, shim] : runtimes) {
      if (shim.engine != engine) continue;
      const std::string options = config.runtime_options(name);
      if (seen.emplace(engine, options).second) compilers.push_back({shim, options});
    }
  }
  return compilers;
}

// The shim is given only Wasm files, so it would make an entry that no container of this image looks for.
void refuse_engines_layers(const Image& image, const Shim& shim) {
  if (!shim.abilities || !image.has_wasm_layer()) return;
  for (const ImageLayer& layer : image.layers) {
    const std::string& type = layer.descriptor.media_type;
    if (is_wasm_layer(type) || std::ranges::count(shim.abilities->layer_types, type) == 0) continue;
    fail(Code::InvalidArgument, "{} also compiles its layer of the type {}; import the image, and warm it by its name",
         shim.engine, type);
  }
}

struct Guest {
  Candidate candidate;
  bool is_optional = false;  // The image's command runs another, so this may be no program at all.
};

// A command can pick any of an image's modules, but its components run as one.
void add_guests(const ImageGuest& found, std::vector<Guest>& guests) {
  if (found.wasm().empty()) return;
  const std::optional<Candidate> own = found.candidate_for(wasm_layer_types());
  if (own) guests.push_back({*own});
  const std::vector<Layer> layers = found.layers_of(wasm_layer_types());
  for (std::size_t entry = 0; entry < layers.size(); ++entry) {
    if (own && (entry == std::get<Oci>(own->source).entry || format_of(layers[entry].blob) == Format::Component))
      continue;
    guests.push_back({{.source = Oci{layers, entry}, .env = found.environment()}, own.has_value()});
  }
}

// A file or a folder. Its guests must not outlive it.
class LocalTarget {
 public:
  explicit LocalTarget(std::string path) : path_(std::move(path)), input_(read_input(path_)) {
    const std::vector<std::string> app_layers{spin::kLockedAppLayer, spin::kDataLayer, spin::kArchiveLayer};
    for (const Image& image : input_.images) {
      if (image.pick == Pick::Another) continue;
      images_.push_back(&image);
      found_.emplace_back(image, image.command(),
                          image.locked_app() != nullptr ? app_layers : std::vector<std::string>());
      for (const Objection& objection : found_.back().objections()) {
        if (objection.id != "which-wasm") fail(Code::InvalidArgument, "{}: {}", image.label(), objection.problem);
      }
    }
  }

  bool is_app() const { return std::ranges::any_of(found_, &ImageGuest::is_spin_app); }

  std::vector<Guest> guests_for(const Shim& shim) const {
    if (input_.wasm) return {{{File{path_, input_.wasm->blob()}}}};
    std::vector<Guest> guests;
    for (std::size_t i = 0; i < found_.size(); ++i) {
      if (found_[i].is_spin_app()) {
        guests.push_back({app_for(found_[i], shim)});
      } else {
        refuse_engines_layers(*images_[i], shim);
        add_guests(found_[i], guests);
      }
    }
    if (guests.empty()) fail(Code::InvalidArgument, "{} holds no Wasm; see `wherry inspect`", path_);
    return guests;
  }

 private:
  Candidate app_for(const ImageGuest& found, const Shim& shim) const {
    const Abilities abilities = shim.abilities.value_or(Abilities());
    auto app = found.candidate_for(abilities.layer_types, abilities.manifest);
    if (!app) fail(Code::InvalidArgument, "{} is a Spin app, which {} cannot run", path_, shim.engine);
    return std::move(*app);
  }

  std::string path_;
  Input input_;
  std::vector<const Image*> images_;
  std::deque<ImageGuest> found_;  // One for each of those.
};

// If containerd cannot say, the shim will explain why.
bool is_app_in_containerd(const std::string& address, const std::string& containerd_namespace,
                          const std::string& name) {
  try {
    Containerd containerd(address, containerd_namespace);
    return std::ranges::count(manifest_of_image(containerd, name).layers, spin::kLockedAppLayer,
                              &Descriptor::media_type) > 0;
  } catch (const Error&) {
    return false;
  }
}

// What goes into its compile: the entry, then the components that it may be linked with.
std::vector<Blob> files_of(const Source& source) {
  std::vector<Blob> files{wasm_of(source)};
  const auto* image = std::get_if<Oci>(&source);
  for (std::size_t i = 0; image != nullptr && format_of(files[0]) == Format::Component && i < image->layers.size();
       ++i) {
    const Blob& other = image->layers[i].blob;
    if (i != image->entry && format_of(other) == Format::Component) files.push_back(other);
  }
  return files;
}

class Warmer {
 public:
  Warmer(const Compiler& compiler, std::string label) : compiler_(compiler), label_(std::move(label)) {}

  // A shim that was built on the first release of the library reads the files, and later ones the description.
  void warm_guest(const std::string& name, const Guest& guest) const {
    Command command = start_command();
    const Fd description = pass_candidate(command, guest.candidate);
    if (name != name_of(guest.candidate.source)) command.args.insert(command.args.end(), {"-id", name});
    command.args.emplace_back("warm");
    for (const Blob& file : files_of(guest.candidate.source)) command.args.push_back(hand_over(command, file.fd()));
    try {
      finish(command);
    } catch (const Error& error) {
      if (!guest.is_optional || error.code() == Code::Cancelled) throw;
      remark("{}: note: {}", label_, std::string_view(error.what()));
    }
  }

  void warm_image(const std::string& address, const std::string& containerd_namespace, const std::string& name) const {
    Command command = start_command();
    command.args.insert(command.args.end(),
                        {"-address", address, "-namespace", containerd_namespace, "warm-image", name});
    finish(command);
  }

 private:
  Command start_command() const {
    Command command{
        .args = {compiler_.shim.path}, .env = own_environment(), .fds = {-1, results_.get(), errors_.get()}};
    command.args.insert(command.args.end(), {"-options", hand_over(command, options_.get())});
    return command;
  }

  void finish(const Command& command) const {
    const auto began = Clock::now();
    const auto seconds = [&] { return std::chrono::duration<double>(Clock::now() - began).count(); };
    remark("{}: preparing for {}", label_, compiler_.shim.engine);
    auto running = std::async(std::launch::async, run, command, kNever, &interruption());
    while (running.wait_for(kProgressInterval) != std::future_status::ready) {
      remark("{}: still compiling after {:.0f} s", label_, seconds());
    }
    if (const ExitStatus status = running.get().status; status.number() != 0) {
      const std::vector<std::string> lines = lines_in(errors_);
      fail(Code::Unknown, "{}", lines.empty() ? "the shim " + status.describe() : join(lines, " "));
    }
    say("{}: {} for {} in {:.1f} s", label_, join(lines_in(results_), ", "), compiler_.shim.engine, seconds());
  }

  static std::vector<std::string> lines_in(const Fd& file) {
    const std::string output = read_at(file.get(), 0, kChunkSize);
    const auto lines = split(output, '\n');
    return {lines.begin(), lines.end()};
  }

  const Compiler& compiler_;
  std::string label_;
  Fd options_ = sealed_file("options", compiler_.options);
  Fd results_ = memory_file("results");
  Fd errors_ = memory_file("errors");
};

// A mistyped file's name must not be looked up as an image.
bool is_file(const std::string& target) {
  std::error_code unusable;
  return target == "-" || target.starts_with('/') || target.starts_with('.') || target.ends_with(".wasm") ||
         target.ends_with(".tar") || target.ends_with(".toml") || std::filesystem::exists(target, unusable);
}

}  // namespace

bool warm_cache(const NodePaths& paths, const WarmRequest& request) {
  const ContainerdConfig config = Node::find(paths.config).load();
  const std::vector<Compiler> chosen = choose_compilers(config, paths.shim_dir, request.engines);
  const std::string address = request.address.empty() ? config.socket() : request.address;
  bool all_warm = true;
  for (std::size_t number = 0; const auto& target : request.targets) {
    const std::string label = text("[{}/{}] {}", ++number, request.targets.size(), target);
    try {
      std::optional<LocalTarget> local;
      if (is_file(target)) local.emplace(target);
      const auto fitting = [&] {
        const bool is_app =
            local ? local->is_app() : is_app_in_containerd(address, request.containerd_namespace, target);
        return choose_compilers(config, paths.shim_dir, {is_app ? kSpinEngine : kDefaultEngine});
      };
      for (const Compiler& compiler : chosen.empty() ? fitting() : chosen) {
        if (!local) {
          Warmer(compiler, label).warm_image(address, request.containerd_namespace, target);
          continue;
        }
        for (const Guest& guest : local->guests_for(compiler.shim)) Warmer(compiler, label).warm_guest(target, guest);
      }
    } catch (const Error& error) {
      if (error.code() == Code::Cancelled) throw;
      remark("{}: error: {}", label, std::string_view(error.what()));
      all_warm = false;
    }
  }
  return all_warm;
}

}  // namespace wherry::cli
