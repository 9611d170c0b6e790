// Devices and their names. The CUDA library loads when a GPU is first asked for.
#pragma once

#include <memory>
#include <string>

#include "kernels.h"

namespace tfk {

using Buffer = std::shared_ptr<float>;

struct Device {
  std::string name;
  const Gpus* gpus = nullptr;  // null for the CPU
  int index = 0;

  // Makes this the calling thread's device.
  const Kernels& Activate() const;
  Buffer Allocate(int64_t size) const;
};

const Device& Cpu();
// The CPU, then each GPU; null past the last.
const Device* DeviceAt(int position);
const Device& FindDevice(const std::string& name);

}  // namespace tfk
