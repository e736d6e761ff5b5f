// The shim's end of LaterCode. Nothing can come back through it, and it closes with its last copy.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "wherry/blob.h"
#include "wherry/fd.h"

namespace wherry {

class LaterCodeSender {
 public:
  LaterCodeSender();

  Blob take_jails_end() { return *std::exchange(jails_end_, std::nullopt); }

  // Never waits, and does not mind a guest that has ended or does not listen.
  void send(const std::string& artifact, const Blob& code) const;

 private:
  std::shared_ptr<Fd> socket_;
  std::optional<Blob> jails_end_;
};

}  // namespace wherry
