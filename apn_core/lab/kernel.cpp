// Multi-head attention for short sequences on one CPU core: `apn_core.layers.attend`, fused.
//
// A head's matrices are so small that torch spends its time copying and dispatching them. Here
// each head is read where it lies and finished while it is in the first-level cache.
// Needs GCC or Clang, for vector types. A head's width must be a multiple of LANES.

#include <cmath>
#include <cstdint>
#include <vector>

constexpr int64_t LANES = 8;
typedef float Floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t Ints __attribute__((vector_size(4 * LANES)));

struct Tokens {  // a (batch, tokens, dim) tensor whose last axis is contiguous
    float* data;
    int64_t image, token;  // strides
};
struct Sizes {
    int64_t batch, heads, targets, sources, padded, width;  // padded: sources, rounded up to LANES
};
struct Matrix {
    float* data;
    int64_t row, column = 1;  // strides
    float& at(int64_t i, int64_t j) const { return data[i * row + j * column]; }
    Floats& lanes(int64_t i, int64_t j) const { return *(Floats*)(data + i * row + j); }
    Matrix transposed() const { return {data, column, row}; }
};

static Matrix head(Tokens t, Sizes s, int64_t image, int64_t h) { return {t.data + image * t.image + h * s.width, t.token}; }
static Matrix head(float* weights, Sizes s, int64_t image, int64_t h) {
    return {weights + (image * s.heads + h) * s.targets * s.padded, s.padded};
}
static float sum(Floats x) { return ((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7])); }
static Floats larger(Floats a, Floats b) {
    Ints first = a > b;
    return (Floats)(((Ints)a & first) | ((Ints)b & ~first));
}

// exp(x) for x <= 0, as 2^n times a Taylor series of the remainder. NaN stays NaN.
static inline Floats exponential(Floats x) {
    Floats shifted = x * 1.44269504f + 12582912.f;  // adding 1.5 * 2^23 rounds to a whole number
    Floats n = shifted - 12582912.f, r = x - n * 0.693359375f + n * 2.12194440e-4f;
    Floats series = 1 + r * (1 + r * (1 / 2.f + r * (1 / 6.f + r * (1 / 24.f + r * (1 / 120.f + r * (1 / 720.f))))));
    typedef uint32_t Bits __attribute__((vector_size(4 * LANES)));
    Floats power = (Floats)(((Bits)shifted + 127) << 23);
    return (Floats)((Ints)(series * power) & ~(x < -80.f));
}

// c = a b, from row i on, in a strip of VECTORS * LANES columns from j. ROWS rows are in registers at once.
template <int ROWS, int VECTORS>
static inline void strip(Matrix c, Matrix a, Matrix b, int64_t i, int64_t j, int64_t rows, int64_t inner) {
    for (; i + ROWS <= rows; i += ROWS) {
        Floats total[ROWS][VECTORS] = {};
#pragma GCC unroll 2
        for (int64_t k = 0; k < inner; k++)
#pragma GCC unroll 8
            for (int r = 0; r < ROWS; r++)
#pragma GCC unroll 2
                for (int v = 0; v < VECTORS; v++) total[r][v] += a.at(i + r, k) * b.lanes(k, j + v * LANES);
#pragma GCC unroll 8
        for (int r = 0; r < ROWS; r++)
#pragma GCC unroll 2
            for (int v = 0; v < VECTORS; v++) c.lanes(i + r, j + v * LANES) = total[r][v];
    }
    if constexpr (ROWS > 1) strip<ROWS / 2, VECTORS>(c, a, b, i, j, rows, inner);
}

static void multiply(Matrix c, Matrix a, Matrix b, int64_t rows, int64_t inner, int64_t columns) {
    int64_t j = 0;
    for (; j + 2 * LANES <= columns; j += 2 * LANES) strip<6, 2>(c, a, b, 0, j, rows, inner);
    if (j < columns) strip<8, 1>(c, a, b, 0, j, rows, inner);
}

