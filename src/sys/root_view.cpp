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

}  // namespace

RootView::RootView(Fd root) : root_(std::move(root)) {}

void RootView::graft(std::string_view destination, std::string source) {
  const std::string path = resolve(destination).path;
  std::erase_if(grafts_, [&](const auto& graft) { return graft.first.starts_with(path + "/"); });
  grafts_[path] = std::move(source);
}

Fd RootView::open_child(int parent, const std::string& path) const {
  if (const auto graft = grafts_.find(path); graft != grafts_.end()) {
    return open_if_exists(AT_FDCWD, graft->second, O_PATH);
  }
  if (parent < 0) return {};
  return open_if_exists(parent, path.substr(path.rfind('/') + 1), O_PATH | O_NOFOLLOW);
}

RootView::Resolved RootView::resolve(std::string_view path) const {
  std::vector<std::string> pending;
  push_names(pending, path);
  // `..` pops the trail instead of asking the kernel, so moving a folder meanwhile cannot lead outside.
  std::vector<Resolved> trail;
  for (int links = 0; !pending.empty();) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    if (name == ".." && !trail.empty()) trail.pop_back();
    if (name == "." || name == "..") continue;

    std::string child_path = text("{}/{}", trail.empty() ? "" : trail.back().path, name);
    if (child_path.size() >= PATH_MAX) throw_errno(ENAMETOOLONG, "resolve a path in the container");
    Fd child = open_child(trail.empty() ? root_.get() : trail.back().fd.get(), child_path);
    if (child && S_ISLNK(stat_of(child.get()).st_mode)) {
      if (++links > kMaxLinks) throw_errno(ELOOP, text("resolve {}", path));
      const std::string target = read_link(child.get(), child_path);
      if (target.starts_with('/')) trail.clear();
      push_names(pending, target);
    } else {
      trail.push_back({std::move(child_path), std::move(child)});
    }
  }
  return trail.empty() ? Resolved{"/", duplicate(root_.get())} : std::move(trail.back());
}

}  // namespace wherry
