#if WARP == 32
#include "sort_warps.cu"
#else
// One pass of a radix sort of n keys, by the four bits from `shift` on. A block takes `span` keys, a whole
// number of tiles. The blocks count their digits, scan.cu sums the counts, and the blocks move their keys.
#include "scan.cu"
#define KEYS (4 * GRAIN)  // of a tile, for each thread
#define DIGIT(key) ((key) >> shift & 15)
#define COUNTER(digit) counters[PADDED((digit) * WG + id)]  // each thread has its own, so none needs an atomic

// `counts` has all blocks' counts of the first digit, then those of the second, and so on.
extern "C" __global__ void count_digits(const uint *__restrict__ in, uint *__restrict__ counts,
    uint n, uint span, uint shift)
{
    __shared__ uint counters[PADDED(16 * WG)];
    const uint id = threadIdx.x, first = blockIdx.x * span, length = min(span, n - first);
    #pragma unroll
    for (uint digit = 0; digit < 16; digit++) COUNTER(digit) = 0;
    #pragma unroll 4
    for (uint i = id; i < length / 4; i += WG) {
        const uint4 four = ((const uint4 *)(in + first))[i];
        COUNTER(DIGIT(four.x))++, COUNTER(DIGIT(four.y))++, COUNTER(DIGIT(four.z))++, COUNTER(DIGIT(four.w))++;
    }
    if (id < length % 4) COUNTER(DIGIT(in[first + length - 1 - id]))++;
    __syncthreads();

    uint sum = 0;
    #pragma unroll
    for (uint j = 0; j < 16; j++) sum += counters[id * 17 + j];
    counters[id * 17] = sum;
    __syncthreads();
    if (id < 16) {
        sum = 0;
        for (uint j = 0; j < WG / 16; j++) sum += counters[(id * (WG / 16) + j) * 17];
        counts[id * gridDim.x + blockIdx.x] = sum;
    }
}

// `ends` is the inclusive prefix sum of the counts. Each tile is sorted in shared memory, so that it leaves in runs.
extern "C" __global__ void move_keys(const uint *__restrict__ in, const uint *__restrict__ ends,
    uint *__restrict__ out, uint n, uint span, uint shift)
{
    __shared__ uint counters[PADDED(16 * WG)], scratch[SCRATCH], sorted[TILE], offsets[16];
    const uint id = threadIdx.x, first = blockIdx.x * span, end = min(n, first + span);
    // The first 16 threads each follow where a digit's next key goes.
    const uint slot = id * gridDim.x + blockIdx.x;
    uint next = id < 16 && slot > 0 ? ends[slot - 1] : 0;

    for (uint base = first; base < end; base += TILE) {
        // Keys beyond the end have the last digit, so they stay last.
        uint keys[KEYS], ranks[KEYS];
        #pragma unroll
        for (uint k = 0; k < KEYS; k += 4) {
            const uint4 four = load_four(in, base + id * KEYS + k, end, ~0u);
            keys[k] = four.x, keys[k + 1] = four.y, keys[k + 2] = four.z, keys[k + 3] = four.w;
        }
        #pragma unroll
        for (uint digit = 0; digit < 16; digit++) COUNTER(digit) = 0;
        #pragma unroll
        for (uint k = 0; k < KEYS; k++) ranks[k] = COUNTER(DIGIT(keys[k]))++;
        __syncthreads();

        uint before[16], sum = 0, total;
        #pragma unroll
        for (uint j = 0; j < 16; j++) before[j] = sum, sum += counters[id * 17 + j];
        sum = sum_before(sum, &total, scratch);
        #pragma unroll
        for (uint j = 0; j < 16; j++) counters[id * 17 + j] = sum + before[j];
        __syncthreads();

        #pragma unroll
        for (uint k = 0; k < KEYS; k++) sorted[COUNTER(DIGIT(keys[k])) + ranks[k]] = keys[k];
        if (id < 16) {
            const uint start = counters[PADDED(id * WG)];
            offsets[id] = next - start;
            next += (id < 15 ? counters[PADDED((id + 1) * WG)] : total) - start;
        }
        __syncthreads();

        #pragma unroll
        for (uint k = 0; k < KEYS; k++) {
            const uint i = k * WG + id, key = sorted[i];
            if (base + i < end) out[offsets[DIGIT(key)] + i] = key;
        }
    }
}
#endif
