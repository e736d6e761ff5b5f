#pragma once

#include "sys/files.h"

namespace wherry {

// What a compiler has written to its memory file, which nobody can change from now on.
inline Blob sealed_output(Fd output) {
  seal(output.get());
  const std::size_t size = stat_of(output.get()).st_size;
  return {output.release(), size};
}

}  // namespace wherry
