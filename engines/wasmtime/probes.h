// Recognises kubelet's probes. Anyone can forge one, so Admission gives them little.
#pragma once

#include "bridge.h"

namespace wherry {

// A GET without a body, from `kube-probe/`, that shows no sign of having passed a proxy.
bool is_probe(const bridge::RequestHead& head);

}  // namespace wherry
