// Moves a server that has started on quick code to the optimised code, once that has come. No request waits for it.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <future>
#include <optional>
#include <set>
#include <string>

#include "wherry/later_code.h"

namespace wherry {

class ChangeOver {
 public:
  static constexpr std::chrono::milliseconds kInterval{100};

  struct Server {
    std::function<void(const LaterCode::Part&)> adopt;  // Gives new instances this code, or throws and changes nothing.
    std::function<bool()> release_old_code;             // Tells whether it could, since its last instance had gone.
    std::function<void(const std::string&)> write_line;
  };

  // `awaited` are the artifacts that have quick code. Without a thread to spare, the code is loaded within a step.
  ChangeOver(LaterCode later, std::set<std::string> awaited, Server server, bool has_spare_thread);

  // Call it from one thread, at least every kInterval, until it returns false.
  bool step();

 private:
  bool has_news() const;
  void receive();
  void finish_loading();
  void give_up(const std::string& cause);

  const LaterCode later_;
  std::set<std::string> awaited_;
  Server server_;
  const bool has_spare_thread_;
  std::future<void> loading_;  // Valid while a part is being loaded.
  bool has_old_code_ = false;
  bool has_failed_ = false;
};

}  // namespace wherry
