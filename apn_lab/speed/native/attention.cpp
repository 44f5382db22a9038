// Multi-head attention for short sequences on one CPU core: `apn_core.layers.attend`, fused.
//
// A head's matrices are so small that torch spends its time copying and dispatching them. Here
// each head is read where it lies and finished while it is in the first-level cache.
// A head's width must be a multiple of LANES or, in float32, half of LANES.

#include "matrix.h"

struct Sizes {
    int64_t batch, heads, targets, sources, padded, width;  // padded: sources, rounded up to LANES
};

static Matrix head(float* weights, Sizes s, int64_t image, int64_t h) {
    return {weights + (image * s.heads + h) * s.targets * s.padded, s.padded};
}
static inline Floats larger(Floats a, Floats b) { return a > b ? a : b; }

// x = exp(x) for x <= 0, as 2^n times a Taylor series of the remainder. NaN stays NaN.
template <class Vector, class Unsigned>
static inline void exponential(float* place) {
    Vector x;
    std::memcpy(&x, place, sizeof x);
    Vector shifted = x * 1.44269504f + 12582912.f;  // adding 1.5 * 2^23 rounds to a whole number
    Vector n = shifted - 12582912.f, r = x - n * 0.693359375f + n * 2.12194440e-4f;
    Vector series = 1 + r * (1 + r * (1 / 2.f + r * (1 / 6.f + r * (1 / 24.f + r * (1 / 120.f + r * (1 / 720.f))))));
    Vector power = (Vector)(((Unsigned)shifted + 127) << 23);
    x = (Vector)((Unsigned)(series * power) & ~(Unsigned)(x < -80.f));
    std::memcpy(place, &x, sizeof x);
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
        most = fold(most, larger);
        for (int64_t j = 0; j < s.padded; j += LANES) w.lanes(i, j) -= most;
    }
    int64_t done = 0;
#ifdef __AVX512F__
    for (; done + 2 * LANES <= s.targets * s.padded; done += 2 * LANES) exponential<Wide, WideBits>(w.data + done);
#endif
    for (; done < s.targets * s.padded; done += LANES) exponential<Narrow, Bits>(w.data + done);
    for (int64_t i = 0; i < s.targets; i++) {
        Floats total = {};
        for (int64_t j = 0; j < s.padded; j += LANES) total += w.lanes(i, j);
        Floats share = 1 / sum(total);
        for (int64_t j = 0; j < s.padded; j += LANES) w.lanes(i, j) *= share;
    }
}

// `w` times one head's dropout mask, written to `place`. With no masks it is `w` itself.
static Matrix dropped(Matrix w, float* masks, Sizes s, int64_t image, int64_t h, float* place) {
    if (!masks) return w;
    Matrix result{place, s.padded}, mask = head(masks, s, image, h);
    for (int64_t j = 0; j < s.targets * s.padded; j += LANES) result.lanes(0, j) = w.lanes(0, j) * mask.lanes(0, j);
    return result;
}

extern "C" void attention(Sizes s, Tokens* tensors, float* weights, float* masks) {
    Heads q(tensors[0], s.targets, s.width), k(tensors[1], s.sources, s.width), v(tensors[2], s.sources, s.width);
    Heads mixed(tensors[3], s.targets, s.width);
    std::vector<float> spare(s.width * s.padded), kept(s.targets * s.padded);
    float scale = 1 / std::sqrt((float)s.width);
    for (int64_t b = 0; b < s.batch; b++)
        for (int64_t h = 0; h < s.heads; h++) {
            Matrix w = head(weights, s, b, h);
            products(w, q.read(b, h), k.read(b, h), scale, s, spare);
            softmax(w, s);
            multiply(mixed.place(b, h), dropped(w, masks, s, b, h, kept.data()), v.read(b, h), s.targets, s.sources, s.width);
            mixed.flush();
        }
}

// d_x is the gradient of x. d_weights is null when no loss looks at the weights.
extern "C" void attention_backward(Sizes s, Tokens* tensors, float* weights, float* masks, float* d_weights) {
    Heads q(tensors[0], s.targets, s.width), k(tensors[1], s.sources, s.width), v(tensors[2], s.sources, s.width);
    Heads d_mixed(tensors[3], s.targets, s.width);
    Heads d_q(tensors[4], s.targets, s.width), d_k(tensors[5], s.sources, s.width), d_v(tensors[6], s.sources, s.width);
    std::vector<float> spare(s.width * s.padded), scores(s.targets * s.padded);
    Matrix d{scores.data(), s.padded};
    float scale = 1 / std::sqrt((float)s.width);
    for (int64_t b = 0; b < s.batch; b++)
        for (int64_t h = 0; h < s.heads; h++) {
            Matrix w = head(weights, s, b, h), incoming = d_mixed.read(b, h);
            Matrix kept = dropped(w, masks, s, b, h, d.data);
            multiply(d_v.place(b, h), kept.transposed(), incoming, s.sources, s.targets, s.width);
            products(d, incoming, v.read(b, h), 1, s, spare);
            dropped(d, masks, s, b, h, d.data);
            if (d_weights)
                for (int64_t j = 0; j < s.targets * s.padded; j += LANES) d.lanes(0, j) += head(d_weights, s, b, h).lanes(0, j);
            for (int64_t i = 0; i < s.targets; i++) {
                Floats total = {};
                for (int64_t j = 0; j < s.padded; j += LANES) total += w.lanes(i, j) * d.lanes(i, j);
                Floats mean = sum(total);
                for (int64_t j = 0; j < s.padded; j += LANES) d.lanes(i, j) = (d.lanes(i, j) - mean) * w.lanes(i, j) * scale;
            }
            multiply(d_q.place(b, h), d, k.read(b, h), s.targets, s.sources, s.width);
            multiply(d_k.place(b, h), d.transposed(), q.read(b, h), s.sources, s.targets, s.width);
            d_q.flush(), d_k.flush(), d_v.flush();
        }
}
