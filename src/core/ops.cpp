#include "ops.h"

#include <functional>
#include <numeric>

#include "error.h"

namespace tfk {
namespace {

using Name = const std::string&;

void RequirePair(Name op, const Tensor& a, const Tensor& b, bool shapes_fit, const char* rule) {
  if (a.device != b.device) {
    throw Error(TFK_INVALID_ARGUMENT,
                op + ": one operand is on " + a.device->name + " and another on " + b.device->name);
  }
  if (!shapes_fit) {
    throw Error(TFK_INVALID_ARGUMENT, op + ": shapes " + Describe(a.shape) + " and " +
                                          Describe(b.shape) + " do not fit; " + rule);
  }
}

void RequireAlike(Name op, const Tensor& a, const Tensor& b) {
  RequirePair(op, a, b, a.shape == b.shape, "they must be equal");
}

int64_t Product(Shape::const_iterator first, Shape::const_iterator last) {
  return std::accumulate(first, last, int64_t{1}, std::multiplies<>());
}

Rows RowsOf(Name op, const Tensor& x) {
  if (x.shape.empty()) throw Error(TFK_INVALID_ARGUMENT, op + ": shape () has no last axis");
  return {Product(x.shape.begin(), x.shape.end() - 1), x.shape.back()};
}

bool IsRowOf(const Tensor& row, const Tensor& x) {
  return row.shape.size() <= x.shape.size() && !x.shape.empty() &&
         (row.shape == Shape{x.shape.back()} || row.shape == Shape{1, x.shape.back()});
}

const float* OptionalRow(Name op, const Tensor& x, const Tensor* row) {
  if (row == nullptr) return nullptr;
  RequirePair(op, x, *row, row->shape == Shape{x.shape.back()}, "gamma and beta are one row long");
  return row->data();
}

template <typename Fill>
Tensor Compute(const Shape& shape, const Tensor& beside, Fill fill) {
  const Kernels& kernels = beside.device->Activate();
  Tensor out = Tensor::Empty(shape, *beside.device);
  if (out.size > 0) fill(kernels, out.data());
  return out;
}

Tensor SumOver(const Tensor& x, Axis axis, const Shape& shape) {
  return Compute(shape, x, [&](auto& kernels, float* out) { kernels.sum(x.data(), out, axis); });
}

// The axis to sum over, and the shape that remains.
std::pair<Axis, Shape> Reduction(Name op, const Tensor& x, const int* axis) {
  if (axis == nullptr) return {{1, x.size, 1}, {}};
  const int rank = x.shape.size();
  if (*axis < -rank || *axis >= rank) {
    throw Error(TFK_INVALID_ARGUMENT,
                op + ": shape " + Describe(x.shape) + " has no axis " + std::to_string(*axis));
  }
  const auto at = x.shape.begin() + (*axis + rank) % rank;
  Shape rest(x.shape.begin(), at);
  rest.insert(rest.end(), at + 1, x.shape.end());
  return {{Product(x.shape.begin(), at), *at, Product(at + 1, x.shape.end())}, rest};
}

Matrix MatrixOf(const Tensor& x, bool transpose) {
  return transpose ? Matrix{x.data(), 1, x.shape[1]} : Matrix{x.data(), x.shape[1], 1};
}

}  // namespace

Tensor Matmul(const Tensor& a, const Tensor& b, bool transpose_a, bool transpose_b) {
  const bool fit =
      a.shape.size() == 2 && b.shape.size() == 2 && a.shape[!transpose_a] == b.shape[transpose_b];
  RequirePair("matmul", a, b, fit, "they must be (m, k) and (k, n)");
  const int64_t m = a.shape[transpose_a], k = a.shape[!transpose_a], n = b.shape[!transpose_b];
  return Compute({m, n}, a, [&](auto& kernels, float* out) {
    kernels.matmul(MatrixOf(a, transpose_a), MatrixOf(b, transpose_b), out, m, k, n);
  });
}

Tensor Add(const Tensor& a, const Tensor& b) {
  const bool b_repeats = a.shape == b.shape || IsRowOf(b, a);
  RequirePair("add", a, b, b_repeats || IsRowOf(a, b),
              "they must be equal, or one a row of the other");
  const Tensor &x = b_repeats ? a : b, &row = b_repeats ? b : a;
  return Compute(x.shape, x, [&](auto& kernels, float* out) {
    kernels.add_row(x.data(), row.data(), out, {x.size / row.size, row.size});
  });
}

Tensor AddGrad(const Tensor& operand, const Tensor& dy) {
  const bool alike = operand.shape == dy.shape;
  RequirePair("add_grad", operand, dy, alike || IsRowOf(operand, dy), "they must be as in add");
  if (alike) return dy.CopyTo(*dy.device);
  return SumOver(dy, {1, RowsOf("add_grad", dy).count, operand.size}, operand.shape);
}

Tensor Relu(const Tensor& x) {
  return Compute(x.shape, x,
                 [&](auto& kernels, float* out) { kernels.relu(x.data(), out, x.size); });
}

Tensor ReluGrad(const Tensor& x, const Tensor& dy) {
  RequireAlike("relu_grad", x, dy);
  return Compute(x.shape, x, [&](auto& kernels, float* dx) {
    kernels.relu_grad(x.data(), dy.data(), dx, x.size);
  });
}

Tensor Softmax(const Tensor& x) {
  const Rows rows = RowsOf("softmax", x);
  return Compute(x.shape, x,
                 [&](auto& kernels, float* out) { kernels.softmax(x.data(), out, rows); });
}

Tensor SoftmaxGrad(const Tensor& y, const Tensor& dy) {
  RequireAlike("softmax_grad", y, dy);
  const Rows rows = RowsOf("softmax_grad", y);
  return Compute(y.shape, y, [&](auto& kernels, float* dx) {
    kernels.softmax_grad(y.data(), dy.data(), dx, rows);
  });
}

Tensor LayerNorm(const Tensor& x, const Tensor* gamma, const Tensor* beta, float epsilon) {
  const Rows rows = RowsOf("layer_norm", x);
  const float *scale = OptionalRow("layer_norm", x, gamma),
              *shift = OptionalRow("layer_norm", x, beta);
  return Compute(x.shape, x, [&](auto& kernels, float* out) {
    kernels.layer_norm(x.data(), scale, shift, out, rows, epsilon);
  });
}

std::pair<Tensor, Tensor> LayerNormGrad(const Tensor& x, const Tensor* gamma, const Tensor& dy,
                                        float epsilon) {
  RequireAlike("layer_norm_grad", x, dy);
  const Rows rows = RowsOf("layer_norm_grad", x);
  const float* scale = OptionalRow("layer_norm_grad", x, gamma);
  const Tensor terms = Tensor::Empty(x.shape, *x.device);
  Tensor dx = Compute(x.shape, x, [&](auto& kernels, float* out) {
    kernels.layer_norm_grad(x.data(), scale, dy.data(), out, terms.data(), rows, epsilon);
  });
  return {dx, SumOver(terms, {1, rows.count, rows.width}, {rows.width})};
}

Tensor ReduceSum(const Tensor& x, const int* axis) {
  const auto [over, shape] = Reduction("reduce_sum", x, axis);
  return SumOver(x, over, shape);
}

Tensor ReduceSumGrad(const Tensor& x, const Tensor& dy, const int* axis) {
  const auto reduction = Reduction("reduce_sum_grad", x, axis);
  RequirePair("reduce_sum_grad", x, dy, dy.shape == reduction.second, "the second is the sum's");
  return Compute(x.shape, x, [&](auto& kernels, float* dx) {
    kernels.sum_grad(dy.data(), dx, reduction.first);
  });
}

}  // namespace tfk
