// An Error that another process reports. That process may have been taken over, so nothing in it is taken on trust.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "wherry/error.h"

namespace wherry {

inline constexpr std::size_t kMaxErrorText = 4096;

// A number that is no Code becomes Code::Unknown. Zero above all must not pass: to a client it means success.
inline Error foreign_error(std::uint32_t code, std::string_view text) {
  const auto is_between = [code](Code first, Code last) {
    return code >= static_cast<std::uint32_t>(first) && code <= static_cast<std::uint32_t>(last);
  };
  const bool is_known =
      is_between(Code::Cancelled, Code::FailedPrecondition) || is_between(Code::Unimplemented, Code::DataLoss);
  return {is_known ? static_cast<Code>(code) : Code::Unknown, std::string(text.substr(0, kMaxErrorText))};
}

}  // namespace wherry
