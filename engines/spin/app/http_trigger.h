// An HTTP trigger's settings, which a locked app and a spin.toml write alike.
#pragma once

#include "app.h"
#include "field.h"

namespace wherry::spin {

// The target is a component, whose id is left empty, unless there is a static response.
HttpTrigger read_http_trigger(const Field& settings);

bool uses_wagi(const Field& settings);

}  // namespace wherry::spin
