// sums[group] = the sum of the group's share of a, modulo 2^32. The host adds up the groups.
// With WRAP, the n reads go round and round the first mask + 1 elements, a power of two.
#include "common.cu"
typedef VECTOR(uint) vec;

#ifdef WRAP
#define AT(i, width) ((i) & mask / (width))
#else
#define AT(i, width) (i)
#endif

extern "C" __global__ void reduction(const uint *__restrict__ a, uint *__restrict__ sums, u64 n, uint mask)
{
    __shared__ uint scratch[1024];
    const uint item = threadIdx.x;

    vec total = vec(0u);
    if (((u64)blockIdx.x + 1) * blockDim.x * GRAIN <= n / VEC) {
        #pragma unroll 8
        for (uint k = 0; k < GRAIN; k++) total = total + ((const vec *)a)[AT(INDEX(k), VEC)];
    } else {
        for (uint k = 0; INDEX(k) < n / VEC; k++) total = total + ((const vec *)a)[AT(INDEX(k), VEC)];
    }

    uint lanes[VEC], sum = HAS_TAIL(n) ? a[AT(TAIL(n), 1)] : 0;
    STORE(total, lanes);
    for (uint j = 0; j < VEC; j++) sum += lanes[j];

    // Two steps, from the whole group to 32 sums to one, need only two barriers.
    scratch[item] = sum;
    __syncthreads();
    if (item < 32) {
        for (uint i = item + 32; i < blockDim.x; i += 32) sum += scratch[i];
        scratch[item] = sum;
    }
    __syncthreads();
    if (item == 0) {
        for (uint i = 1; i < 32; i++) sum += scratch[i];
        sums[blockIdx.x] = sum;
    }
}
