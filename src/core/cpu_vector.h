// Helpers on Vector; see cpu_kernels.h.

using Integers = decltype(Vector{} < Vector{});
constexpr int kLanes = sizeof(Vector) / sizeof(float);

inline int64_t Min(int64_t a, int64_t b) { return a < b ? a : b; }

inline Vector Splat(float value) { return value - Vector{}; }

// Up to one vector's worth of an array.
struct Span {
  int64_t start, size;

  Vector Load(const float* data, float padding = 0) const {
    Vector values = Splat(padding);
    __builtin_memcpy(&values, data + start, size * sizeof(float));
    return values;
  }

  void Store(float* data, Vector values) const {
    __builtin_memcpy(data + start, &values, size * sizeof(float));
  }

  // Zeroes the lanes past the end.
  Vector Clip(Vector values) const {
    for (int64_t lane = size; lane < kLanes; ++lane) values[lane] = 0;
    return values;
  }
};

template <typename Visit>
[[gnu::flatten]] inline void ForEach(int64_t begin, int64_t end, Visit visit) {
  for (; begin + kLanes <= end; begin += kLanes) visit(Span{begin, kLanes});
  if (begin < end) visit(Span{begin, end - begin});
}

// Short float sums that meet in a double: as fast as float, and as exact as pairwise summing.
template <typename Term>
inline double SumOf(int64_t size, Term term) {
  constexpr int64_t kBlock = 32 * kLanes;
  double total = 0;
  for (int64_t begin = 0; begin < size; begin += kBlock) {
    Vector sums = {};
    ForEach(begin, Min(begin + kBlock, size), [&](Span span) { sums += span.Clip(term(span)); });
    double block = 0;
    for (int lane = 0; lane < kLanes; ++lane) block += sums[lane];
    total += block;
  }
  return total;
}

// For x <= 0 or NaN. With x = n ln 2 + r, it is 2^n times a Taylor series in r.
inline Vector Exp(Vector x) {
  constexpr float kRounder = 0x1.8p23f;  // adding it leaves an integer in the low bits
  constexpr float kLn2High = 0x1.63p-1f, kLn2Low = 0.6931471805599453 - kLn2High;
  constexpr float kSmallest = -87.33f;  // whose exponential is a normal float
  const Vector rounded = MultiplyAdd(x, Splat(1.44269504f), Splat(kRounder));
  const Vector n = rounded - kRounder;
  const Vector r = MultiplyAdd(n, Splat(-kLn2Low), MultiplyAdd(n, Splat(-kLn2High), x));
  constexpr float kCoefficients[] = {1 / 720.f, 1 / 120.f, 1 / 24.f, 1 / 6.f, 1 / 2.f, 1, 1};
  Vector series = Splat(1 / 5040.f);
  for (float coefficient : kCoefficients) series = MultiplyAdd(series, r, Splat(coefficient));
  const Integers power = ((reinterpret_cast<Integers>(rounded) & 0xff) + 127) & 0xff;
  return x < kSmallest ? Vector{} : series * reinterpret_cast<Vector>(power << 23);
}
