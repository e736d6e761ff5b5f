#include "sys/root_view.h"

#include <array>
#include <climits>
#include <vector>

#include "sys/fail.h"
#include "sys/files.h"

namespace wherry {
namespace {

constexpr int kMaxLinks = 40;

// `pending` is a stack, so the first name goes on last.
void push_names(std::vector<std::string>& pending, std::string_view path) {
  const auto names = split(path, '/');
  pending.insert(pending.end(), names.rbegin(), names.rend());
}

std::string read_link(int link, const std::string& path) {
  std::array<char, PATH_MAX> target;
  const auto size = check(::readlinkat(link, "", target.data(), target.size()), "read the link {}", path);
  return {target.data(), static_cast<std::size_t>(size)};
}

// Looking up `.` takes the right to search the folder, and nothing else.
void require_search(const Fd& folder, const Opener& open) {
  if (folder) open(folder.get(), ".", O_PATH);
}

}  // namespace

Fd open_as_caller(int folder, const std::string& name, int flags) {
  return name.empty() ? open_file(fd_path(folder), flags) : open_if_exists(folder, name, flags);
}

RootView::RootView(Fd root) : root_(std::move(root)) {}

void RootView::graft(std::string_view destination, std::string source) { add(destination, {std::move(source), {}}); }

void RootView::graft_detached(std::string_view destination, std::function<int()> mount) {
  add(destination, {{}, std::move(mount)});
}

void RootView::add(std::string_view destination, Graft graft) {
  const std::string path = resolve(destination).path;
  std::erase_if(grafts_, [&](const auto& other) { return other.first.starts_with(path + "/"); });
  grafts_[path] = std::move(graft);
}

RootView::Resolved RootView::open_child(const Resolved& parent, const std::string& name, const Opener& open) const {
  std::string path = text("{}/{}", parent.path == "/" ? "" : parent.path, name);
  if (path.size() >= PATH_MAX) throw_errno(ENAMETOOLONG, "resolve a path in the container");
  if (const auto graft = grafts_.find(path); graft != grafts_.end()) {
    require_search(parent.fd, open);
    const auto& [source, mount] = graft->second;
    if (mount) return {std::move(path), duplicate(mount()), true};
    // The way to a volume on the host is not the container's to walk.
    return {std::move(path), open_if_exists(AT_FDCWD, source, O_PATH)};
  }
  return {std::move(path), parent.fd ? open(parent.fd.get(), name, O_PATH | O_NOFOLLOW) : Fd(), parent.is_detached};
}

void RootView::walk(Trail& trail, std::string_view path, const Opener& open) const {
  std::vector<std::string> pending;
  const auto follow = [&](std::string_view target) {
    if (target.starts_with('/')) trail.resize(1);
    push_names(pending, target);
  };
  follow(path);
  for (int links = 0; !pending.empty();) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    if (name == "." || name == "..") {
      require_search(trail.back().fd, open);
      if (name == ".." && trail.size() > 1) trail.pop_back();
      continue;
    }
    Resolved child = open_child(trail.back(), name, open);
    if (child.fd && S_ISLNK(stat_of(child.fd.get()).st_mode)) {
      if (++links > kMaxLinks) throw_errno(ELOOP, text("resolve {}", path));
      follow(read_link(child.fd.get(), child.path));
    } else {
      trail.push_back(std::move(child));
    }
  }
}

RootView::Resolved RootView::resolve(std::string_view path) const { return resolve(path, "/", open_as_caller); }

RootView::Resolved RootView::resolve(std::string_view path, std::string_view cwd, const Opener& open) const {
  Trail trail;
  trail.push_back({"/", duplicate(root_.get())});
  if (!path.starts_with('/')) walk(trail, cwd, open_as_caller);
  walk(trail, path, open);
  return std::move(trail.back());
}

}  // namespace wherry
