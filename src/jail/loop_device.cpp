#include "jail/loop_device.h"

#include <linux/loop.h>
#include <sys/ioctl.h>

#include "sys/fail.h"
#include "sys/files.h"

namespace wherry {
namespace {

constexpr int kMaxAttempts = 1000;

}  // namespace

LoopDevice attach_loop_device(const std::string& file, LoopMode mode) {
  const int access = mode.read_only ? O_RDONLY : O_RDWR;
  const Fd backing = open_file(file, access);
  loop_config config{};
  config.fd = backing.get();
  config.info.lo_flags = LO_FLAGS_AUTOCLEAR;
  if (mode.read_only) config.info.lo_flags |= LO_FLAGS_READ_ONLY;
  if (mode.direct_io) config.info.lo_flags |= LO_FLAGS_DIRECT_IO;

  const Fd control = open_file("/dev/loop-control", O_RDWR);
  // The kernel names a free device without reserving it, so another process can take it first.
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    std::string path = text("/dev/loop{}", check(::ioctl(control.get(), LOOP_CTL_GET_FREE), "find a free loop device"));
    Fd device = open_file(path, access);
    if (::ioctl(device.get(), LOOP_CONFIGURE, &config) == 0) return {std::move(path), std::move(device)};
    if (errno != EBUSY) fail_errno("attach {} to {}", file, path);
  }
  fail(Code::Unavailable, "cannot attach {}: other processes took every free loop device first", file);
}

}  // namespace wherry
