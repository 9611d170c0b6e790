// The C interface on every code path. Buffers are exact, so that a sanitizer sees any overrun.
#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <memory>
#include <numeric>
#include <random>
#include <vector>

#include "tfkernels.h"

namespace {

using Shape = std::vector<int64_t>;
using Values = std::vector<float>;

std::vector<std::string> Places() {
  std::vector<std::string> places = {"GPU"};
  for (int i = 0; const char* name = tfk_available_code_path(i); ++i) places.push_back(name);
  return places;
}

class Api : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() != "GPU") return tfk_use_code_path(GetParam().c_str(), status());
    device_ = tfk_resolve_device("GPU", status());
    if (device_ == nullptr) GTEST_SKIP() << message();
  }

  TFK_Status* status() { return status_.get(); }
  std::string message() { return tfk_status_message(status()); }

  TFK_Tensor* Keep(TFK_Tensor* tensor) {
    if (tensor == nullptr) throw std::runtime_error(message());
    return kept_.emplace_back(tensor, tfk_tensor_delete).get();
  }

  TFK_Tensor* Random(const Shape& shape) {
    Values values(std::accumulate(shape.begin(), shape.end(), 1, std::multiplies<>()));
    for (float& value : values) value = std::normal_distribution<float>()(chance_);
    TFK_Tensor* wrapped =
        Keep(tfk_tensor_wrap(values.data(), shape.data(), shape.size(), status()));
    return Keep(tfk_tensor_copy(wrapped, device_, status()));
  }

  Values Read(const TFK_Tensor* tensor) {
    const int64_t* shape = tfk_tensor_shape(tensor);
    const float* data = tfk_tensor_data(Keep(tfk_tensor_copy(tensor, "CPU", status())));
    return {data,
            data + std::accumulate(shape, shape + tfk_tensor_rank(tensor), 1, std::multiplies<>())};
  }

  Values RowSums(TFK_Tensor* tensor) {
    const int last = -1;
    return Read(Keep(tfk_reduce_sum(Keep(tensor), &last, status())));
  }

 private:
  std::shared_ptr<TFK_Status> status_{tfk_status_new(), tfk_status_delete};
  std::vector<std::shared_ptr<TFK_Tensor>> kept_;
  const char* device_ = "CPU";
  std::mt19937 chance_;
};

TEST_P(Api, MatmulMatchesThreeLoopsUnderEveryTransposition) {
  for (const Shape& size : {Shape{1, 1, 1}, {7, 0, 3}, {13, 259, 19}, {149, 2, 1027}}) {
    for (int flips = 0; flips < 4; ++flips) {
      const int64_t m = size[0], k = size[1], n = size[2];
      const bool flip_a = flips & 1, flip_b = flips & 2;
      TFK_Tensor *a = Random(flip_a ? Shape{k, m} : Shape{m, k}),
                 *b = Random(flip_b ? Shape{n, k} : Shape{k, n});
      const Values left = Read(a), right = Read(b);
      const Values out = Read(Keep(tfk_matmul(a, b, flip_a, flip_b, status())));
      ASSERT_EQ(out.size(), m * n);
      for (int64_t at = 0; at < m * n; ++at) {
        const int64_t i = at / n, j = at % n;
        double sum = 0;
        for (int64_t p = 0; p < k; ++p) {
          sum += left[flip_a ? p * m + i : i * k + p] * right[flip_b ? j * k + p : p * n + j];
        }
        ASSERT_NEAR(out[at], sum, 1e-3);
      }
    }
  }
}

TEST_P(Api, RowKernelsKeepTheirInvariantsAtEveryWidth) {
  for (int64_t width = 1; width <= 35; ++width) {
    TFK_Tensor *x = Random({3, width}), *dy = Random({3, width}), *gamma = Random({width}), *dgamma;
    TFK_Tensor* y = Keep(tfk_softmax(x, status()));
    for (float sum : RowSums(tfk_softmax(x, status()))) EXPECT_NEAR(sum, 1, 1e-5);
    for (float sum : RowSums(tfk_softmax_grad(y, dy, status()))) EXPECT_NEAR(sum, 0, 1e-5);
    for (float sum : RowSums(tfk_layer_norm(x, nullptr, nullptr, 0.1, status())))
      EXPECT_NEAR(sum, 0, 1e-4);
    for (float sum : RowSums(tfk_layer_norm_grad(x, gamma, dy, 0.1, &dgamma, status())))
      EXPECT_NEAR(sum, 0, 1e-4);
    EXPECT_EQ(Read(Keep(dgamma)).size(), width);
  }
}

TEST_P(Api, ElementwiseKernelsAreExactAtEveryWidth) {
  const int first = 0;
  for (int64_t width = 0; width <= 35; ++width) {
    TFK_Tensor *x = Random({2, width}), *row = Random({width});
    const Values in = Read(x), bias = Read(row), sum = Read(Keep(tfk_add(x, row, status())));
    const Values relu = Read(Keep(tfk_relu(x, status())));
    const Values spread = Read(Keep(tfk_reduce_sum_grad(x, row, &first, status())));
    const Values gathered = Read(Keep(tfk_add_grad(row, x, status())));
    EXPECT_EQ(Read(Keep(tfk_relu_grad(x, x, status()))), relu);
    for (int64_t i = 0; i < 2 * width; ++i) {
      EXPECT_EQ(sum[i], in[i] + bias[i % width]);
      EXPECT_EQ(relu[i], std::max(in[i], 0.0f));
      EXPECT_EQ(spread[i], bias[i % width]);
      EXPECT_FLOAT_EQ(gathered[i % width], in[i % width] + in[i % width + width]);
    }
  }
}

TEST_P(Api, FailuresBecomeStatuses) {
  EXPECT_EQ(tfk_matmul(Random({2, 3}), Random({4, 5}), 0, 0, status()), nullptr);
  EXPECT_EQ(tfk_status_code(status()), TFK_INVALID_ARGUMENT);
  EXPECT_NE(message().find("(2, 3) and (4, 5)"), std::string::npos);
  EXPECT_EQ(tfk_relu(nullptr, nullptr), nullptr);
  EXPECT_EQ(tfk_resolve_device("GPU:99", status()), nullptr);
  EXPECT_EQ(tfk_status_code(status()), TFK_DEVICE_ERROR);
  const float value = 0;
  for (const Shape& shape : {Shape{-1}, Shape{INT64_MAX, 2}}) {
    EXPECT_EQ(tfk_tensor_wrap(&value, shape.data(), shape.size(), status()), nullptr);
  }
  EXPECT_STREQ(tfk_resolve_device("cpu", status()), "/device:CPU:0");
  EXPECT_EQ(tfk_status_code(status()), TFK_OK);
}

INSTANTIATE_TEST_SUITE_P(Each, Api, testing::ValuesIn(Places()),
                         [](const auto& each) { return each.param; });

}  // namespace
