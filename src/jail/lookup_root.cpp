#include "jail/lookup_root.h"

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "jail/mount_tree.h"
#include "jail/mounts.h"
#include "jail/process_setup.h"
#include "sys/fail.h"
#include "sys/files.h"

namespace wherry {
namespace {

constexpr std::string_view kLocalhost = "127.0.0.1 localhost\n::1 localhost\n";

// By way of the spec's source, since a link in the image could make the destination any file.
Fd open_bound_file(const Spec& spec, const std::string& destination) {
  const auto is_there = [&](const MountSpec& mount) {
    return (std::filesystem::path("/") / mount.destination).lexically_normal() == destination;
  };
  const auto top = std::find_if(spec.mounts.rbegin(), spec.mounts.rend(), is_there);
  if (top == spec.mounts.rend() || !top->is_bind()) return {};
  // It stays open while Engine::load runs, which must not be able to reopen it for writing.
  const Fd file = clone_tree(AT_FDCWD, top->source, false);
  if (!S_ISREG(stat_of(file.get()).st_mode)) return {};
  set_read_only(file.get(), false);
  return open_file(fd_path(file.get()), O_RDONLY);
}

Fd create_file(int root, const std::string& path) {
  Fd file = open_at(root, path, O_WRONLY | O_CREAT | O_EXCL);
  check(::fchmod(file.get(), 0444), "set the mode of {}", path);
  return file;
}

bool names_a_server(std::string_view resolver) {
  return std::ranges::any_of(split(resolver, '\n'), [](std::string_view line) {
    return line.starts_with("nameserver ") || line.starts_with("nameserver\t");
  });
}

}  // namespace

bool needs_lookup_root(const Options& options) {
  return options.network && options.allowed_hosts && !options.allowed_hosts->empty();
}

LookupRoot::LookupRoot(const Spec& spec)
    : mount_(new_tmpfs(spec, {"mode=555", "nr_inodes=8", text("size={}", 2 * kDefaultReadLimit)})) {
  check(::mkdirat(mount_.get(), "etc", 0), "create a folder for name lookups");
  check(::fchmodat(mount_.get(), "etc", 0555, 0), "set the mode of the folder for name lookups");
  hosts_ = {open_bound_file(spec, "/etc/hosts"), create_file(mount_.get(), "etc/hosts")};
  resolver_ = {open_bound_file(spec, "/etc/resolv.conf"), create_file(mount_.get(), "etc/resolv.conf")};
  // Without it, only the first line of /etc/hosts that has the name would count.
  write_all(create_file(mount_.get(), "etc/host.conf").get(), "multi on\n", "host.conf");
}

void LookupRoot::fill() && {
  const auto copy = [](Copy files, std::string_view name, std::string_view otherwise) {
    std::string content = files.from ? read_all(files.from.get(), name) : std::string(otherwise);
    write_all(files.to.get(), content, name);
    return content;
  };
  copy(std::move(hosts_), "/etc/hosts", kLocalhost);
  // The C library would fall back to a server on the loopback address, where the guest itself could answer.
  if (!names_a_server(copy(std::move(resolver_), "/etc/resolv.conf", ""))) forbid_dns();
}

}  // namespace wherry
