// What wasi:config gives: the files of some folders, by their names, and then the environment.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "../clock.h"
#include "settings.h"
#include "store.h"
#include "wherry/guest_files.h"

namespace wherry {

class ConfigStore final : public LocalStore {
 public:
  static constexpr Duration kFreshFor{1000};

  // Throws if a folder cannot be read. `files` may be null if there are no folders.
  ConfigStore(const Environment& environment, std::vector<std::string> folders, const GuestFiles* files,
              TimeSource clock);

  std::optional<std::int64_t> perform(const bridge::StoreRequest& request, bool may_wait,
                                      const StoreItems& items) override;

 private:
  struct Value {
    std::string text;
    std::string fault{};  // Why its file cannot be used. It fails only the requests that would give this value.
  };
  using Values = std::map<std::string, Value, std::less<>>;

  std::shared_ptr<const Values> values(bool may_wait);
  std::shared_ptr<const Values> read_all() const;
  Values read_folder(const std::string& folder) const;

  Values variables_;
  const std::vector<std::string> folders_;
  const GuestFiles* const files_;
  const TimeSource clock_;

  std::mutex mutex_;
  std::shared_ptr<const Values> values_;
  Time read_at_;
};

}  // namespace wherry
