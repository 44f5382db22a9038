// Attention with eight heads, one in each lane of a vector, so that no sum crosses lanes. fused.py calls it.
// WIDTH, the width of a head, is given to the compiler. Names that start with d_ are gradients.
#include <stdint.h>
#include <string.h>

typedef float Heads __attribute__((vector_size(32), aligned(4)));
typedef int32_t Bits __attribute__((vector_size(32)));
typedef Heads Token[WIDTH];
typedef struct { float *data; int64_t image, token; } Tokens;  // a (batch, tokens, 8 × WIDTH) tensor, with strides
typedef struct { int64_t batch, targets, sources; uint8_t *kept; Heads *factors, *weights, *d_weights; } Call;
#define EACH(i, count) for (int64_t i = 0; i < (count); i++)

static void read_tokens(Token *to, Tokens from, int64_t image, int64_t count, float scale) {
    EACH(t, count) EACH(d, WIDTH) {
        float *x = from.data + image * from.image + t * from.token + d;
        to[t][d] = scale * (Heads){x[0], x[WIDTH], x[2 * WIDTH], x[3 * WIDTH], x[4 * WIDTH], x[5 * WIDTH], x[6 * WIDTH], x[7 * WIDTH]};
    }
}

static void write_tokens(Tokens to, Token *from, int64_t image, int64_t count, float scale) {
    EACH(t, count) EACH(h, 8) EACH(d, WIDTH) to.data[image * to.image + t * to.token + h * WIDTH + d] = scale * from[t][d][h];
}

static inline Heads larger(Heads a, Heads b) {
    Bits less = a < b;
    return (Heads)((less & (Bits)b) | (~less & (Bits)a));
}

static inline Heads dot(Token a, Token b) {
    Heads total = {};
    EACH(d, WIDTH) total += a[d] * b[d];
    return total;
}

// exp(x) for x <= 0: a power of two, times a Taylor series of the remainder.
static inline Heads exponential(Heads x) {
    x = larger(x, (Heads){} - 80.f);
    Heads shifted = x * 1.44269504f + 12582912.f;  // adding 1.5 × 2^23 rounds to a whole number
    Heads r = x - (shifted - 12582912.f) * 0.69314718f;
    Heads series = 1 + r * (1 + r * (1 / 2.f + r * (1 / 6.f + r * (1 / 24.f + r * (1 / 120.f + r * (1 / 720.f))))));
    return series * (Heads)((((Bits)shifted & 511) + 127) << 23);
}

// One target's weights, and for each source a byte that says which heads dropout keeps.
static inline void row(Heads *weights, uint8_t *kept, Call c, Token query, Token *keys, int64_t image, int64_t t) {
    Heads most = (Heads){} - __builtin_inff(), total = {};
    EACH(s, c.sources) most = larger(most, weights[s] = dot(query, keys[s]));
    EACH(s, c.sources) total += weights[s] = exponential(weights[s] - most);
    total = 1 / total;
    EACH(s, c.sources) weights[s] *= total;
    int64_t words = (c.sources + 7) / 8;
    EACH(word, words) {
        uint64_t bytes = c.kept ? 0 : -1, one;
        if (c.kept) EACH(h, 8) memcpy(&one, c.kept + 8 * (((image * 8 + h) * c.targets + t) * words + word), 8), bytes |= one << h;
        memcpy(kept + 8 * word, &bytes, 8);
    }
}

// The tensors are queries, keys, values and mixtures.
void forward(Call c, Tokens *tensors) {
    Token q[c.targets], k[c.sources], v[c.sources], mixed[c.targets];
    Heads spare[c.sources];
    uint8_t kept[c.sources + 8];
    EACH(b, c.batch) {
        read_tokens(q, tensors[0], b, c.targets, 1 / __builtin_sqrtf(WIDTH));
        read_tokens(k, tensors[1], b, c.sources, 1), read_tokens(v, tensors[2], b, c.sources, 1);
        EACH(t, c.targets) {
            Heads *weights = c.weights ? c.weights + (b * c.targets + t) * c.sources : spare;
            Token total = {};
            row(weights, kept, c, q[t], k, b, t);
            EACH(s, c.sources) EACH(d, WIDTH) total[d] += weights[s] * c.factors[kept[s]] * v[s][d];
            memcpy(mixed[t], total, sizeof total);
        }
        write_tokens(tensors[3], mixed, b, c.targets, 1);
    }
}

// The tensors are queries, keys, values, and the gradients of mixtures, queries, keys and values.
void backward(Call c, Tokens *tensors) {
    Token q[c.targets], k[c.sources], v[c.sources], d_mixed[c.targets], d_q[c.targets], d_k[c.sources], d_v[c.sources];
    Heads weights[c.sources], d_weights[c.sources];
    uint8_t kept[c.sources + 8];
    EACH(b, c.batch) {
        read_tokens(q, tensors[0], b, c.targets, 1 / __builtin_sqrtf(WIDTH)), read_tokens(d_mixed, tensors[3], b, c.targets, 1);
        read_tokens(k, tensors[1], b, c.sources, 1), read_tokens(v, tensors[2], b, c.sources, 1);
        memset(d_k, 0, sizeof d_k), memset(d_v, 0, sizeof d_v);
        EACH(t, c.targets) {
            Heads mean = {};
            Token total = {};
            row(weights, kept, c, q[t], k, b, t);
            EACH(s, c.sources) {
                Heads factor = c.factors[kept[s]], used = weights[s] * factor;
                d_weights[s] = factor * dot(d_mixed[t], v[s]);
                if (c.d_weights) d_weights[s] += c.d_weights[(b * c.targets + t) * c.sources + s];
                mean += weights[s] * d_weights[s];
                EACH(d, WIDTH) d_v[s][d] += used * d_mixed[t][d];
            }
            EACH(s, c.sources) {
                Heads d_score = weights[s] * (d_weights[s] - mean);
                EACH(d, WIDTH) total[d] += d_score * k[s][d], d_k[s][d] += d_score * q[t][d];
            }
            memcpy(d_q[t], total, sizeof total);
        }
        write_tokens(tensors[4], d_q, b, c.targets, 1 / __builtin_sqrtf(WIDTH));
        write_tokens(tensors[5], d_k, b, c.sources, 1), write_tokens(tensors[6], d_v, b, c.sources, 1);
    }
}
