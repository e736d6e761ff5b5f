#include "jail/process_setup.h"

#include <nss.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>

#include "sys/fail.h"
#include "sys/files.h"

namespace wherry {
namespace {

// In the kernel's order, which is the same on every architecture that has a Wasm compiler.
constexpr std::array kLimitNames{"CPU",     "FSIZE", "DATA",  "STACK",      "CORE",     "RSS",  "NPROC",  "NOFILE",
                                 "MEMLOCK", "AS",    "LOCKS", "SIGPENDING", "MSGQUEUE", "NICE", "RTPRIO", "RTTIME"};
static_assert(RLIMIT_NOFILE == 7 && RLIMIT_AS == 9 && RLIMIT_RTTIME == 15);

std::optional<rlimit> descriptor_bounds(const ProcessSpec& process) {
  std::optional<rlimit> bounds;
  for (const auto& limit : process.rlimits) {
    if (limit.type == "RLIMIT_NOFILE") bounds = {limit.soft, limit.hard};
  }
  return bounds;
}

// The usual soft limit protects programs that call select(), which no guest can. It would cap a server's connections.
void allow_most_descriptors() {
  rlimit files{};
  check(::getrlimit(RLIMIT_NOFILE, &files), "read the descriptor limit");
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);  // It fails if fs.nr_open has since been lowered, and the old limit then serves.
}

}  // namespace

void apply_process_limits(const ProcessSpec& process) {
  if (process.oom_score_adj) {
    try {
      write_control(AT_FDCWD, "/proc/self/oom_score_adj", std::to_string(*process.oom_score_adj));
    } catch (const Error& error) {
      fail(error.code(), "apply process.oomScoreAdj: {}", error.what());
    }
  }
  for (const auto& limit : process.rlimits) {
    const auto* const name =
        std::ranges::find_if(kLimitNames, [&](const char* known) { return limit.type == text("RLIMIT_{}", known); });
    if (name == kLimitNames.end())
      fail(Code::InvalidArgument, "process.rlimits has the unknown type {}", quote(limit.type));
    const int resource = static_cast<int>(name - kLimitNames.begin());
    rlimit bounds{limit.soft, limit.hard};
    // This one is only raised now, while that is allowed.
    if (resource == RLIMIT_NOFILE && ::getrlimit(resource, &bounds) == 0) {
      if (bounds.rlim_max >= limit.hard) continue;
      bounds.rlim_max = limit.hard;
    }
    check(::setrlimit(resource, &bounds), "apply process.rlimits {}", limit.type);
  }
  allow_most_descriptors();
}

std::optional<std::uint64_t> descriptor_limit_of(const ProcessSpec& process) {
  const auto bounds = descriptor_bounds(process);
  return bounds ? std::optional<std::uint64_t>(bounds->rlim_cur) : std::nullopt;
}

void apply_descriptor_limit(const ProcessSpec& process) {
  if (const auto bounds = descriptor_bounds(process)) {
    check(::setrlimit(RLIMIT_NOFILE, &*bounds), "apply process.rlimits RLIMIT_NOFILE");
  }
}

// Both services are built into the C library.
void pin_name_lookup() {
  check(::__nss_configure_lookup("hosts", "files dns"), "pin the look-up of hosts");
  for (const char* database : {"passwd", "group", "initgroups", "shadow", "services", "protocols", "networks"}) {
    check(::__nss_configure_lookup(database, "files"), "pin the look-up of {}", database);
  }
}

void forbid_dns() { check(::__nss_configure_lookup("hosts", "files"), "pin the look-up of hosts"); }

void close_open_folders(int proc, const std::vector<int>& keep) {
  const auto names = list_dir(open_at(proc, "self/fd", O_PATH).get());
  for (const auto& name : names) {
    const int fd = parse_number<int>(name).value_or(-1);
    struct stat status{};
    if (std::ranges::count(keep, fd) > 0 || ::fstat(fd, &status) != 0 || !S_ISDIR(status.st_mode)) continue;
    // Its owner may still close the number, so that stays taken.
    check(::dup3(memory_file("closed").get(), fd, O_CLOEXEC), "close a folder of the host");
  }
}

void take_controlling_terminal() { check(::ioctl(STDIN_FILENO, TIOCSCTTY, 0), "take the terminal"); }

}  // namespace wherry
