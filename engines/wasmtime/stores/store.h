// What a guest's configuration and its key-value stores have in common. bridge.h's StoreOperation says what each
// request means. Every store is safe to use from several threads.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "../bridge.h"

namespace wherry {

inline std::span<const bridge::Text> keys_of(const bridge::StoreRequest& request) {
  return {request.keys.data, request.keys.size};
}

inline std::span<const bridge::Text> values_of(const bridge::StoreRequest& request) {
  return {request.values.data, request.values.size};
}

// Takes a reply's items, in order. Unset is a missing value.
using StoreItems = std::function<void(std::optional<std::string_view>)>;

// A store that this process keeps itself.
class LocalStore {
 public:
  LocalStore() = default;
  LocalStore(const LocalStore&) = delete;
  LocalStore& operator=(const LocalStore&) = delete;
  virtual ~LocalStore() = default;

  // Returns the reply's number. Unless it `may_wait` for a disk or a lock, it returns nothing where it would have to,
  // and has then changed nothing. Throws Code::InvalidArgument for a fault of the request, and else for its own.
  virtual std::optional<std::int64_t> perform(const bridge::StoreRequest& request, bool may_wait,
                                              const StoreItems& items) = 0;
};

}  // namespace wherry
