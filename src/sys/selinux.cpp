#include "sys/selinux.h"

#include <linux/limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include <cstdint>

#include "sys/fail.h"
#include "sys/files.h"

namespace wherry {
namespace {

constexpr const char* kFolder = "/sys/fs/selinux";
constexpr const char* kAttribute = "security.selinux";
constexpr std::string_view kSharedLabel = "system_u:object_r:container_ro_file_t:s0";
constexpr std::uint32_t kPermissiveDomain = 1;

std::uint32_t to_number(std::string_view digits, int base) {
  std::uint32_t number = 0;
  if (std::from_chars(digits.begin(), digits.end(), number, base).ec != std::errc())
    fail(Code::Internal, "SELinux gave the unexpected answer {}", quote(digits));
  return number;
}

std::uint32_t read_number(const std::string& name) { return to_number(read_file(text("{}/{}", kFolder, name)), 10); }

// The answer is read from the descriptor that took the question.
std::string ask(const char* file, std::string_view question) {
  const Fd fd = open_file(text("{}/{}", kFolder, file), O_RDWR);
  check(::write(fd.get(), question.data(), question.size()), "ask SELinux about {}", quote(question));
  return read_all(fd.get(), "SELinux's answer");
}

}  // namespace

bool selinux_is_enabled() {
  static const bool is_enabled = [] {
    struct statfs filesystem{};
    return ::statfs(kFolder, &filesystem) == 0 && static_cast<std::uint32_t>(filesystem.f_type) == SELINUX_MAGIC;
  }();
  return is_enabled;
}

std::string selinux_label_of(int file) {
  std::string label(XATTR_SIZE_MAX, '\0');
  if (::getxattr(fd_path(file).c_str(), kAttribute, label.data(), label.size() - 1) < 0) return "";
  return label.substr(0, label.find('\0'));
}

bool set_selinux_label(int file, const std::string& label) {
  return ::setxattr(fd_path(file).c_str(), kAttribute, label.c_str(), label.size() + 1, 0) == 0;
}

bool selinux_allows(const std::string& process_label, const std::string& object_label, const std::string& object_class,
                    std::initializer_list<const char*> permissions) {
  std::uint32_t wanted = 0;
  for (const char* permission : permissions)
    wanted |= 1U << (read_number(text("class/{}/perms/{}", object_class, permission)) - 1);
  const std::uint32_t class_number = read_number(text("class/{}/index", object_class));
  const std::string answer = ask("access", text("{} {} {}", process_label, object_label, class_number));
  // The permissions that are allowed come first, and the flags sixth.
  const auto fields = split(answer, ' ');
  return (to_number(fields.at(0), 16) & wanted) == wanted || (to_number(fields.at(5), 16) & kPermissiveDomain) != 0 ||
         read_number("enforce") == 0;
}

void share_with_labelled_containers(int file) noexcept {
  try {
    if (!selinux_is_enabled() || selinux_label_of(file) == kSharedLabel) return;
    // A label that the policy does not know could be stored all the same, and would close the file to everybody.
    ask("context", kSharedLabel);
    set_selinux_label(file, std::string(kSharedLabel));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a labelled jail then makes a copy of its own.
  }
}

}  // namespace wherry
