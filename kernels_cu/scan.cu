#if WARP == 32
#include "scan_warps.cu"
#else
// The inclusive prefix sum of n words, in two launches. A block takes `span` words, a whole number of tiles.
// No block waits for another, as in the OpenCL twin, so the input is read twice.
#include "prefix.cu"
#define TILE (4 * WG * GRAIN)

__device__ uint sum_of(uint4 four) { return four.x + four.y + four.z + four.w; }

// The sum of the first n words, in every thread.
__device__ uint group_sum(const uint *p, uint n, uint *scratch)
{
    uint sum = 0, total;
    #pragma unroll 4
    for (uint i = threadIdx.x; i < n / 4; i += WG) sum += sum_of(((const uint4 *)p)[i]);
    if (threadIdx.x < n % 4) sum += p[n - 1 - threadIdx.x];
    sum_before(sum, &total, scratch);
    return total;
}

// It goes backwards, so that the second launch starts on what is still in the cache.
extern "C" __global__ void sum_spans(const uint *__restrict__ in, uint *__restrict__ sums, uint n, uint span)
{
    __shared__ uint scratch[SCRATCH];
    const uint group = gridDim.x - 1 - blockIdx.x;
    const uint total = group_sum(in + group * span, min(span, n - group * span), scratch);
    if (threadIdx.x == 0) sums[group] = total;
}

extern "C" __global__ void scan_spans(const uint *__restrict__ in, const uint *__restrict__ sums,
    uint *__restrict__ out, uint n, uint span)
{
    __shared__ uint scratch[SCRATCH], fours[PADDED(WG * GRAIN)];
    const uint id = threadIdx.x, first = blockIdx.x * span, end = min(n, first + span);
    uint carry = group_sum(sums, blockIdx.x, scratch);

    for (uint base = first; base < end; base += TILE) {
        uint4 own[GRAIN];
        #pragma unroll
        for (uint k = 0; k < GRAIN; k++) own[k] = load_four(in, base + 4 * (k * WG + id), end, 0);
        #pragma unroll
        for (uint k = 0; k < GRAIN; k++) fours[PADDED(k * WG + id)] = sum_of(own[k]);
        __syncthreads();

        // Each thread turns GRAIN neighbouring sums of four into the sums before them.
        uint before[GRAIN], sum = 0, total;
        #pragma unroll
        for (uint k = 0; k < GRAIN; k++) before[k] = sum, sum += fours[PADDED(id * GRAIN + k)];
        sum = carry + sum_before(sum, &total, scratch);
        carry += total;
        #pragma unroll
        for (uint k = 0; k < GRAIN; k++) fours[PADDED(id * GRAIN + k)] = sum + before[k];
        __syncthreads();

        #pragma unroll
        for (uint k = 0; k < GRAIN; k++) {
            uint4 four = own[k];
            four.x += fours[PADDED(k * WG + id)], four.y += four.x, four.z += four.y, four.w += four.z;
            store_four(out, base + 4 * (k * WG + id), end, four);
        }
    }
}
#endif
