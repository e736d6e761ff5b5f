// A RuntimeContext in the form that the bridge reads. It borrows from the context.
#pragma once

#include <vector>

#include "bridge.h"
#include "wherry/runtime_context.h"

namespace wherry {

std::vector<bridge::Text> lend_each(const std::vector<std::string>& strings);

class Guest {
 public:
  explicit Guest(const RuntimeContext& context);
  Guest(const Guest&) = delete;
  Guest& operator=(const Guest&) = delete;
  ~Guest() = default;

  const bridge::Guest* get() const { return &guest_; }

 private:
  std::vector<bridge::Text> args_;
  std::vector<bridge::Text> envs_;
  std::vector<bridge::Preopen> preopens_;
  bridge::Guest guest_;
};

}  // namespace wherry
