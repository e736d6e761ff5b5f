// The folder of compiled code. An entry appears whole or not at all, also across a power cut, and never changes.
// Entries are files under `entries/`: the content, then a trailer that repeats its size and name.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "wherry/blob.h"
#include "wherry/fd.h"

namespace wherry {

class Store {
 public:
  // Opens or creates the folder, which must belong to this user and be writable by no other.
  explicit Store(const std::string& folder);

  // Unset when missing or truncated. Counts as a use.
  std::optional<Blob> find(const std::string& name) const;

  // Makes room within `capacity` first.
  void publish(const std::string& name, const Blob& content, std::uint64_t capacity) const;
  void remove(const std::string& name) const;

  struct Entry {
    std::string name;
    std::uint64_t size = 0;
    std::chrono::system_clock::time_point last_used;
  };

  // Least recently used first.
  std::vector<Entry> list() const;

  // Drops the least recently used until at most `capacity` bytes remain, and returns them. Running guests keep theirs.
  std::vector<Entry> prune(std::uint64_t capacity) const;

 private:
  Fd entries_;
};

// Unset, with a warning in the log, when the folder cannot be used: that must never fail a start.
std::optional<Store> try_open_store(const std::string& folder);

}  // namespace wherry
