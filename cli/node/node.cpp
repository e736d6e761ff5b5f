#include "node/node.h"

#include <algorithm>
#include <filesystem>

#include "node/imports.h"
#include "node/shims.h"
#include "sys/fail.h"
#include "sys/files.h"
#include "sys/process.h"

namespace wherry::cli {
namespace {

namespace fs = std::filesystem;

bool is_there(const fs::path& path) { return ::access(path.c_str(), F_OK) == 0; }

bool has_microk8s_template(const fs::path& config) {
  return config.filename() == "containerd.toml" && is_there(config.parent_path() / kMicroK8sTemplate);
}

const Distribution* distribution_of(const std::string& config) {
  if (config.ends_with(text("/{}", kRancherConfig))) return config.find("rke2") == std::string::npos ? &kK3s : &kRke2;
  if (config.ends_with("/k0s/containerd.toml")) return &kK0s;
  if (config.ends_with("/docker/containerd/containerd.toml")) return &kDocker;
  return has_microk8s_template(config) ? &kMicroK8s : &kPlain;
}

Node node_with(const std::string& config, const std::vector<Daemon>& daemons) {
  Node node{distribution_of(config), config, "", std::nullopt};
  for (const Daemon& daemon : daemons) {
    if (is_same_path(daemon.config, config)) node.daemon = daemon;
  }
  return node;
}

// Before its first start, a distribution has only its folder, or a template in that.
bool is_installed(const Distribution* distribution) {
  const fs::path config = distribution->config;
  return is_there(config) || has_microk8s_template(config) ||
         (distribution->author == Author::Rancher && is_there(config.parent_path()));
}

// Docker's containerd often runs beside that of Kubernetes, with CRI turned off.
bool may_serve_kubernetes(const Node& node) {
  try {
    return !node.load().cri_is_disabled();
  } catch (const std::exception&) {
    return true;
  }
}

Node find_unnamed(const std::vector<Daemon>& daemons) {
  std::vector<Node> running;
  std::vector<Node> installed;
  running.reserve(daemons.size());
  for (const Daemon& daemon : daemons) running.push_back(node_with(daemon.config, daemons));
  for (const Distribution* distribution : kKubernetesDistributions) {
    if (is_installed(distribution)) installed.push_back({distribution, distribution->config, "", std::nullopt});
  }
  std::vector<Node> with_cri;
  std::vector<Node> bundled;
  std::ranges::copy_if(running, std::back_inserter(with_cri), may_serve_kubernetes);
  std::ranges::copy_if(with_cri, std::back_inserter(bundled),
                       [](const Node& node) { return node.distribution != &kPlain; });

  for (const std::vector<Node>* candidates : {&bundled, &with_cri, &installed, &running}) {
    if (candidates->size() == 1) return candidates->front();
    if (candidates->empty()) continue;
    std::vector<std::string> configs;
    std::ranges::transform(*candidates, std::back_inserter(configs), &Node::config);
    fail(Code::FailedPrecondition, "this node has several containerds; choose with --config between {}",
         join(configs, " and "));
  }
  return {&kPlain, kPlain.config, "", std::nullopt};
}

bool has_as_drop_in(const Node& node, const fs::path& path) {
  if (node.distribution == &kK0s && is_same_path(path.parent_path(), node.beside("containerd.d"))) return true;
  try {
    return is_there(node.config) && node.load().would_import(path);
  } catch (const std::exception&) {
    return false;  // Another containerd's fault is not this command's.
  }
}

// The main file that takes in `path`, if that is not one itself.
std::optional<std::string> importer_of(const fs::path& path, const std::vector<Daemon>& daemons) {
  std::vector<std::string> mains;
  std::ranges::transform(daemons, std::back_inserter(mains), &Daemon::config);
  std::ranges::transform(kKubernetesDistributions, std::back_inserter(mains), &Distribution::config);
  mains.emplace_back(kPlain.config);
  for (const fs::path& folder : {path.parent_path(), path.parent_path().parent_path()}) {
    mains.insert(mains.end(), {folder / "config.toml", folder / "containerd.toml"});
  }
  for (const auto& main : mains) {
    if (is_same_path(main, path)) return std::nullopt;
    if (has_as_drop_in(node_with(main, {}), path)) return main;
  }
  return std::nullopt;
}

}  // namespace

Node Node::find(const std::string& given) {
  const std::vector<Daemon> daemons = running_containerds();
  if (given.empty()) return find_unnamed(daemons);
  const fs::path path = fs::absolute(given).lexically_normal();
  if (path.filename() == kMicroK8sTemplate) return node_with(path.parent_path() / "containerd.toml", daemons);

  const bool is_template = path.extension() == ".tmpl";
  const auto main = is_template ? std::string(path.parent_path() / "config.toml") : importer_of(path, daemons);
  Node node = node_with(main.value_or(path), daemons);
  if (main) node.named = path;
  if (is_template && node.distribution != &kRke2) node.distribution = &kK3s;
  return node;
}

ContainerdConfig Node::load(const std::vector<FileEdit>& planned) const {
  const bool from_template = distribution == &kMicroK8s && !is_there(config);
  ContainerdConfig loaded = ContainerdConfig::load(from_template ? beside(kMicroK8sTemplate) : config, planned);
  loaded.usual_socket = distribution->socket;
  loaded.daemon = daemon;
  return loaded;
}

Author Node::author() const {
  if (distribution != &kK0s) return distribution->author;
  const auto document = read_if_exists(AT_FDCWD, config);
  return !document || trim(*document).starts_with("# k0s_managed=true") ? Author::K0s : Author::Operator;
}

std::string Node::beside(const std::string& name) const {
  return (fs::path(config).parent_path() / name).lexically_normal();
}

std::optional<std::string> Node::containerd() const {
  if (daemon) return daemon->program;
  if (distribution->programs != nullptr) return find_executable(beside(distribution->programs) + "/containerd");
  return config == distribution->config ? find_program("containerd") : std::nullopt;
}

std::optional<std::string> Node::find_program(const std::string& name) const {
  if (name.find('/') != std::string::npos) return find_executable(name);
  if (daemon && daemon->search_path) return find_on_path(*daemon->search_path, name);
  const auto bundled = distribution->programs ? find_on_path(beside(distribution->programs), name) : std::nullopt;
  return bundled ? bundled : find_executable(name);
}

std::string Node::service() const {
  // One that was started by hand is in the unit of that login.
  if (daemon && daemon->service.find(distribution->service_word) != std::string::npos) return daemon->service;
  for (const char* name : distribution->services) {
    if (is_there(text("/etc/systemd/system/multi-user.target.wants/{}.service", name)) ||
        is_there(text("/etc/init.d/{}", name))) {
      return name;
    }
  }
  return distribution->services.front();
}

}  // namespace wherry::cli
