// SWAPS times, each element is written to shared memory and swapped with the one 16 places away,
// and gains its own input. n is a multiple of 32.
#include "common.cu"
typedef VECTOR(uint) vec;

extern "C" __global__ void local_memory(const uint *__restrict__ in, uint *__restrict__ out, u64 n)
{
    // Two tiles in turn need only one barrier for each swap.
    __shared__ vec even[GRAIN * WG], odd[GRAIN * WG];
    const uint item = threadIdx.x, partner = item ^ (16 / VEC);

    vec own[GRAIN], x[GRAIN];
    #pragma unroll
    for (uint k = 0; k < GRAIN; k++)
        x[k] = own[k] = INDEX(k) < n / VEC ? ((const vec *)in)[INDEX(k)] : vec(0u);

    for (uint swap = 0; swap < SWAPS; swap += 2) {
        #pragma unroll
        for (uint k = 0; k < GRAIN; k++) even[k * WG + item] = x[k];
        __syncthreads();
        #pragma unroll
        for (uint k = 0; k < GRAIN; k++) odd[k * WG + item] = even[k * WG + partner] + own[k];
        __syncthreads();
        #pragma unroll
        for (uint k = 0; k < GRAIN; k++) x[k] = odd[k * WG + partner] + own[k];
    }

    #pragma unroll
    for (uint k = 0; k < GRAIN; k++)
        if (INDEX(k) < n / VEC) ((vec *)out)[INDEX(k)] = x[k];
}
