// The CPU kernels, written once. Each code path defines Vector, MultiplyAdd and its tile size, and
// includes this in an unnamed namespace. Nothing of the standard library is used: the linker could
// pick a copy of an inline function that was compiled for another CPU.

#include "cpu_vector.h"
// After the helpers that it uses.
#include "cpu_matmul.h"

void AddRow(const float* x, const float* row, float* out, Rows rows) {
  for (int64_t i = 0; i < rows.count; ++i, x += rows.width, out += rows.width) {
    ForEach(0, rows.width, [=](Span span) { span.Store(out, span.Load(x) + span.Load(row)); });
  }
}

void Relu(const float* x, float* out, int64_t size) {
  ForEach(0, size, [=](Span span) {
    const Vector values = span.Load(x);
    span.Store(out, values < 0 ? Vector{} : values);  // NaN stays NaN
  });
}

void ReluGrad(const float* x, const float* dy, float* dx, int64_t size) {
  ForEach(0, size, [=](Span span) { span.Store(dx, span.Load(x) > 0 ? span.Load(dy) : Vector{}); });
}

// It may pass over a NaN, which then spoils the row's sum all the same.
float Largest(const float* x, int64_t size) {
  Vector tops = Splat(x[0]);
  ForEach(0, size, [&](Span span) {
    const Vector values = span.Load(x, x[0]);
    tops = values > tops ? values : tops;
  });
  float top = tops[0];
  for (int lane = 1; lane < kLanes; ++lane) top = tops[lane] > top ? tops[lane] : top;
  return top;
}

void Softmax(const float* x, float* out, Rows rows) {
  for (int64_t i = 0; i < rows.count; ++i, x += rows.width, out += rows.width) {
    const float top = Largest(x, rows.width);
    const float scale = 1 / SumOf(rows.width, [=](Span span) {
                          const Vector powers = Exp(span.Load(x, top) - top);
                          span.Store(out, powers);
                          return powers;
                        });
    ForEach(0, rows.width, [=](Span span) { span.Store(out, span.Load(out) * scale); });
  }
}

void SoftmaxGrad(const float* y, const float* dy, float* dx, Rows rows) {
  const int64_t width = rows.width;
  for (int64_t i = 0; i < rows.count; ++i, y += width, dy += width, dx += width) {
    const float dot = SumOf(width, [=](Span span) { return span.Load(y) * span.Load(dy); });
    ForEach(0, width, [=](Span span) { span.Store(dx, span.Load(y) * (span.Load(dy) - dot)); });
  }
}

// Two passes, as the mean of squares loses everything on data far from zero.
struct Normalizer {
  const float* x;
  float mean, scale = 1;

  Normalizer(const float* row, int64_t width, float epsilon) : x(row) {
    mean = SumOf(width, [=](Span span) { return span.Load(row); }) / width;
    const double squares =
        SumOf(width, [this](Span span) { return (*this)(span) * (*this)(span); });
    scale = 1 / __builtin_sqrt(squares / width + epsilon);
  }

  Vector operator()(Span span) const { return (span.Load(x) - mean) * scale; }
};

inline Vector Scaled(Span span, Vector values, const float* gamma) {
  return gamma ? values * span.Load(gamma) : values;
}

void LayerNorm(const float* x, const float* gamma, const float* beta, float* out, Rows rows,
               float epsilon) {
  for (int64_t i = 0; i < rows.count; ++i, x += rows.width, out += rows.width) {
    const Normalizer normal(x, rows.width, epsilon);
    ForEach(0, rows.width, [=](Span span) {
      span.Store(out, Scaled(span, normal(span), gamma) + (beta ? span.Load(beta) : Vector{}));
    });
  }
}

void LayerNormGrad(const float* x, const float* gamma, const float* dy, float* dx,
                   float* gamma_terms, Rows rows, float epsilon) {
  const int64_t width = rows.width;
  for (int64_t at = 0; at < rows.count * width; at += width) {
    const Normalizer normal(x + at, width, epsilon);
    const auto pull = [=](Span span) { return Scaled(span, span.Load(dy + at), gamma); };
    const float shift = SumOf(width, pull) / width;
    const float stretch =
        SumOf(width, [=](Span span) { return pull(span) * normal(span); }) / width;
    ForEach(0, width, [=](Span span) {
      span.Store(dx + at, (pull(span) - shift - normal(span) * stretch) * normal.scale);
      span.Store(gamma_terms + at, span.Load(dy + at) * normal(span));
    });
  }
}

void SumColumns(const float* x, float* out, Rows rows) {
  constexpr int64_t kStrip = 512;
  for (int64_t first = 0; first < rows.width; first += kStrip) {
    const int64_t width = Min(kStrip, rows.width - first);
    double sums[kStrip] = {};
    for (int64_t i = 0; i < rows.count; ++i) {
      for (int64_t j = 0; j < width; ++j) sums[j] += x[i * rows.width + first + j];
    }
    for (int64_t j = 0; j < width; ++j) out[first + j] = sums[j];
  }
}

void Sum(const float* x, float* out, Axis axis) {
  for (int64_t i = 0; i < axis.outer; ++i, x += axis.count * axis.inner, out += axis.inner) {
    if (axis.inner == 1) {
      *out = SumOf(axis.count, [=](Span span) { return span.Load(x); });
    } else {
      SumColumns(x, out, {axis.count, axis.inner});
    }
  }
}

void SumGrad(const float* dy, float* dx, Axis axis) {
  for (int64_t i = 0; i < axis.outer; ++i, dy += axis.inner) {
    for (int64_t copy = 0; copy < axis.count; ++copy) {
      for (int64_t j = 0; j < axis.inner; ++j) *dx++ = dy[j];
    }
  }
}

constexpr Kernels Table(const char* name) {
  return {name,        Matmul,    AddRow,        Relu, ReluGrad, Softmax,
          SoftmaxGrad, LayerNorm, LayerNormGrad, Sum,  SumGrad};
}
