// One store as the bridge reaches it. It must live until the process ends, and is safe to use from several threads.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "../clock.h"
#include "settings.h"
#include "store.h"

namespace wherry {

bridge::RedisServer lend_server(const RedisAddress& server);

class ServedStore {
 public:
  using Opener = std::function<std::unique_ptr<LocalStore>()>;

  // `find` is given `finder`, and says where a name leads among a guest's stores. `waits_elsewhere` if a local store's
  // waits must not hold up the guest's thread.
  static bridge::StoreTable table(bridge::Object finder, decltype(bridge::StoreTable::find) find, bool waits_elsewhere);

  // `name` is what the log calls it.
  ServedStore(std::string name, Opener opener) : name_(std::move(name)), opener_(std::move(opener)) {}
  ServedStore(std::string name, RedisAddress server) : name_(std::move(name)), server_(std::move(server)) {}

  // Opens a local store now, rather than at the first request. Throws what the opener does.
  void open();

  bridge::StoreSpec spec();

 private:
  static bridge::Performed perform(bridge::Object object, const bridge::StoreRequest* request, bool may_wait,
                                   bridge::Sink<bridge::StoreItem> items) noexcept;
  static void report(bridge::Object object, bridge::Text cause) noexcept;

  const std::string name_;
  const RedisAddress server_{};  // Its host is empty for a local store.
  const Opener opener_;

  std::mutex opening_;
  std::atomic<bool> is_open_ = false;
  std::unique_ptr<LocalStore> local_;

  std::mutex reporting_;
  Time next_report_{};
};

}  // namespace wherry
