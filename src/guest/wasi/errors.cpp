#include "guest/wasi/errors.h"

#include <algorithm>
#include <array>
#include <cerrno>

namespace wherry::wasi {
namespace {

// Each one's place is its number in WASI.
constexpr std::array kInWasiOrder{0,
                                  E2BIG,
                                  EACCES,
                                  EADDRINUSE,
                                  EADDRNOTAVAIL,
                                  EAFNOSUPPORT,
                                  EAGAIN,
                                  EALREADY,
                                  EBADF,
                                  EBADMSG,
                                  EBUSY,
                                  ECANCELED,
                                  ECHILD,
                                  ECONNABORTED,
                                  ECONNREFUSED,
                                  ECONNRESET,
                                  EDEADLK,
                                  EDESTADDRREQ,
                                  EDOM,
                                  EDQUOT,
                                  EEXIST,
                                  EFAULT,
                                  EFBIG,
                                  EHOSTUNREACH,
                                  EIDRM,
                                  EILSEQ,
                                  EINPROGRESS,
                                  EINTR,
                                  EINVAL,
                                  EIO,
                                  EISCONN,
                                  EISDIR,
                                  ELOOP,
                                  EMFILE,
                                  EMLINK,
                                  EMSGSIZE,
                                  EMULTIHOP,
                                  ENAMETOOLONG,
                                  ENETDOWN,
                                  ENETRESET,
                                  ENETUNREACH,
                                  ENFILE,
                                  ENOBUFS,
                                  ENODEV,
                                  ENOENT,
                                  ENOEXEC,
                                  ENOLCK,
                                  ENOLINK,
                                  ENOMEM,
                                  ENOMSG,
                                  ENOPROTOOPT,
                                  ENOSPC,
                                  ENOSYS,
                                  ENOTCONN,
                                  ENOTDIR,
                                  ENOTEMPTY,
                                  ENOTRECOVERABLE,
                                  ENOTSOCK,
                                  ENOTSUP,
                                  ENOTTY,
                                  ENXIO,
                                  EOVERFLOW,
                                  EOWNERDEAD,
                                  EPERM,
                                  EPIPE,
                                  EPROTO,
                                  EPROTONOSUPPORT,
                                  EPROTOTYPE,
                                  ERANGE,
                                  EROFS,
                                  ESPIPE,
                                  ESRCH,
                                  ESTALE,
                                  ETIMEDOUT,
                                  ETXTBSY,
                                  EXDEV};
static_assert(kInWasiOrder[29] == EIO && kInWasiOrder[75] == EXDEV);

}  // namespace

std::uint16_t for_guest(Errno error) {
  if (error > kLookupErrors) return error - kLookupErrors;
  const auto* const found = std::ranges::find(kInWasiOrder, error);
  return found == kInWasiOrder.end() ? for_guest(EIO) : found - kInWasiOrder.begin();
}

Errno errno_of(long result) { return result < 0 ? errno : 0; }

}  // namespace wherry::wasi
