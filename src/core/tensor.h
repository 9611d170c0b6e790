#pragma once

#include <string>
#include <vector>

#include "device.h"

namespace tfk {

using Shape = std::vector<int64_t>;

struct Tensor {
  Shape shape;
  int64_t size;
  const Device* device;
  Buffer buffer;

  static Tensor Empty(const Shape& shape, const Device& device);
  static Tensor Wrap(const float* data, const Shape& shape);
  Tensor CopyTo(const Device& destination) const;
  float* data() const { return buffer.get(); }
};

// As NumPy prints it.
std::string Describe(const Shape& shape);

}  // namespace tfk
