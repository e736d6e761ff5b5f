#include "source/known_digests.h"

#include <array>
#include <optional>

#include "sys/fail.h"
#include "sys/files.h"
#include "sys/run_folder.h"
#include "sys/sha256.h"
#include "wherry/log.h"

namespace wherry {
namespace {

// Each digest is the target of a symbolic link, which appears whole or not at all, and takes no page of memory.
std::string folder_path() { return text("{}/digests", kRunFolder); }

constexpr std::size_t kDigestSize = 64;
constexpr std::size_t kMaxKnownDigests = 1024;

// An inode's number is given out again, but its handle is not: that has a generation too.
std::string handle_of(int file) {
  alignas(file_handle) std::array<char, sizeof(file_handle) + MAX_HANDLE_SZ> space{};
  auto* handle = reinterpret_cast<file_handle*>(space.data());
  handle->handle_bytes = MAX_HANDLE_SZ;
  int mount = 0;
  check(::name_to_handle_at(file, "", handle, &mount, AT_EMPTY_PATH), "get the file's handle");
  return {space.data(), sizeof(file_handle) + handle->handle_bytes};
}

// No part of it can be chosen by an image or a container. The time of change shows an administrator's edit.
std::string identity_of(const Blob& file) {
  const struct stat status = stat_of(file.fd());
  return sha256(text("{} {} {} {}.{} {}", read_file("/proc/sys/kernel/random/boot_id"), status.st_dev, file.size(),
                     status.st_ctim.tv_sec, status.st_ctim.tv_nsec, handle_of(file.fd())));
}

Fd open_folder() {
  make_dirs(folder_path(), 0700);
  Fd folder = open_file(folder_path(), O_PATH | O_DIRECTORY | O_NOFOLLOW);
  const struct stat status = stat_of(folder.get());
  if (status.st_uid != ::geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    fail(Code::PermissionDenied, "{} belongs to another user, or others may write to it", folder_path());
  }
  return folder;
}

std::optional<std::string> recall(int folder, const std::string& identity) {
  std::array<char, kDigestSize + 1> digest{};
  if (::readlinkat(folder, identity.c_str(), digest.data(), digest.size()) != kDigestSize) return std::nullopt;
  return digest.data();
}

// Most of a full folder is for images that are gone, and the rest costs one more hash each.
void remember(int folder, const std::string& identity, const std::string& digest) {
  if (const auto names = list_dir(folder); names.size() >= kMaxKnownDigests) {
    for (const auto& name : names) ::unlinkat(folder, name.c_str(), 0);
  }
  if (::symlinkat(digest.c_str(), folder, identity.c_str()) != 0 && errno != EEXIST)
    fail_errno("write to {}", folder_path());
}

}  // namespace

std::string sha256_of_image_file(const Blob& file) {
  std::optional<std::string> digest;
  try {
    const Fd folder = open_folder();
    const std::string identity = identity_of(file);
    digest = recall(folder.get(), identity);
    if (!digest) remember(folder.get(), identity, digest.emplace(sha256(file)));
  } catch (const Error& error) {
    log(LogLevel::Debug, text("cannot remember the module's digest: {}", error.what()));
  }
  return digest ? *digest : sha256(file);
}

}  // namespace wherry
