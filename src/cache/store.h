// The folder of compiled code. An entry appears whole or not at all, and never changes.
// Entries are files under `entries/`: the content, its label, then a trailer with its size, its name and its digest.
//
// An entry is hashed at its first use after each boot and after each change to its file. In between, an empty file of
// the same name and time in a folder under /run vouches for it. So an entry need not be synced: one that a power
// cut spoils is found out.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cache/locks.h"
#include "wherry/blob.h"
#include "wherry/fd.h"

namespace wherry {

class Store {
 public:
  // Opens or creates the folder, which must belong to this user and be writable by no other.
  explicit Store(const std::string& folder, std::string vouchers = run_folder() + "/sound");

  // Unset when missing or damaged. Counts as a use.
  std::optional<Blob> find(const std::string& name) const;

  // Makes room within `capacity` first. The label tells people what the entry is.
  void publish(const std::string& name, const Blob& content, std::uint64_t capacity, std::string label = "") const;
  std::string label_of(const std::string& name) const;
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
  bool is_vouched_for(const std::string& name, const timespec& modified) const;
  void note_use(const std::string& name, int entry) const;

  Fd entries_;
  std::string vouchers_;
};

// Unset, with a warning in the log, when the folder cannot be used: that must never fail a start.
std::optional<Store> try_open_store(const std::string& folder);

}  // namespace wherry
