// The code of one server's handlers, from mapping it to serving. It must live until the process ends.
#pragma once

#include <map>
#include <memory>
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
  Handlers(const RuntimeContext& context, const std::vector<LaterCode::Part>& parts, bool scans_pagemap,
           bool chains = false);

  const Capacity& capacity() const { return capacity_; }

  // Once for each. Quick code can be unmapped only when nothing but the bridge holds it.
  MappedComponent take(std::size_t handler) { return *std::exchange(components_.at(handler), std::nullopt); }

  // `linked` is in the order of the parts.
  void serve(const RuntimeContext& context, const std::vector<const bridge::LinkedComponent*>& linked,
             const Front& front);

 private:
  // An engine loads only code that was compiled with its settings.
  using EngineKind = std::pair<Tier, bool>;

  void map_all(const RuntimeContext& context, const std::vector<LaterCode::Part>& parts);
  MappedComponent map(const RuntimeContext& context, const Blob& compiled, const Shape& shape);
  AwaitedCode awaited_code(const RuntimeContext& context, const std::vector<const bridge::LinkedComponent*>& linked);

  std::vector<std::string> artifacts_;
  std::vector<Shape> shapes_;
  Capacity capacity_;
  std::optional<std::string> why_no_pool_;
  std::map<EngineKind, wasmtime::Engine> engines_;  // Each has a pool, which its components share.
  std::vector<std::optional<MappedComponent>> components_;
  std::shared_ptr<BlobFolder> blob_folder_;  // If better code is to come.
};

}  // namespace wherry
