// Views of torch's tensors, and their product. Needs GCC or Clang, for vector types.

#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

constexpr int64_t LANES = 8;
typedef float Floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef float Narrow __attribute__((vector_size(4 * LANES)));  // Floats, for a template argument
typedef float Wide __attribute__((vector_size(8 * LANES)));
typedef uint32_t WideBits __attribute__((vector_size(8 * LANES)));
typedef uint32_t Bits __attribute__((vector_size(4 * LANES)));

struct Tokens {  // a (batch, tokens, dim) tensor whose last axis is contiguous
    void* data;
    int64_t image, token;  // strides
    int64_t bfloat16;      // else float32
};
struct Matrix {
    float* data;
    int64_t row, column = 1;  // strides
    float& at(int64_t i, int64_t j) const { return data[i * row + j * column]; }
    Floats& lanes(int64_t i, int64_t j) const { return *(Floats*)(data + i * row + j); }
    Matrix transposed() const { return {data, column, row}; }
};

// One head of one image at a time, as float32 rows of whole vectors: in place, or through a copy if the tensor is
// bfloat16 or the head is half a vector wide.
class Heads {
    typedef uint16_t Halves __attribute__((vector_size(2 * LANES), aligned(2), may_alias));
    Tokens t;
    int64_t rows, width, start = 0;
    bool half = width < LANES;
    std::vector<float> copy;
    Halves& halves(int64_t i, int64_t j) { return *(Halves*)((uint16_t*)t.data + start + i * t.token + j); }

  public:
    Heads(Tokens t, int64_t rows, int64_t width) : t(t), rows(rows), width(width), copy(rows * (half ? LANES : width)) {}
    Matrix place(int64_t image, int64_t h) {
        start = image * t.image + h * width;
        return t.bfloat16 || half ? Matrix{copy.data(), half ? LANES : width} : Matrix{(float*)t.data + start, t.token};
    }
    Matrix read(int64_t image, int64_t h) {
        Matrix m = place(image, h);
        for (int64_t i = 0; half && i < rows; i++) std::memcpy(&m.at(i, 0), (float*)t.data + start + i * t.token, 2 * LANES);
        for (int64_t i = 0; t.bfloat16 && i < rows; i++)
            for (int64_t j = 0; j < width; j += LANES) m.lanes(i, j) = (Floats)(__builtin_convertvector(halves(i, j), Bits) << 16);
        return m;
    }
    void flush() {  // what was written to the last place, rounded to the nearest even
        for (int64_t i = 0; half && i < rows; i++) std::memcpy((float*)t.data + start + i * t.token, &copy[i * LANES], 2 * LANES);
        for (int64_t i = 0; t.bfloat16 && i < rows; i++)
            for (int64_t j = 0; j < width; j += LANES) {
                Floats x = Matrix{copy.data(), width}.lanes(i, j);
                Bits rounded = ((Bits)x + 0x7fff + ((Bits)x >> 16 & 1)) >> 16;
                halves(i, j) = __builtin_convertvector(rounded | (Bits)(x != x), Halves);  // NaN stays NaN
            }
    }
};

// All lanes combined, in every lane.
template <class Combine>
static inline Floats fold(Floats x, Combine combine) {
    x = combine(x, Floats{x[4], x[5], x[6], x[7], x[0], x[1], x[2], x[3]});
    x = combine(x, Floats{x[2], x[3], x[0], x[1], x[6], x[7], x[4], x[5]});
    return combine(x, Floats{x[1], x[0], x[3], x[2], x[5], x[4], x[7], x[6]});
}
static inline Floats sum(Floats x) {
    return fold(x, [](Floats a, Floats b) -> Floats { return a + b; });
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
    for (; j + 4 * LANES <= columns; j += 4 * LANES) strip<Wide, 8, 2>(c, a, b, 0, j, rows, inner);
    for (; j + 2 * LANES <= columns; j += 2 * LANES) strip<Wide, 8, 1>(c, a, b, 0, j, rows, inner);
#endif
    for (; j + 2 * LANES <= columns; j += 2 * LANES) strip<Narrow, 6, 2>(c, a, b, 0, j, rows, inner);
    if (j < columns) strip<Narrow, 8, 1>(c, a, b, 0, j, rows, inner);
}