// (targets, padded) products of each row of a with each row of b, times scale. The padding gets zeros.
static void products(Matrix c, Matrix a, Matrix b, float scale, Sizes s, std::vector<float>& spare) {
    Matrix turned{spare.data(), s.padded};
    for (int64_t j = 0; j < s.sources; j++)
        for (int64_t k = 0; k < s.width; k++) turned.at(k, j) = b.at(j, k) * scale;
    multiply(c, a, turned, s.targets, s.width, s.padded);
}

static void softmax(Matrix w, Sizes s) {
    Floats padding = {};
    for (int64_t j = s.sources; j < s.padded; j++) padding[j % LANES] = -1e30f;
    for (int64_t i = 0; i < s.targets; i++) {
        Floats most = w.lanes(i, s.padded - LANES) += padding;
        for (int64_t j = 0; j < s.padded - LANES; j += LANES) most = larger(most, w.lanes(i, j));
        float top = most[0];
        for (int lane = 1; lane < LANES; lane++) top = top > most[lane] ? top : most[lane];
        for (int64_t j = 0; j < s.padded; j += LANES) w.lanes(i, j) -= top;
    }
    for (int64_t j = 0; j < s.targets * s.padded; j += LANES) w.lanes(0, j) = exponential(w.lanes(0, j));
    for (int64_t i = 0; i < s.targets; i++) {
        Floats total = {};
        for (int64_t j = 0; j < s.padded; j += LANES) total += w.lanes(i, j);
        float share = 1 / sum(total);
        for (int64_t j = 0; j < s.padded; j += LANES) w.lanes(i, j) *= share;
    }
}

extern "C" void attention(Sizes s, Tokens q, Tokens k, Tokens v, Tokens mixed, float* weights) {
    std::vector<float> spare(s.width * s.padded);
    float scale = 1 / std::sqrt((float)s.width);
    for (int64_t b = 0; b < s.batch; b++)
        for (int64_t h = 0; h < s.heads; h++) {
            Matrix w = head(weights, s, b, h);
            products(w, head(q, s, b, h), head(k, s, b, h), scale, s, spare);
            softmax(w, s);
            multiply(head(mixed, s, b, h), w, head(v, s, b, h), s.targets, s.sources, s.width);
        }
}

// d_x is the gradient of x. d_weights is null when no loss looks at the weights.
extern "C" void attention_backward(Sizes s, Tokens q, Tokens k, Tokens v, Tokens d_mixed, Tokens d_q, Tokens d_k,
                                   Tokens d_v, float* weights, float* d_weights) {
    std::vector<float> spare(s.width * s.padded), scores(s.targets * s.padded);
    Matrix d{scores.data(), s.padded};
    float scale = 1 / std::sqrt((float)s.width);
    for (int64_t b = 0; b < s.batch; b++)
        for (int64_t h = 0; h < s.heads; h++) {
            Matrix w = head(weights, s, b, h);
            multiply(head(d_v, s, b, h), w.transposed(), head(d_mixed, s, b, h), s.sources, s.targets, s.width);
            products(d, head(d_mixed, s, b, h), head(v, s, b, h), 1, s, spare);
            if (d_weights)
                for (int64_t j = 0; j < s.targets * s.padded; j += LANES) d.lanes(0, j) += head(d_weights, s, b, h).lanes(0, j);
            for (int64_t i = 0; i < s.targets; i++) {
                Floats total = {};
                for (int64_t j = 0; j < s.padded; j += LANES) total += w.lanes(i, j) * d.lanes(i, j);
                float mean = sum(total);
                for (int64_t j = 0; j < s.padded; j += LANES) d.lanes(i, j) = (d.lanes(i, j) - mean) * w.lanes(i, j) * scale;
            }
            multiply(head(d_q, s, b, h), d, head(k, s, b, h), s.targets, s.sources, s.width);
            multiply(head(d_k, s, b, h), d.transposed(), head(q, s, b, h), s.sources, s.targets, s.width);
        }
}
