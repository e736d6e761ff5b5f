// Moves a server that has started on quick code to the optimised code, once that has come. No request waits for it.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <future>
#include <string>

#include "wherry/later_code.h"

namespace wherry {

class ChangeOver {
 public:
  static constexpr std::chrono::milliseconds kInterval{100};

  struct Server {
    std::function<void(const Blob&)> adopt;  // Gives new instances this code, or throws and changes nothing.
    std::function<bool()> release_old_code;  // Tells whether it could, since its last instance had gone.
    std::function<void(const std::string&)> write_line;
  };

  // Without a thread to spare, the code is loaded within a step.
  ChangeOver(LaterCode later, Server server, bool has_spare_thread);

  // Call it from one thread, at least every kInterval, until it returns false.
  bool step();

 private:
  enum class Stage : std::uint8_t { Waiting, Loading, Draining, Done };

  bool has_news() const;
  void receive_and_adopt() const;
  Stage finish_loading();

  const LaterCode later_;
  Server server_;
  const bool has_spare_thread_;
  Stage stage_ = Stage::Waiting;
  std::future<void> loading_;
};

}  // namespace wherry
