// Compiled code for a source: found in the node's cache, or compiled once however many containers ask at the same time.
// Only this trusted side computes an entry's name and publishes it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cache/inputs.h"
#include "cache/store.h"

namespace wherry {

inline constexpr const char* kBackgroundRole = "precompile";

class CodeCache {
 public:
  CodeCache(const Engine& engine, Executables& executables, const Settings& settings, std::vector<HashedInput> inputs);

  // What these return cannot be written to, nor reopened for writing.
  std::optional<Blob> find() const;
  Blob compile(const Cancellation* cancellation);

  // For an entry that the engine could not load.
  Blob recompile(const Cancellation* cancellation);

  // Leaves the work to a process that may outlive the shim.
  void compile_in_background();

  // The Wasm to run; once a compile has begun, the sealed copy that it was given.
  const Blob& wasm() const { return inputs_.front().blob; }

  // What the background process does.
  void compile_unless_under_way();

 private:
  void seal_inputs();
  Blob compile_and_publish(const Cancellation* cancellation) const;

  const Engine& engine_;
  Executables& executables_;
  const Settings& settings_;
  std::vector<HashedInput> inputs_;
  std::string name_;
  std::optional<Store> store_;
};

int background_main(const Engine& engine);

}  // namespace wherry
