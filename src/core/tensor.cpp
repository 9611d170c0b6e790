#include "tensor.h"

#include <algorithm>

#include "error.h"

namespace tfk {
namespace {

int64_t SizeOf(const Shape& shape) {
  int64_t bytes = sizeof(float);  // as if no length were 0, so that no partial product overflows
  for (int64_t length : shape) {
    if (length < 0 || __builtin_mul_overflow(bytes, std::max<int64_t>(length, 1), &bytes)) {
      throw Error(TFK_INVALID_ARGUMENT, "no tensor can have the shape " + Describe(shape));
    }
  }
  return std::count(shape.begin(), shape.end(), 0) ? 0 : bytes / sizeof(float);
}

}  // namespace

Tensor Tensor::Empty(const Shape& shape, const Device& device) {
  const int64_t size = SizeOf(shape);
  return {shape, size, &device, device.Allocate(size)};
}

Tensor Tensor::Wrap(const float* data, const Shape& shape) {
  const int64_t size = SizeOf(shape);
  if (size == 0) return Empty(shape, Cpu());
  if (data == nullptr) throw Error(TFK_INVALID_ARGUMENT, "the data is NULL");
  return {shape, size, &Cpu(), Buffer(const_cast<float*>(data), [](float*) {})};
}

Tensor Tensor::CopyTo(const Device& destination) const {
  Tensor copy = Empty(shape, destination);
  const Device& gpu = device->gpus ? *device : destination;
  if (gpu.gpus == nullptr) {
    std::copy_n(data(), size, copy.data());
  } else if (size > 0) {
    gpu.Activate();
    gpu.gpus->copy(data(), copy.data(), size);
  }
  return copy;
}

std::string Describe(const Shape& shape) {
  std::string text;
  for (int64_t length : shape) text += (text.empty() ? "" : ", ") + std::to_string(length);
  return "(" + text + (shape.size() == 1 ? ",)" : ")");
}

}  // namespace tfk
