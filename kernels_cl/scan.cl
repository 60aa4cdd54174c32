#if WARP == 32
#include "scan_warps.cl"
#else
// The inclusive prefix sum of n words, in two launches. A work-group takes `span` words, a whole number of tiles.
// No group waits for another, which OpenCL does not allow for, so the input is read twice.
#include "prefix.cl"
#define TILE (4 * WG * GRAIN)

uint sum_of(uint4 four) { return four.x + four.y + four.z + four.w; }

// The sum of the first n words, in every item.
uint group_sum(__global const uint *p, uint n, __local uint *scratch)
{
    uint sum = 0, total;
    #pragma unroll 4
    for (uint i = ITEM; i < n / 4; i += WG) sum += sum_of(((__global const uint4 *)p)[i]);
    if (ITEM < n % 4) sum += p[n - 1 - ITEM];
    sum_before(sum, &total, scratch);
    return total;
}

// It goes backwards, so that the second launch starts on what is still in the cache.
__kernel void sum_spans(__global const uint *restrict in, __global uint *restrict sums, uint n, uint span)
{
    __local uint scratch[SCRATCH];
    const uint group = get_num_groups(0) - 1 - get_group_id(0);
    const uint total = group_sum(in + group * span, min(span, n - group * span), scratch);
    if (ITEM == 0) sums[group] = total;
}

__kernel void scan_spans(__global const uint *restrict in, __global const uint *restrict sums,
    __global uint *restrict out, uint n, uint span)
{
    __local uint scratch[SCRATCH], fours[PADDED(WG * GRAIN)];
    const uint id = ITEM, first = get_group_id(0) * span, end = min(n, first + span);
    uint carry = group_sum(sums, get_group_id(0), scratch);

    for (uint base = first; base < end; base += TILE) {
        uint4 own[GRAIN];
        #pragma unroll
        for (uint k = 0; k < GRAIN; k++) own[k] = load_four(in, base + 4 * (k * WG + id), end, 0);
        #pragma unroll
        for (uint k = 0; k < GRAIN; k++) fours[PADDED(k * WG + id)] = sum_of(own[k]);
        barrier(CLK_LOCAL_MEM_FENCE);

        // Each item turns GRAIN neighbouring sums of four into the sums before them.
        uint before[GRAIN], sum = 0, total;
        #pragma unroll
        for (uint k = 0; k < GRAIN; k++) before[k] = sum, sum += fours[PADDED(id * GRAIN + k)];
        sum = carry + sum_before(sum, &total, scratch);
        carry += total;
        #pragma unroll
        for (uint k = 0; k < GRAIN; k++) fours[PADDED(id * GRAIN + k)] = sum + before[k];
        barrier(CLK_LOCAL_MEM_FENCE);

        #pragma unroll
        for (uint k = 0; k < GRAIN; k++) {
            uint4 four = own[k];
            four.x += fours[PADDED(k * WG + id)], four.y += four.x, four.z += four.y, four.w += four.z;
            store_four(out, base + 4 * (k * WG + id), end, four);
        }
    }
}
#endif
