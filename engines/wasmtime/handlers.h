// The code of one server's handlers: mapped at the start, replaced by optimised code, unloaded while the server rests,
// and mapped again for the next request. It must live until the process ends.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "blob_folder.h"
#include "capacity.h"
#include "mapped_component.h"
#include "server.h"

namespace wherry {

class Handlers {
 public:
  // Make it in Engine::load. Each handler has a part, and several may have the same. `chains` says that some may call
  // others within the server.
  Handlers(const RuntimeContext& context, std::vector<LaterCode::Part> parts, bool scans_pagemap, bool chains = false);

  const Capacity& capacity() const { return capacity_; }

  // Once for each. Code can be unmapped only when nothing but the bridge holds it.
  MappedComponent take(std::size_t handler) { return *std::exchange(components_.at(handler), std::nullopt); }

  // `linked` is in the order of the parts.
  void serve(std::vector<const bridge::LinkedComponent*> linked, const Front& front);

 private:
  // An engine loads only code that was compiled with its settings.
  using EngineKind = std::pair<Tier, bool>;

  void map_all();
  MappedComponent map(const Blob& compiled, const Shape& shape);
  void forget_quick_engines();
  void give(const LaterCode::Part& part);
  void unload();
  void reload(std::size_t handler);
  CodeChanges code_changes();

  const RuntimeContext& context_;
  const BlobFolder blob_folder_;
  std::vector<Shape> shapes_;
  Capacity capacity_;
  std::optional<std::string> why_no_pool_;
  std::vector<std::optional<MappedComponent>> components_;
  std::vector<const bridge::LinkedComponent*> linked_;

  std::mutex mutex_;  // For the rest, while it serves.
  std::vector<LaterCode::Part> parts_;
  std::vector<bool> is_loaded_;
  std::map<EngineKind, wasmtime::Engine> engines_;  // Each has a pool, which its components share.
};

}  // namespace wherry
