#include "jail/cgroup/cgroup.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <thread>

#include "sys/fail.h"
#include "sys/files.h"
#include "sys/process.h"

namespace wherry {
namespace {

namespace fs = std::filesystem;

constexpr const char* kMountPoint = "/sys/fs/cgroup";

bool exists(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

// Short enough for containerd's five seconds for `delete`.
template <typename Check>
bool eventually(Check holds) {
  const Deadline deadline = after(std::chrono::seconds(3));
  for (std::chrono::microseconds pause(50); !holds(); pause = std::min(pause * 2, std::chrono::microseconds(20'000))) {
    if (Clock::now() > deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

std::vector<std::string> subfolders(const std::string& folder) {
  std::vector<std::string> found;
  if (struct stat status{}; ::stat(folder.c_str(), &status) != 0 || status.st_nlink <= 2) return found;
  std::error_code gone;
  for (fs::directory_iterator entry(folder, gone); entry != fs::directory_iterator(); entry.increment(gone)) {
    if (entry->is_directory(gone)) found.push_back(entry->path());
  }
  return found;
}

void collect_processes(const std::string& folder, std::vector<pid_t>& pids) {
  const std::string listing = read_cgroup_file(AT_FDCWD, folder + "/cgroup.procs").value_or("");
  for (const auto line : split(listing, '\n')) {
    // A process outside this PID namespace shows as 0, which kill() would take for our own group.
    if (const pid_t pid = parse_number<pid_t>(line).value_or(0); pid > 0) pids.push_back(pid);
  }
  for (const auto& child : subfolders(folder)) collect_processes(child, pids);
}

bool remove_tree(const std::string& folder) {
  if (::rmdir(folder.c_str()) == 0 || errno == ENOENT) return true;
  std::ranges::for_each(subfolders(folder), remove_tree);
  return ::rmdir(folder.c_str()) == 0;
}

// A new cpuset has no CPUs and no memory nodes, and so admits nobody.
void inherit_cpuset(const fs::path& folder) {
  for (const char* name : {"cpuset.cpus", "cpuset.mems"}) {
    if (!trim(read_file(folder / name)).empty()) continue;
    std::string inherited = read_file(folder.parent_path() / name);
    if (trim(inherited).empty()) {
      inherit_cpuset(folder.parent_path());
      inherited = read_file(folder.parent_path() / name);
    }
    write_control(AT_FDCWD, folder / name, inherited);
  }
}

// Failures pass: a controller that the spec needs and cannot have shows up by name when its limit is set.
void enable_controllers(const fs::path& root, const fs::path& path) {
  const std::string available = read_file(root / "cgroup.controllers");
  if (read_file(root / path.relative_path() / "cgroup.controllers") == available) return;
  fs::path ancestor = root;
  for (const auto& name : path.relative_path()) {
    const Fd control = open_file(ancestor / "cgroup.subtree_control", O_RDWR);
    const std::string listing = read_all(control.get(), "cgroup.subtree_control");
    const auto enabled = split(trim(listing), ' ');
    for (const auto controller : split(trim(available), ' ')) {
      const std::string request = text("+{}", controller);
      if (std::ranges::count(enabled, controller) == 0)
        std::ignore = ::write(control.get(), request.data(), request.size());
    }
    ancestor /= name;
  }
}

}  // namespace

std::optional<std::string> read_cgroup_file(int folder, const std::string& path) {
  const Fd file(::openat(folder, path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return std::nullopt;
  std::string content;
  std::array<char, 4096> chunk;
  // The kernel fills its page with whole records, so a read that leaves half of it empty was the last.
  for (ssize_t count = std::ssize(chunk); count > std::ssize(chunk) / 2; content.append(chunk.data(), count)) {
    count = ::read(file.get(), chunk.data(), chunk.size());
    if (count < 0) return std::nullopt;
  }
  return content;
}

std::uint64_t keyed_value(std::string_view lines, std::string_view key) {
  for (const auto line : split(lines, '\n')) {
    if (line.starts_with(key) && line.substr(key.size()).starts_with(' ')) {
      return parse_number<std::uint64_t>(line.substr(key.size() + 1)).value_or(0);
    }
  }
  return 0;
}

// Hierarchies are sought where convention has them. Reading mountinfo instead would take longer with every container.
Cgroup Cgroup::from_membership(const std::string& file) {
  struct statfs mounted{};
  check(::statfs(kMountPoint, &mounted), "find the cgroups at {}", kMountPoint);
  Cgroup cgroup;
  cgroup.v2_ = mounted.f_type == CGROUP2_SUPER_MAGIC;
  const std::string membership = read_file(file);
  for (auto line : split(membership, '\n')) {
    line.remove_prefix(line.find(':') + 1);
    const std::string controllers(line.substr(0, line.find(':')));
    const std::string path(line.substr(controllers.size() + 1));
    if (cgroup.v2_) {
      if (controllers.empty()) cgroup.hierarchies_.push_back({"", kMountPoint, path});
      continue;
    }
    const std::string name = controllers.empty() ? "unified" : controllers.substr(controllers.find('=') + 1);
    for (const auto& candidate : {name, name.substr(0, name.find(','))}) {
      if (const std::string root = text("{}/{}", kMountPoint, candidate); exists(root + "/cgroup.procs")) {
        cgroup.hierarchies_.push_back({controllers, root, path});
        break;
      }
    }
  }
  if (cgroup.hierarchies_.empty()) fail(Code::FailedPrecondition, "no cgroups are mounted at {}", kMountPoint);
  return cgroup;
}

Cgroup Cgroup::of_process(pid_t pid) { return from_membership(text("/proc/{}/cgroup", pid)); }

const Cgroup& Cgroup::own() {
  static const Cgroup cgroup = from_membership("/proc/self/cgroup");
  return cgroup;
}

void Cgroup::join(const std::string& path) {
  bool found = false;
  for (const auto& hierarchy : own().hierarchies_) {
    const std::string members = text("{}/{}/cgroup.procs", hierarchy.root, path);
    if (!exists(members)) continue;
    write_control(AT_FDCWD, members, "0");
    found = true;
  }
  if (!found) fail(Code::InvalidArgument, "there is no cgroup {}", quote(path));
}

Cgroup::Cgroup(const std::string& path) : Cgroup(own()) {
  const auto names = split(path, '/');
  if (names.empty() || std::ranges::count(names, "..") + std::ranges::count(names, ".") > 0) {
    fail(Code::InvalidArgument, "linux.cgroupsPath {} does not name a cgroup of the container's own", quote(path));
  }
  for (auto& hierarchy : hierarchies_) {
    // Under v2 a cgroup with processes, as ours is, can have no children with controllers.
    const fs::path own = v2_ ? fs::path(hierarchy.path).parent_path() : fs::path(hierarchy.path);
    hierarchy.path = path.starts_with('/') ? "" : (own / "").string();
    for (const auto name : names) hierarchy.path += text("{}{}", hierarchy.path.ends_with('/') ? "" : "/", name);
  }
}

std::optional<std::string> Cgroup::folder(std::string_view controller) const {
  for (const auto& hierarchy : hierarchies_) {
    if (v2_ || std::ranges::count(split(hierarchy.controllers, ','), controller) > 0)
      return hierarchy.root + hierarchy.path;
  }
  return std::nullopt;
}

std::optional<std::string> Cgroup::read(std::string_view file) const {
  const auto path = folder(file.substr(0, file.find('.')));
  return path ? read_cgroup_file(AT_FDCWD, text("{}/{}", *path, file)) : std::nullopt;
}

void Cgroup::create() const {
  for (const auto& hierarchy : hierarchies_) make_dirs(hierarchy.root + hierarchy.path, 0755);
  if (v2_) {
    enable_controllers(kMountPoint, hierarchies_.front().path);
  } else if (const auto cpuset = folder("cpuset")) {
    inherit_cpuset(*cpuset);
  }
}

void Cgroup::remove() const {
  for (const auto& hierarchy : hierarchies_) {
    const std::string path = hierarchy.root + hierarchy.path;
    if (!eventually([&] { return remove_tree(path); })) fail(Code::Unavailable, "remove {}: it is still in use", path);
  }
}

Fd Cgroup::open_v2() const {
  const auto unified = std::ranges::find(hierarchies_, "", &Hierarchy::controllers);
  if (unified == hierarchies_.end()) return {};
  make_dirs(unified->root + unified->path, 0755);
  return open_file(unified->root + unified->path, O_PATH | O_DIRECTORY);
}

// `tasks` moves one thread, which spares the wait for RCU that moving a process takes. For that reason the v2 hierarchy
// of a hybrid node, which has no `tasks`, is entered by starting in it.
std::vector<std::string> Cgroup::v1_task_files() const {
  std::vector<std::string> files;
  for (const auto& hierarchy : hierarchies_) {
    if (!hierarchy.controllers.empty()) files.push_back(hierarchy.root + hierarchy.path + "/tasks");
  }
  return files;
}

std::vector<pid_t> Cgroup::processes() const {
  std::vector<pid_t> pids;
  const std::string usual = folder("freezer").value_or(hierarchies_.front().root + hierarchies_.front().path);
  collect_processes(usual, pids);
  // On a hybrid node a process starts in the v2 hierarchy, and may have children before it joins the others.
  const auto unified = std::ranges::find(hierarchies_, "", &Hierarchy::controllers);
  if (unified != hierarchies_.end() && unified->root + unified->path != usual)
    collect_processes(unified->root + unified->path, pids);
  std::ranges::sort(pids);
  pids.erase(std::ranges::unique(pids).begin(), pids.end());
  return pids;
}

void Cgroup::signal_all(int signal, SignalSender send) const {
  std::vector<std::pair<pid_t, Fd>> targets;
  for (const pid_t pid : processes()) targets.emplace_back(pid, try_open_process(pid));
  // An id that is still listed after its pidfd was opened cannot have gone to a stranger in between.
  const auto members = targets.empty() ? std::vector<pid_t>() : processes();
  for (const auto& [pid, pidfd] : targets) {
    if (std::ranges::binary_search(members, pid)) send(pidfd.get(), signal);
  }
}

void Cgroup::kill_and_wait() const {
  if (processes().empty()) return;
  // Frozen, nothing can fork faster than it is killed. Under v1 the signal then arrives on thawing.
  const bool empty = eventually([&] {
    request_freeze(true);
    signal_all(SIGKILL, send_signal);
    request_freeze(false);
    return processes().empty();
  });
  if (!empty) fail(Code::Unavailable, "the container's processes survive SIGKILL");
}

bool Cgroup::request_freeze(bool frozen) const {
  const auto path = folder("freezer");
  if (!path) return false;
  const Fd control = open_if_exists(AT_FDCWD, *path + (v2_ ? "/cgroup.freeze" : "/freezer.state"), O_WRONLY);
  const std::string_view on = v2_ ? "1" : "FROZEN";
  const std::string_view off = v2_ ? "0" : "THAWED";
  const std::string_view value = frozen ? on : off;
  return ::write(control.get(), value.data(), value.size()) > 0;
}

void Cgroup::set_frozen(bool frozen) const {
  if (!request_freeze(frozen)) fail(Code::FailedPrecondition, "the container has no freezer cgroup");
  const auto is_frozen = [&] {
    if (v2_) return keyed_value(read("cgroup.events").value_or(""), "frozen") == 1;
    return read("freezer.state") == "FROZEN\n";
  };
  if (frozen && !eventually(is_frozen)) {
    request_freeze(false);
    fail(Code::Unavailable, "the container's processes cannot be frozen");
  }
}

std::uint64_t Cgroup::oom_kills() const {
  return keyed_value(read(v2_ ? "memory.events" : "memory.oom_control").value_or(""), "oom_kill");
}

}  // namespace wherry
