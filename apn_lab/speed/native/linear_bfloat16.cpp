// linear.cpp with x, y and their gradients in bfloat16. Parameters and sums stay float32.
//
// The instruction multiplies pairs of neighbours along the inner axis, so each factor is first laid out in pairs.
// Widths must be multiples of PANEL.

#ifdef __AVX512BF16__
#include <immintrin.h>

#include <algorithm>
#include <cstdint>
#include <vector>

typedef uint16_t Half;
typedef uint32_t Pair __attribute__((may_alias));
struct alignas(64) Line {  // one row of a panel of the right-hand factor
    uint32_t pairs[64];
};
constexpr int64_t PANEL = 64, BLOCK = 192;  // columns in registers at once, and rows finished together

static inline __m256i narrow(__m512 x) { return (__m256i)_mm512_cvtneps_pbh(x); }
static inline __m512i widen(__m256i x) { return _mm512_cvtepu16_epi32(x); }
static inline __m512i widen(const Half* x) { return widen(_mm256_loadu_si256((const __m256i*)x)); }
static inline __m512i pair(__m512i first, __m512i second) { return first | _mm512_slli_epi32(second, 16); }
static inline uint32_t* place(std::vector<Line>& b, int64_t inner, int64_t k, int64_t j) {
    return b[j / PANEL * inner + k].pairs + j % PANEL;
}

// One panel of a b, from row i on. finish(i, j, sums) takes 16 columns of a row.
template <int ROWS, class Finish>
static inline void panel(const Pair* a, int64_t a_row, int64_t a_step, const Line* b, int64_t i, int64_t j, int64_t rows,
                         int64_t inner, Finish finish) {
    for (; i + ROWS <= rows; i += ROWS) {
        __m512 total[ROWS][4] = {};
        for (int64_t k = 0; k < inner; k++)
#pragma GCC unroll 6
            for (int r = 0; r < ROWS; r++) {
                __m512bh left = (__m512bh)_mm512_set1_epi32(a[(i + r) * a_row + k * a_step]);
#pragma GCC unroll 4
                for (int v = 0; v < 4; v++)
                    total[r][v] = _mm512_dpbf16_ps(total[r][v], left, (__m512bh)_mm512_load_si512(b[k].pairs + 16 * v));
            }
#pragma GCC unroll 6
        for (int r = 0; r < ROWS; r++)
#pragma GCC unroll 4
            for (int v = 0; v < 4; v++) finish(i + r, j + 16 * v, total[r][v]);
    }
    if constexpr (ROWS > 1) panel<(ROWS + 1) / 3>(a, a_row, a_step, b, i, j, rows, inner, finish);
}

template <class Finish>
static void multiply(const Pair* a, int64_t a_row, int64_t a_step, const std::vector<Line>& b, int64_t rows,
                     int64_t inner, int64_t columns, Finish finish) {
    for (int64_t i = 0; i < rows; i += BLOCK)
        for (int64_t j = 0; j < columns; j += PANEL)
            panel<6>(a, a_row, a_step, &b[j / PANEL * inner], i, j, std::min(rows, i + BLOCK), inner, finish);
}

extern "C" void linear_bfloat16(int64_t rows, int64_t in, int64_t out, Half* x, float* weight, float* bias, Half* y) {
    std::vector<Line> b(out / PANEL * in / 2);
    for (int64_t j = 0; j < out; j++)
        for (int64_t k = 0; k < in / 2; k += 8) {
            uint32_t pairs[8];
            _mm256_storeu_si256((__m256i*)pairs, narrow(_mm512_loadu_ps(weight + j * in + 2 * k)));
            for (int n = 0; n < 8; n++) *place(b, in / 2, k + n, j) = pairs[n];
        }
    multiply((Pair*)x, in / 2, 1, b, rows, in / 2, out, [=](int64_t i, int64_t j, __m512 sums) {
        _mm256_storeu_si256((__m256i*)(y + i * out + j), narrow(sums + _mm512_loadu_ps(bias + j)));
    });
}

extern "C" void linear_bfloat16_backward(int64_t rows, int64_t in, int64_t out, Half* x, float* weight, Half* d_y,
                                         Half* d_x, float* d_weight, float* d_bias) {
    std::vector<Line> weights(in / PANEL * out / 2), inputs(in / PANEL * BLOCK / 2);
    const int64_t stride = out + 16;  // not a power of two, whose rows would evict each other from the cache
    std::vector<uint32_t> pulls(BLOCK / 2 * stride);
    for (int64_t k = 0; k < out / 2; k++)
        for (int64_t j = 0; j < in; j += 16) {
            auto row = [=](int64_t n) { return widen(narrow(_mm512_loadu_ps(weight + n * in + j))); };
            _mm512_store_si512(place(weights, out / 2, k, j), pair(row(2 * k), row(2 * k + 1)));
        }
    std::fill_n(d_weight, in * out, 0.f), std::fill_n(d_bias, out, 0.f);
    for (int64_t start = 0; start < rows; start += BLOCK) {
        int64_t count = std::min(BLOCK, rows - start), inner = (count + 1) / 2;
        multiply((Pair*)(d_y + start * out), out / 2, 1, weights, count, out / 2, in, [=](int64_t i, int64_t j, __m512 sums) {
            _mm256_storeu_si256((__m256i*)(d_x + (start + i) * in + j), narrow(sums));
        });
        auto row = [=](Half* values, int64_t width, int64_t n, int64_t j) {  // zeros fill up an odd count
            return n < count ? widen(values + (start + n) * width + j) : _mm512_setzero_si512();
        };
        for (int64_t k = 0; k < inner; k++) {
            for (int64_t j = 0; j < in; j += 16)
                _mm512_store_si512(place(inputs, inner, k, j), pair(row(x, in, 2 * k, j), row(x, in, 2 * k + 1, j)));
            for (int64_t j = 0; j < out; j += 16) {
                __m512i both = pair(row(d_y, out, 2 * k, j), row(d_y, out, 2 * k + 1, j));
                __m512bh ones = (__m512bh)_mm512_set1_epi16(0x3f80);
                _mm512_storeu_si512(&pulls[k * stride + j], both);
                _mm512_storeu_ps(d_bias + j, _mm512_dpbf16_ps(_mm512_loadu_ps(d_bias + j), (__m512bh)both, ones));
            }
        }
        multiply(pulls.data(), 1, stride, inputs, out, inner, in, [=](int64_t i, int64_t j, __m512 sums) {
            _mm512_storeu_ps(d_weight + i * in + j, sums + _mm512_loadu_ps(d_weight + i * in + j));
        });
    }
}
#endif
