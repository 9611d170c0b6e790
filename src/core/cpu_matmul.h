// Blocked matrix multiplication; see cpu_kernels.h. Panels of both sides are packed so that the
// innermost loop reads memory in order, and keeps one tile of the result in registers.

constexpr int kTileColumns = kTileVectors * kLanes;
// A panel of b stays in the first cache, and a block of a in the second.
constexpr int64_t kDepth = 256, kBlockRows = 24 * kTileRows, kBlockColumns = 1024;

// Copies `count` lines of `depth` values into panels of kWidth lines, padded with zeros.
template <int kWidth>
void Pack(const float* data, int64_t line_stride, int64_t step, int64_t count, int64_t depth,
          float* panels) {
  for (int64_t first = 0; first < count; first += kWidth) {
    const float* lines = data + first * line_stride;
    const int64_t width = Min(kWidth, count - first);
    for (int64_t p = 0; p < depth; ++p, panels += kWidth) {
      if (width == kWidth && line_stride == 1) {
        __builtin_memcpy(panels, lines + p * step, kWidth * sizeof(float));
        continue;
      }
#pragma GCC unroll 16
      for (int i = 0; i < kWidth; ++i)
        panels[i] = i < width ? lines[i * line_stride + p * step] : 0;
    }
  }
}

void MultiplyTile(const float* a, const float* b, int64_t depth, float* out, int64_t stride,
                  Rows size, bool accumulate) {
  Vector sums[kTileRows][kTileVectors] = {};
#pragma GCC unroll 4
  for (int64_t p = 0; p < depth; ++p, a += kTileRows, b += kTileColumns) {
#pragma GCC unroll 8
    for (int i = 0; i < kTileRows; ++i) {
#pragma GCC unroll 4
      for (int j = 0; j < kTileVectors; ++j) {
        sums[i][j] = MultiplyAdd(Splat(a[i]), Span{j * kLanes, kLanes}.Load(b), sums[i][j]);
      }
    }
  }
  Vector tile[kTileRows * kTileVectors];
#pragma GCC unroll 32
  for (int i = 0; i < kTileRows * kTileVectors; ++i)
    tile[i] = sums[i / kTileVectors][i % kTileVectors];
  for (int64_t i = 0; i < size.count; ++i, out += stride) {
    ForEach(0, size.width, [&](Span span) {
      const Vector values = tile[i * kTileVectors + span.start / kLanes];
      span.Store(out, accumulate ? span.Load(out) + values : values);
    });
  }
}

void Matmul(Matrix a, Matrix b, float* out, int64_t m, int64_t k, int64_t n) {
  if (k == 0) {
    __builtin_memset(out, 0, m * n * sizeof(float));
    return;
  }
  const int64_t b_size = (Min(n, kBlockColumns) + kTileColumns) * Min(k, kDepth);
  const int64_t a_size = (Min(m, kBlockRows) + kTileRows) * Min(k, kDepth);
  Vector* const scratch = new Vector[(a_size + b_size) / kLanes + 1];
  float *const b_panels = reinterpret_cast<float*>(scratch), *const a_panels = b_panels + b_size;
  for (int64_t column = 0; column < n; column += kBlockColumns) {
    const int64_t columns = Min(kBlockColumns, n - column);
    for (int64_t p = 0; p < k; p += kDepth) {
      const int64_t depth = Min(kDepth, k - p);
      Pack<kTileColumns>(b.data + p * b.row_stride + column * b.column_stride, b.column_stride,
                         b.row_stride, columns, depth, b_panels);
      for (int64_t row = 0; row < m; row += kBlockRows) {
        const int64_t rows = Min(kBlockRows, m - row);
        Pack<kTileRows>(a.data + row * a.row_stride + p * a.column_stride, a.row_stride,
                        a.column_stride, rows, depth, a_panels);
        for (int64_t j = 0; j < columns; j += kTileColumns) {
          for (int64_t i = 0; i < rows; i += kTileRows) {
            MultiplyTile(a_panels + i * depth, b_panels + j * depth, depth,
                         out + (row + i) * n + column + j, n,
                         {Min(kTileRows, rows - i), Min(kTileColumns, columns - j)}, p > 0);
          }
        }
      }
    }
  }
  delete[] scratch;
}
