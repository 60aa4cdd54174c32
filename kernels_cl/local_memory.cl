// SWAPS times, each element is written to local memory and swapped with the one 16 places away,
// and gains its own input. n is a multiple of 32.
#include "common.cl"
typedef VECTOR(uint) vec;

__kernel void local_memory(__global const uint *restrict in, __global uint *restrict out, ulong n)
{
    // Two tiles in turn need only one barrier for each swap.
    __local vec even[GRAIN * WG], odd[GRAIN * WG];
    const uint item = get_local_id(0), partner = item ^ (16 / VEC);

    vec own[GRAIN], x[GRAIN];
    #pragma unroll
    for (uint k = 0; k < GRAIN; k++)
        x[k] = own[k] = INDEX(k) < n / VEC ? ((__global const vec *)in)[INDEX(k)] : (vec)(0u);

    for (uint swap = 0; swap < SWAPS; swap += 2) {
        #pragma unroll
        for (uint k = 0; k < GRAIN; k++) even[k * WG + item] = x[k];
        barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll
        for (uint k = 0; k < GRAIN; k++) odd[k * WG + item] = even[k * WG + partner] + own[k];
        barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll
        for (uint k = 0; k < GRAIN; k++) x[k] = odd[k * WG + partner] + own[k];
    }

    #pragma unroll
    for (uint k = 0; k < GRAIN; k++)
        if (INDEX(k) < n / VEC) ((__global vec *)out)[INDEX(k)] = x[k];
}
