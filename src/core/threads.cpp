#include "threads.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <exception>
#include <functional>
#include <string>
#include <vector>

#include "cpu.h"
#include "error.h"

namespace tfk {
namespace {

constexpr int kMostThreads = 1024;
// The least work that pays for starting a thread, in values that a row kernel reads.
constexpr double kLeastWork = 1 << 18;
// What other steps cost, in such values.
constexpr double kMultiplication = 1.0 / 32, kAddition = 1.0 / 4;

std::atomic<int> chosen;

int Checked(long count, const std::string& origin) {
  if (count < 1 || count > kMostThreads) {
    throw Error(TFK_INVALID_ARGUMENT,
                origin + " must be a number from 1 to " + std::to_string(kMostThreads));
  }
  return count;
}

int DefaultCount() {
  const char* forced = std::getenv("TFKERNELS_THREADS");
  if (forced != nullptr && *forced != '\0') {
    char* end = nullptr;
    const long count = std::strtol(forced, &end, 10);
    return Checked(*end == '\0' ? count : 0, "TFKERNELS_THREADS");
  }
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

// Left to the scheduler, a new thread may wait on its parent's core for a millisecond.
bool StartOnAnotherCore(pthread_t& thread, void* (*work)(void*), void* argument) {
  pthread_attr_t attributes;
  if (pthread_attr_init(&attributes) != 0) return false;
#ifdef __GLIBC__  // musl cannot place a thread before it starts
  cpu_set_t cores;
  const int own = sched_getcpu();
  if (own >= 0 && sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) > 1) {
    CPU_CLR(own, &cores);
    pthread_attr_setaffinity_np(&attributes, sizeof cores, &cores);
  }
#endif
  const bool started = pthread_create(&thread, &attributes, work, argument) == 0;
  pthread_attr_destroy(&attributes);
  return started;
}

using Part = std::function<void(const Kernels& kernels, int64_t first, int64_t count)>;

struct Task {
  const Part& part;
  const Kernels& kernels;
  int64_t first, count;
  bool has_thread = false;
  pthread_t thread = {};
  std::exception_ptr failure = nullptr;
};

void* Run(void* argument) {
  Task& task = *static_cast<Task*>(argument);
  try {
    task.part(task.kernels, task.first, task.count);
  } catch (...) {
    task.failure = std::current_exception();
  }
  return nullptr;
}

// Threads last for one call, so there is nothing to mend after a fork.
void Split(int64_t rows, double work_per_row, const Part& part) {
  const Kernels& kernels = CodePath();
  const int64_t parts =
      std::min<double>({1.0 * ThreadCount(), 1.0 * rows, rows * work_per_row / kLeastWork});
  if (parts <= 1) return part(kernels, 0, rows);
  std::vector<Task> tasks;
  for (int64_t index = 0; index < parts; ++index) {
    const int64_t first = rows * index / parts;
    tasks.push_back({part, kernels, first, rows * (index + 1) / parts - first});
  }
  for (int64_t index = 1; index < parts; ++index) {
    tasks[index].has_thread = StartOnAnotherCore(tasks[index].thread, Run, &tasks[index]);
  }
  for (Task& task : tasks) {
    if (task.has_thread) {
      pthread_join(task.thread, nullptr);
    } else {
      Run(&task);
    }
  }
  for (const Task& task : tasks) {
    if (task.failure) std::rethrow_exception(task.failure);
  }
}

void Matmul(Matrix a, Matrix b, float* out, int64_t m, int64_t k, int64_t n) {
  Split(m, kMultiplication * k * n, [&](auto& kernels, int64_t first, int64_t count) {
    const Matrix rows{a.data + first * a.row_stride, a.row_stride, a.column_stride};
    kernels.matmul(rows, b, out + first * n, count, k, n);
  });
}

void AddRow(const float* x, const float* row, float* out, Rows rows) {
  if (rows.count == 1) {  // two tensors of one shape
    return Split(rows.width, kAddition, [&](auto& kernels, int64_t first, int64_t count) {
      kernels.add_row(x + first, row + first, out + first, {1, count});
    });
  }
  Split(rows.count, kAddition * rows.width, [&](auto& kernels, int64_t first, int64_t count) {
    const int64_t at = first * rows.width;
    kernels.add_row(x + at, row, out + at, {count, rows.width});
  });
}

void Relu(const float* x, float* out, int64_t size) {
  Split(size, kAddition, [&](auto& kernels, int64_t first, int64_t count) {
    kernels.relu(x + first, out + first, count);
  });
}

void ReluGrad(const float* x, const float* dy, float* dx, int64_t size) {
  Split(size, kAddition, [&](auto& kernels, int64_t first, int64_t count) {
    kernels.relu_grad(x + first, dy + first, dx + first, count);
  });
}

void Softmax(const float* x, float* out, Rows rows) {
  Split(rows.count, rows.width, [&](auto& kernels, int64_t first, int64_t count) {
    const int64_t at = first * rows.width;
    kernels.softmax(x + at, out + at, {count, rows.width});
  });
}

void SoftmaxGrad(const float* y, const float* dy, float* dx, Rows rows) {
  Split(rows.count, rows.width, [&](auto& kernels, int64_t first, int64_t count) {
    const int64_t at = first * rows.width;
    kernels.softmax_grad(y + at, dy + at, dx + at, {count, rows.width});
  });
}

void LayerNorm(const float* x, const float* gamma, const float* beta, float* out, Rows rows,
               float epsilon) {
  Split(rows.count, rows.width, [&](auto& kernels, int64_t first, int64_t count) {
    const int64_t at = first * rows.width;
    kernels.layer_norm(x + at, gamma, beta, out + at, {count, rows.width}, epsilon);
  });
}

void LayerNormGrad(const float* x, const float* gamma, const float* dy, float* dx,
                   float* gamma_terms, Rows rows, float epsilon) {
  Split(rows.count, rows.width, [&](auto& kernels, int64_t first, int64_t count) {
    const int64_t at = first * rows.width;
    kernels.layer_norm_grad(x + at, gamma, dy + at, dx + at, gamma_terms + at, {count, rows.width},
                            epsilon);
  });
}

void Sum(const float* x, float* out, Axis axis) {
  const int64_t size = axis.count * axis.inner;
  Split(axis.outer, kAddition * size, [&](auto& kernels, int64_t first, int64_t count) {
    kernels.sum(x + first * size, out + first * axis.inner, {count, axis.count, axis.inner});
  });
}

void SumGrad(const float* dy, float* dx, Axis axis) {
  const int64_t size = axis.count * axis.inner;
  Split(axis.outer, kAddition * size, [&](auto& kernels, int64_t first, int64_t count) {
    kernels.sum_grad(dy + first * axis.inner, dx + first * size, {count, axis.count, axis.inner});
  });
}

}  // namespace

int ThreadCount() {
  if (chosen == 0) {
    int unset = 0;
    chosen.compare_exchange_strong(unset, DefaultCount());
  }
  return chosen;
}

void UseThreads(int count) { chosen = Checked(count, "the number of threads"); }

const Kernels kThreaded = {"threaded",  Matmul,    AddRow,        Relu, ReluGrad, Softmax,
                           SoftmaxGrad, LayerNorm, LayerNormGrad, Sum,  SumGrad};

}  // namespace tfk
