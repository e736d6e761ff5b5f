// A container's configuration and its key-value stores, as the bridge reaches them. It must live until the process
// ends.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "served_store.h"
#include "settings.h"
#include "wherry/guest_files.h"

namespace wherry {

class Stores {
 public:
  struct Wanted {
    bool config = false;
    bool keyvalue = false;
  };

  // It only reads the environment, and throws for a variable that is wrong. For a guest that wants neither, not even
  // that.
  Stores(const RuntimeContext& context, Wanted wanted);

  // Reads the configuration's folders and opens the stores' files, before the guest could change where their paths
  // lead. Throws if one cannot be used. A Redis is left until the guest asks something of it.
  void open(const RuntimeContext& context);

  // `waits_elsewhere` if a local store's waits must not hold up the guest's thread.
  bridge::StoresSpec spec(bool waits_elsewhere);

 private:
  struct Entry {
    std::string label;
    StorePlace place;
    std::unique_ptr<ServedStore> served;
  };

  std::unique_ptr<ServedStore> serve(const std::string& label, const StorePlace& place) const;
  bridge::StoreLookup find(std::string_view name, std::uint32_t& place);
  void open_files(const RuntimeContext& context);
  const GuestFiles& files(const RuntimeContext& context);

  const Wanted wanted_;
  const std::optional<std::uint64_t> memory_limit_;
  Environment environment_;
  std::vector<std::string> config_folders_;
  std::optional<GuestFiles> files_;

  ServedStore config_;
  std::vector<Entry> stores_;
  std::vector<bridge::StoreSpec> specs_;
};

}  // namespace wherry
