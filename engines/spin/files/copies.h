// Wasmtime reads a guest's file through a descriptor. Bytes that have none of their own get a memory file for as long
// as a guest has them open. Safe to use from several threads.
#pragma once

#include <ctime>
#include <deque>
#include <mutex>

#include "wherry/blob.h"
#include "wherry/fd.h"

namespace wherry::spin {

class Copies {
 public:
  // Guests share the copy of a file from this size, which stays for later ones until others displace it.
  static constexpr std::size_t kLeastShared = 1 << 20;
  static constexpr std::size_t kMostKept = 8 << 20;

  // `content` must stay where it is. Empty on failure, with errno set.
  Fd open(Bytes content, timespec modified);

 private:
  struct Kept {
    Bytes content;
    Fd copy;
  };

  void make_room(std::size_t size);

  std::mutex mutex_;
  std::deque<Kept> kept_;  // The oldest first.
};

}  // namespace wherry::spin
