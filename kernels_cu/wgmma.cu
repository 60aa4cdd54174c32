// Hopper's matrix units at their full rate, which NVIDIA's OpenCL cannot reach. Each group of four warps adds the
// product of two matrices of halves to a tile of 64 x 128, STEPS times. a has 64 rows of eight words, and b has 128.
typedef unsigned int uint;
typedef unsigned long long u64;

#define FOUR(c, i) "+f"(c[i]), "+f"(c[i + 1]), "+f"(c[i + 2]), "+f"(c[i + 3])
#define SIXTEEN(c, i) FOUR(c, i), FOUR(c, i + 4), FOUR(c, i + 8), FOUR(c, i + 12)
#define ALL(c) SIXTEEN(c, 0), SIXTEEN(c, 16), SIXTEEN(c, 32), SIXTEEN(c, 48)

// a and c are spread over the warps as the PTX manual has it, and b describes a matrix in shared memory.
__device__ void multiply_add(float *c, const uint *a, u64 b)
{
    asm volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 "
        "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,"
        "%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,"
        "%44,%45,%46,%47,%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63}, "
        "{%64,%65,%66,%67}, %68, 1, 1, 1, 0;"
        : ALL(c)
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
}

// The compiler does not know that the sums change until the wait. This keeps it from moving their uses across.
__device__ void pin(float *c) { asm volatile("" : ALL(c) :: "memory"); }

extern "C" __global__ __launch_bounds__(128)
void wgmma(const uint *__restrict__ as, const uint *__restrict__ bs, float *__restrict__ cs)
{
    // In blocks of 8 rows and 4 words. The next block in depth is 128 bytes on, and the next in rows 256.
    __shared__ alignas(128) uint b[16][2][8][4];
    const size_t tile = blockIdx.x;
    const uint id = threadIdx.x, row = id / 32 * 16 + id % 32 / 4, word = id % 4;
    for (uint k = 0; k < 8; k++) b[id / 8][k / 4][id % 8][k % 4] = bs[tile * 1024 + id * 8 + k];
    const u64 described = __cvta_generic_to_shared(b) % (1 << 18) / 16 | u64(128 / 16) << 16 | u64(256 / 16) << 32;
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();

    uint a[4];
    float c[64] = {0};
    #pragma unroll
    for (uint k = 0; k < 4; k++) a[k] = as[tile * 512 + (k % 2 * 8 + row) * 8 + k / 2 * 4 + word];
    pin(c);
    for (uint step = 0; step < STEPS; step += 16) {
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
        #pragma unroll
        for (uint k = 0; k < 16; k++) multiply_add(c, a, described);
        asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
        asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    }
    pin(c);

    #pragma unroll
    for (uint k = 0; k < 64; k++) cs[tile * 8192 + (k % 4 / 2 * 8 + row) * 128 + k / 4 * 8 + word * 2 + k % 2] = c[k];
}
