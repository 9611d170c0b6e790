#pragma once

#include <stdexcept>
#include <string>

#include "tfkernels.h"

namespace tfk {

struct Error : std::runtime_error {
  Error(TFK_Code code, const std::string& message) : std::runtime_error(message), code(code) {}
  TFK_Code code;
};

}  // namespace tfk
