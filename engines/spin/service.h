// An app's components, joined to their routes, files, stores and hosts, and served. It must live until the process
// ends.
#pragma once

#include <memory>

#include "app/app.h"
#include "wherry/linking.h"

namespace wherry::spin {

class AppFiles;

class Service {
 public:
  // In Engine::load.
  Service(const RuntimeContext& context, App app, bool scans_pagemap);
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  ~Service();

  void link(const RuntimeContext& context, Occasion occasion, AppFiles& files);
  Outcome run(const RuntimeContext& context);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace wherry::spin
