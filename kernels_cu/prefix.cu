// Prefix sums within a block, whose size WG is a multiple of 16, and arrays that end anywhere.
typedef unsigned int uint;
#define PADDED(i) ((i) + (i) / 16)  // threads that each walk along their own elements then use different banks
#define SCRATCH (PADDED(WG) + WG / 16)

// The sum of `value` over the threads before this one, and in `total` over all. Call a barrier before using it again.
__device__ uint sum_before(uint value, uint *total, uint *scratch)
{
    const uint id = threadIdx.x;
    uint *row_sums = scratch + PADDED(WG);
    scratch[PADDED(id)] = value;
    __syncthreads();
    if (id < WG / 16) {
        uint sum = 0;
        #pragma unroll
        for (uint j = 0; j < 16; j++) {
            const uint next = scratch[id * 17 + j];
            scratch[id * 17 + j] = sum;
            sum += next;
        }
        row_sums[id] = sum;
    }
    __syncthreads();
    uint before = scratch[PADDED(id)], sum = 0;
    #pragma unroll
    for (uint row = 0; row < WG / 16; row++) {
        before += row < id / 16 ? row_sums[row] : 0;
        sum += row_sums[row];
    }
    *total = sum;
    return before;
}

// Elements i to i + 3, with `beyond` for those from n on. i is a multiple of 4.
__device__ uint4 load_four(const uint *p, uint i, uint n, uint beyond)
{
    if (i + 3 < n) return *(const uint4 *)(p + i);
    const uint4 four = {i < n ? p[i] : beyond, i + 1 < n ? p[i + 1] : beyond, i + 2 < n ? p[i + 2] : beyond, beyond};
    return four;
}

__device__ void store_four(uint *p, uint i, uint n, uint4 four)
{
    if (i + 3 < n) *(uint4 *)(p + i) = four;
    else {
        if (i < n) p[i] = four.x;
        if (i + 1 < n) p[i + 1] = four.y;
        if (i + 2 < n) p[i + 2] = four.z;
    }
}
