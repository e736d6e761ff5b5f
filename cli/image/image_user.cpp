#include "image/image_user.h"

#include <algorithm>

#include "sys/files.h"

namespace wherry::cli {
namespace {

// A line of /etc/passwd or /etc/group.
struct Account {
  std::string name;
  std::uint32_t id = 0;
  std::string fourth;  // A user's group, or a group's members.
};

std::vector<Account> accounts_in(const RootView& root, const char* path) {
  const Fd place = root.resolve(path).fd;
  if (!place || !S_ISREG(stat_of(place.get()).st_mode)) return {};
  const std::string lines = read_file(fd_path(place.get()));
  std::vector<Account> accounts;
  for (std::string_view line : split(lines, '\n')) {
    const auto next_field = [&] {
      const std::string_view field = line.substr(0, line.find(':'));
      line.remove_prefix(std::min(field.size() + 1, line.size()));
      return std::string(trim(field));
    };
    std::string name = next_field();
    next_field();
    const auto id = parse_number<std::uint32_t>(next_field());
    if (id) accounts.push_back({std::move(name), *id, next_field()});
  }
  return accounts;
}

// A number needs no entry.
Account find_account(const std::vector<Account>& accounts, const std::string& name, const char* file) {
  const auto id = parse_number<std::uint32_t>(name);
  const auto found =
      id ? std::ranges::find(accounts, *id, &Account::id) : std::ranges::find(accounts, name, &Account::name);
  if (found != accounts.end()) return *found;
  if (!id) fail(Code::NotFound, "the image's {} does not list {}", file, quote(name));
  return {"", *id, ""};
}

}  // namespace

ImageUser::ImageUser(const std::string& name, const RootView& root, const Owners& owners) : owners_(owners) {
  if (name.empty()) return;
  const auto colon = name.find(':');
  const std::vector<Account> groups = accounts_in(root, "/etc/group");
  const Account user = find_account(accounts_in(root, "/etc/passwd"), name.substr(0, colon), "/etc/passwd");
  uid_ = user.id;
  groups_.insert(colon == std::string::npos ? parse_number<gid_t>(user.fourth).value_or(0)
                                            : find_account(groups, name.substr(colon + 1), "/etc/group").id);
  for (const Account& group : groups) {
    if (std::ranges::count(split(group.fourth, ','), user.name) > 0) groups_.insert(group.id);
  }
}

Fd ImageUser::operator()(int folder, const std::string& name, int flags) const {
  const bool is_lookup = !name.empty();
  if (is_lookup && !S_ISDIR(stat_of(folder).st_mode)) return {};
  if (!may(folder, is_lookup ? X_OK : R_OK)) fail(Code::PermissionDenied, "permission denied");
  return open_as_caller(folder, name, flags);
}

bool ImageUser::may(int file, int rights) const {
  const struct stat status = stat_of(file);
  const auto found = owners_.find(status.st_ino);
  if (found == owners_.end()) return true;  // The root.
  const auto [uid, gid, mode] = found->second;
  if (uid_ == 0) return rights != X_OK || S_ISDIR(status.st_mode) || (mode & 0111) != 0;
  const unsigned others_shift = groups_.contains(gid) ? 3 : 0;
  return ((mode >> (uid == uid_ ? 6 : others_shift)) & rights) != 0;
}

}  // namespace wherry::cli
