// sums[group] = the sum of the group's share of a, modulo 2^32. The host adds up the groups.
// With WRAP, the n reads go round and round the first mask + 1 elements, a power of two.
#include "common.cl"
typedef VECTOR(uint) vec;

#ifdef WRAP
#define AT(i, width) ((i) & mask / (width))
#else
#define AT(i, width) (i)
#endif

__kernel void reduction(__global const uint *restrict a, __global uint *restrict sums, ulong n, uint mask)
{
    __local uint scratch[1024];
    const uint item = get_local_id(0);

    vec total = (vec)(0u);
    if (((ulong)get_group_id(0) + 1) * get_local_size(0) * GRAIN <= n / VEC) {
        #pragma unroll 8
        for (uint k = 0; k < GRAIN; k++) total = total + ((__global const vec *)a)[AT(INDEX(k), VEC)];
    } else {
        for (uint k = 0; INDEX(k) < n / VEC; k++) total = total + ((__global const vec *)a)[AT(INDEX(k), VEC)];
    }

    uint lanes[VEC], sum = HAS_TAIL(n) ? a[AT(TAIL(n), 1)] : 0;
    STORE(total, lanes);
    for (uint j = 0; j < VEC; j++) sum += lanes[j];

    // Two steps, from the whole group to 32 sums to one, need only two barriers.
    scratch[item] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < 32) {
        for (uint i = item + 32; i < get_local_size(0); i += 32) sum += scratch[i];
        scratch[item] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item == 0) {
        for (uint i = 1; i < 32; i++) sum += scratch[i];
        sums[get_group_id(0)] = sum;
    }
}
