// Multi-head attention for short sequences on one CPU core: `apn_core.layers.attend`, fused.
//
// A head's matrices are so small that torch spends its time copying and dispatching them. Here
// each head is read where it lies and finished while it is in the first-level cache.
// Needs GCC or Clang, for vector types. A head's width must be a multiple of LANES.

#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

constexpr int64_t LANES = 8;
typedef float Floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t Ints __attribute__((vector_size(4 * LANES)));
typedef uint32_t Bits __attribute__((vector_size(4 * LANES)));

struct Tokens {  // a (batch, tokens, dim) tensor whose last axis is contiguous
    void* data;
    int64_t image, token;  // strides
    int64_t bfloat16;      // else float32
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

// One head of one image at a time, as float32: in place, or through a copy if the tensor is bfloat16.
class Heads {
    typedef uint16_t Halves __attribute__((vector_size(2 * LANES), aligned(2), may_alias));
    Tokens t;
    int64_t rows, width, start = 0;
    std::vector<float> copy;
    Halves& halves(int64_t i, int64_t j) { return *(Halves*)((uint16_t*)t.data + start + i * t.token + j); }

  public:
    Heads(Tokens t, int64_t rows, int64_t width) : t(t), rows(rows), width(width), copy(rows * width) {}
    Matrix place(int64_t image, int64_t h) {
        start = image * t.image + h * width;
        return t.bfloat16 ? Matrix{copy.data(), width} : Matrix{(float*)t.data + start, t.token};
    }
    Matrix read(int64_t image, int64_t h) {
        Matrix m = place(image, h);
        for (int64_t i = 0; t.bfloat16 && i < rows; i++)
            for (int64_t j = 0; j < width; j += LANES) m.lanes(i, j) = (Floats)(__builtin_convertvector(halves(i, j), Bits) << 16);
        return m;
    }
    void flush() {  // what was written to the last place, rounded to the nearest even
        for (int64_t i = 0; t.bfloat16 && i < rows; i++)
            for (int64_t j = 0; j < width; j += LANES) {
                Floats x = Matrix{copy.data(), width}.lanes(i, j);
                Bits rounded = ((Bits)x + 0x7fff + ((Bits)x >> 16 & 1)) >> 16;
                halves(i, j) = __builtin_convertvector(rounded | (Bits)(x != x), Halves);  // NaN stays NaN
            }
    }
};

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
    Floats power = (Floats)(((Bits)shifted + 127) << 23);
    return (Floats)((Ints)(series * power) & ~(x < -80.f));
}

// c = a b, from row i on, in a strip of VECTORS vectors from column j. ROWS rows are in registers at once.
template <class Vector, int ROWS, int VECTORS>
static inline void strip(Matrix c, Matrix a, Matrix b, int64_t i, int64_t j, int64_t rows, int64_t inner) {
    constexpr int STEP = sizeof(Vector) / sizeof(float);
    for (; i + ROWS <= rows; i += ROWS) {
        Vector total[ROWS][VECTORS] = {};
#pragma GCC unroll 2
        for (int64_t k = 0; k < inner; k++) {
            Vector row[VECTORS];
#pragma GCC unroll 2
            for (int v = 0; v < VECTORS; v++) std::memcpy(&row[v], &b.at(k, j + v * STEP), sizeof(Vector));
#pragma GCC unroll 8
            for (int r = 0; r < ROWS; r++)
#pragma GCC unroll 2
                for (int v = 0; v < VECTORS; v++) total[r][v] += a.at(i + r, k) * row[v];
        }
#pragma GCC unroll 8
        for (int r = 0; r < ROWS; r++)
#pragma GCC unroll 2
            for (int v = 0; v < VECTORS; v++) std::memcpy(&c.at(i + r, j + v * STEP), &total[r][v], sizeof(Vector));
    }
    if constexpr (ROWS > 1) strip<Vector, ROWS / 2, VECTORS>(c, a, b, i, j, rows, inner);
}

static void multiply(Matrix c, Matrix a, Matrix b, int64_t rows, int64_t inner, int64_t columns) {
    int64_t j = 0;
#ifdef __AVX512F__
    typedef float Wide __attribute__((vector_size(8 * LANES)));
    for (; j + 4 * LANES <= columns; j += 4 * LANES) strip<Wide, 8, 2>(c, a, b, 0, j, rows, inner);
    for (; j + 2 * LANES <= columns; j += 2 * LANES) strip<Wide, 8, 1>(c, a, b, 0, j, rows, inner);
#endif
    typedef float Narrow __attribute__((vector_size(4 * LANES)));
    for (; j + 2 * LANES <= columns; j += 2 * LANES) strip<Narrow, 6, 2>(c, a, b, 0, j, rows, inner);
    if (j < columns) strip<Narrow, 8, 1>(c, a, b, 0, j, rows, inner);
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

extern "C" void attention(Sizes s, Tokens* tensors, float* weights) {
    Heads q(tensors[0], s.targets, s.width), k(tensors[1], s.sources, s.width), v(tensors[2], s.sources, s.width);
    Heads mixed(tensors[3], s.targets, s.width);
    std::vector<float> spare(s.width * s.padded);
    float scale = 1 / std::sqrt((float)s.width);
    for (int64_t b = 0; b < s.batch; b++)
        for (int64_t h = 0; h < s.heads; h++) {
            Matrix w = head(weights, s, b, h);
            products(w, q.read(b, h), k.read(b, h), scale, s, spare);
            softmax(w, s);
            multiply(mixed.place(b, h), w, v.read(b, h), s.targets, s.sources, s.width);
            mixed.flush();
        }
}

// d_x is the gradient of x. d_weights is null when no loss looks at the weights.
extern "C" void attention_backward(Sizes s, Tokens* tensors, float* weights, float* d_weights) {
    Heads q(tensors[0], s.targets, s.width), k(tensors[1], s.sources, s.width), v(tensors[2], s.sources, s.width);
    Heads d_mixed(tensors[3], s.targets, s.width);
    Heads d_q(tensors[4], s.targets, s.width), d_k(tensors[5], s.sources, s.width), d_v(tensors[6], s.sources, s.width);
    std::vector<float> spare(s.width * s.padded), scores(s.targets * s.padded);
    Matrix d{scores.data(), s.padded};
    float scale = 1 / std::sqrt((float)s.width);
    for (int64_t b = 0; b < s.batch; b++)
        for (int64_t h = 0; h < s.heads; h++) {
            Matrix w = head(weights, s, b, h), incoming = d_mixed.read(b, h);
            multiply(d_v.place(b, h), w.transposed(), incoming, s.sources, s.targets, s.width);
            products(d, incoming, v.read(b, h), 1, s, spare);
            if (d_weights)
                for (int64_t j = 0; j < s.targets * s.padded; j += LANES) d.lanes(0, j) += head(d_weights, s, b, h).lanes(0, j);
            for (int64_t i = 0; i < s.targets; i++) {
                Floats total = {};
                for (int64_t j = 0; j < s.padded; j += LANES) total += w.lanes(i, j) * d.lanes(i, j);
                float mean = sum(total);
                for (int64_t j = 0; j < s.padded; j += LANES) d.lanes(i, j) = (d.lanes(i, j) - mean) * w.lanes(i, j) * scale;
            }
            multiply(d_q.place(b, h), d, k.read(b, h), s.targets, s.sources, s.width);
            multiply(d_k.place(b, h), d.transposed(), q.read(b, h), s.sources, s.targets, s.width);
            d_q.flush(), d_k.flush(), d_v.flush();
        }
}
