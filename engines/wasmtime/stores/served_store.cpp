#include "served_store.h"

#include "../lend.h"
#include "redis_commands.h"
#include "wherry/system.h"

namespace wherry {
namespace {

using bridge::lend_text;
using bridge::Object;
using bridge::StoreProgress;

constexpr Duration kTimeout{10'000};
constexpr Duration kBetweenReports{10'000};

// Three copies of the allowance are within what admission expects of any request that waits.
constexpr std::size_t kAllowance = 128 << 10;
constexpr std::size_t kCopies = 3;

}  // namespace

bridge::RedisServer lend_server(const RedisAddress& server) {
  return {lend_text(server.host),     server.port,    server.secure, lend_text(server.user),
          lend_text(server.password), server.database};
}

bridge::StoreTable ServedStore::table(Object finder, decltype(bridge::StoreTable::find) find, bool waits_elsewhere) {
  return {
      .object = finder,
      .limits = {count_of(kTimeout), kAllowance, kCopies, waits_elsewhere},
      .find = find,
      .perform = perform,
      .command =
          [](const bridge::StoreRequest* request, bridge::Sink<bridge::Text> words) noexcept {
            write_redis_command(*request, [&](std::string_view word) { words(lend_text(word)); });
          },
      .report = report,
  };
}

void ServedStore::open() {
  if (is_open_ || !opener_) return;
  const std::scoped_lock lock(opening_);
  if (!is_open_) local_ = opener_();
  is_open_ = true;
}

bridge::StoreSpec ServedStore::spec() { return {this, lend_server(server_)}; }

bridge::Performed ServedStore::perform(Object object, const bridge::StoreRequest* request, bool may_wait,
                                       bridge::Sink<bridge::StoreItem> items) noexcept {
  ServedStore& store = *static_cast<ServedStore*>(object);
  if (!may_wait && !store.is_open_) return {StoreProgress::WouldWait, 0};
  const auto give = [&](std::optional<std::string_view> item) {
    items({item.has_value(), lend_text(item.value_or(""))});
  };
  try {
    store.open();
    const auto number = store.local_->perform(*request, may_wait, give);
    return {number ? StoreProgress::Done : StoreProgress::WouldWait, number.value_or(0)};
  } catch (const Error& error) {
    if (error.code() != Code::InvalidArgument) report(object, lend_text(error.what()));
    give(error.what());
    return {StoreProgress::Failed, 0};
  }
}

// The guest hears of every failure. The log need only show that there are some.
void ServedStore::report(Object object, bridge::Text cause) noexcept {
  ServedStore& store = *static_cast<ServedStore*>(object);
  const std::scoped_lock lock(store.reporting_);
  if (steady_time() < store.next_report_) return;
  store.next_report_ = steady_time() + kBetweenReports;
  tell_user("warning: " + store.name_ + ": " + std::string(cause));
}

}  // namespace wherry
