// y = x Wᵀ + b in float32 on one CPU core, for contiguous (rows, in) x.
// Widths must be multiples of LANES. d_x is the gradient of x.

#include <algorithm>

#include "matrix.h"

constexpr int64_t BLOCK = 96;  // rows that are finished together, while they are in the cache

extern "C" void linear(int64_t rows, int64_t in, int64_t out, float* x, float* weight, float* bias, float* y) {
    std::vector<float> spare(in * out);
    Matrix turned{spare.data(), out}, b{bias, 0};
    for (int64_t j = 0; j < out; j++)
        for (int64_t k = 0; k < in; k++) turned.at(k, j) = weight[j * in + k];
    for (int64_t start = 0; start < rows; start += BLOCK) {
        int64_t count = std::min(BLOCK, rows - start);
        Matrix block{y + start * out, out};
        multiply(block, {x + start * in, in}, turned, count, in, out);
        for (int64_t i = 0; i < count; i++)
            for (int64_t j = 0; j < out; j += LANES) block.lanes(i, j) += b.lanes(0, j);
    }
}

extern "C" void linear_backward(int64_t rows, int64_t in, int64_t out, float* x, float* weight, float* d_y, float* d_x,
                                float* d_weight, float* d_bias) {
    std::vector<float> spare(in * out);
    Matrix part{spare.data(), in}, d_w{d_weight, in}, d_b{d_bias, 0};
    std::fill_n(d_weight, in * out, 0.f), std::fill_n(d_bias, out, 0.f);
    for (int64_t start = 0; start < rows; start += BLOCK) {
        int64_t count = std::min(BLOCK, rows - start);
        Matrix d{d_y + start * out, out};
        multiply({d_x + start * in, in}, d, {weight, in}, count, out, in);
        multiply(part, d.transposed(), {x + start * in, in}, out, count, in);
        for (int64_t j = 0; j < in * out; j += LANES) d_w.lanes(0, j) += part.lanes(0, j);
        for (int64_t i = 0; i < count; i++)
            for (int64_t j = 0; j < out; j += LANES) d_b.lanes(0, j) += d.lanes(i, j);
    }
}
