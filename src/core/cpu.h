// Choosing the CPU code path at run time.
#pragma once

#include <string>
#include <vector>

#include "kernels.h"

namespace tfk {

const std::vector<const Kernels*>& AvailableCodePaths();
const Kernels& CodePath();
void UseCodePath(const std::string& name);

}  // namespace tfk
