// Compiled code, loaded into an engine and ready to run.
#pragma once

#include <memory>

#include "shape.h"
#include "wherry/linking.h"

namespace wherry {

class LoadedGuest {
 public:
  LoadedGuest() = default;
  LoadedGuest(const LoadedGuest&) = delete;
  LoadedGuest& operator=(const LoadedGuest&) = delete;
  virtual ~LoadedGuest() = default;

  virtual void link(const RuntimeContext& context, Occasion occasion) = 0;
  virtual Outcome run(const RuntimeContext& context) = 0;
};

// These map the cache's file, so replicas share its code, and memories start as copy-on-write views of it.
std::unique_ptr<LoadedGuest> load_module(const RuntimeContext& context, const Blob& compiled, const Shape& shape);
std::unique_ptr<LoadedGuest> load_component(const RuntimeContext& context, const Blob& compiled, const Shape& shape,
                                            bool scans_pagemap);

}  // namespace wherry
