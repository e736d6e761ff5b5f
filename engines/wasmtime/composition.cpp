#include "composition.h"

#include <algorithm>
#include <optional>

#include "names.h"
#include "wherry/error.h"

namespace wherry {
namespace {

class Matcher {
 public:
  explicit Matcher(const std::vector<ComponentLayer>& layers) : layers_(layers), progress_(layers.size()) {}

  std::vector<Wire> match() {
    wire_up(0);
    return std::move(wires_);
  }

 private:
  enum class Progress : std::uint8_t { Unused, Wiring, Wired };

  void wire_up(std::size_t layer) {
    progress_[layer] = Progress::Wiring;
    for (const std::string& wanted : layers_[layer].interface.imports) {
      const std::optional<Wire> wire = find_export(layer, wanted);
      if (!wire) continue;
      const Progress exporter = progress_[wire->exporter];
      if (exporter == Progress::Wiring) refuse(*wire, "forms a cycle with " + exporter_of(*wire));
      if (exporter == Progress::Unused) wire_up(wire->exporter);
      wires_.push_back(*wire);
    }
    progress_[layer] = Progress::Wired;
  }

  // The very version asked for comes before a compatible one. The first layer's exports are the image's, not offers.
  std::optional<Wire> find_export(std::size_t importer, const std::string& wanted) const {
    std::vector<Wire> offers;
    for (std::size_t exporter = 1; exporter < layers_.size(); ++exporter) {
      if (exporter == importer) continue;
      for (const std::string& offered : layers_[exporter].interface.exports) {
        if (are_compatible(offered, wanted)) offers.push_back({importer, wanted, exporter, offered});
      }
    }
    if (std::ranges::count(offers, wanted, &Wire::offered) > 0) {
      std::erase_if(offers, [&](const Wire& offer) { return offer.offered != wanted; });
    }
    if (offers.size() > 1) {
      refuse(offers[0],
             "is ambiguous: both " + exporter_of(offers[0]) + " and " + exporter_of(offers[1]) + " export it");
    }
    return offers.empty() ? std::nullopt : std::optional(offers[0]);
  }

  const std::string& exporter_of(const Wire& wire) const { return layers_[wire.exporter].name; }

  [[noreturn]] void refuse(const Wire& wire, const std::string& fault) const {
    throw Error(Code::InvalidArgument, "compose the image's components: the import `" + wire.wanted + "` of " +
                                           layers_[wire.importer].name + " " + fault);
  }

  const std::vector<ComponentLayer>& layers_;
  std::vector<Progress> progress_;
  std::vector<Wire> wires_;
};

}  // namespace

std::vector<Wire> match_imports(const std::vector<ComponentLayer>& layers) { return Matcher(layers).match(); }

}  // namespace wherry
