// The tool lays out the guest's root and its spec, and then becomes the engine's shim, which does the rest as for a
// pod.
#include "run/run.h"

#include <filesystem>

#include "guest/listener.h"
#include "image/layout.h"
#include "image/spin_image.h"
#include "image/unpack.h"
#include "node/commands.h"
#include "node/shims.h"
#include "oci/json.h"
#include "options/options.h"
#include "rpc/messages.h"
#include "run.pb.h"
#include "run/spec.h"
#include "run/user_space.h"
#include "run/watch.h"
#include "spin/app/layer_types.h"
#include "spin/app/manifest.h"
#include "sys/files.h"
#include "sys/run_folder.h"

namespace wherry::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kHandlersAddress = "127.0.0.1:8080";

struct Target {
  std::string path;
  std::string export_suffix;  // Empty, or `#` and a name.
};

Target parse_target(const std::string& target) {
  const std::size_t mark = target.rfind('#');
  if (mark == std::string::npos || ::access(target.c_str(), F_OK) == 0) return {target, ""};
  return {target.substr(0, mark), target.substr(mark)};
}

// A descriptor that the shim will have too.
int inherited(int fd) { return check(::dup(fd), "pass a file to the shim"); }

pb::BlobRef inherited(const Blob& blob) {
  pb::BlobRef reference;
  reference.set_fd(inherited(blob.fd()));
  reference.set_size(blob.size());
  return reference;
}

ImageDefaults lay_out(const Image& image, const std::string& root, pb::RunRequest& order) {
  unpack_files(image, open_file(root, O_PATH | O_DIRECTORY).get());
  order.set_image(image.label());
  for (const ImageLayer& layer : image.layers) {
    if (is_filesystem_layer(layer.descriptor.media_type)) continue;
    auto& passed = *order.add_layers();
    *passed.mutable_described() = from_descriptor(layer.descriptor);
    *passed.mutable_blob() = inherited(layer.content.blob());
  }
  const Json& config = member(image.config, "config");
  using Texts = std::vector<std::string>;
  return {member_as<Texts>(config, "Entrypoint"), member_as<Texts>(config, "Cmd"), member_as<Texts>(config, "Env"),
          member_as<std::string>(config, "WorkingDir")};
}

ImageDefaults lay_out(const Target& target, const std::string& root, pb::RunRequest& order) {
  const Input input = read_input(target.path);
  if (!input.wasm) {
    ImageDefaults image = lay_out(choose_image(input), root, order);
    if (!target.export_suffix.empty()) {
      image.entrypoint.resize(std::max<std::size_t>(image.entrypoint.size(), 1));
      std::string& command = image.entrypoint.front();
      command = command.substr(0, command.find('#')) + target.export_suffix;
    }
    return image;
  }
  std::string name = fs::path(target.path).filename();
  std::ranges::replace(name, '#', '_');
  order.set_file_path(name);
  *order.mutable_file() = inherited(input.wasm->blob());
  return {{name + target.export_suffix}};
}

Annotations parse_option_flags(const std::vector<std::string>& flags) {
  Annotations options;
  for (const std::string& flag : flags) {
    const std::size_t equals = flag.find('=');
    if (equals == std::string::npos) fail(Code::InvalidArgument, "--option {} is not KEY=VALUE", quote(flag));
    options[flag.substr(0, equals)] = flag.substr(equals + 1);
  }
  return options;
}

// All that is the same for each version of the file.
pb::RunRequest standing_order(const RunRequest& request, const UserFolders& folders) {
  pb::RunRequest order;
  Annotations options = parse_option_flags(request.options);
  options.try_emplace("cache_dir", folders.cache);
  std::vector<std::string> addresses = request.listen;
  if (const auto option = options.extract("listen")) {
    for (const auto address : split(option.mapped(), ',')) addresses.emplace_back(trim(address));
  }
  from_map(options, *order.mutable_options());
  order.set_sockets_are_asked_for(!addresses.empty());
  if (addresses.empty()) addresses.emplace_back(kHandlersAddress);
  for (std::string& address : addresses) {
    if (parse_number<std::uint16_t>(address)) address.insert(0, "127.0.0.1:");
    pb::KeptSocket& socket = *order.add_sockets();
    socket.set_fd(inherited(socket_for(address).get()));
    socket.set_address(std::move(address));
  }
  return order;
}

// By what has been laid out.
std::string engine_for(const pb::RunRequest& order, const std::string& root) {
  const auto is_locked_app = [](const auto& layer) { return layer.described().media_type() == spin::kLockedAppLayer; };
  const bool has_manifest =
      order.layers().empty() && fs::exists(fs::symlink_status(fs::path(root) / spin::kManifestName));
  return has_manifest || std::ranges::any_of(order.layers(), is_locked_app) ? kSpinEngine : kDefaultEngine;
}

std::vector<std::string> inputs_of(const std::string& path) {
  if (const auto manifest = find_spin_manifest(path)) return spin_inputs(*manifest);
  return {fs::is_directory(path) ? path + "/index.json" : path};
}

}  // namespace

void run_guest(const RunRequest& request, const std::string& shim_dir) {
  const Target target = parse_target(request.target);
  const std::string chosen_shim = request.engine.empty() ? "" : shim_for(request.engine, shim_dir);
  const std::string own_folder = tool_folder();
  const UserFolders folders = find_user_folders();
  pb::RunRequest order = standing_order(request, folders);

  const auto become_shim = [&](int gate) {
    const std::string root = enter_own_mounts(folders);
    order.set_spec(spec_for(request, lay_out(target, root, order), root));
    const std::string shim =
        chosen_shim.empty() ? shim_for(engine_for(order, root), shim_dir, own_folder) : chosen_shim;
    if (gate >= 0) order.set_gate_fd(inherited(gate));
    const std::string operand = std::to_string(inherited(sealed_file("request", order.SerializeAsString()).get()));
    ::setenv(kRunFolderVariable, folders.run.c_str(), 1);
    ::execl(shim.c_str(), shim.c_str(), "run", operand.c_str(), nullptr);
    fail_errno("run {}", shim);
  };
  if (!request.watch) become_shim(-1);

  // No change to the file would mend a wrong flag.
  spec_for(request, {}, "/");
  if (target.path == "-") fail(Code::InvalidArgument, "--watch needs a file, not stdin");
  watch([&] { return inputs_of(target.path); }, become_shim);
}

}  // namespace wherry::cli
