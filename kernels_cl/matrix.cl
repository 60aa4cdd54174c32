// NVIDIA's matrix units, through inline PTX. Each warp adds the product of two small matrices to a tile of 32 x 32,
// STEPS times. Both have 32 rows of eight words, so b is transposed. The type in those words is given by a macro.
#if defined(HALF)
#define SHAPE_AND_TYPES "m16n8k16.row.col.f32.f16.f16.f32"
#elif defined(BFLOAT)
#define SHAPE_AND_TYPES "m16n8k16.row.col.f32.bf16.bf16.f32"
#elif defined(TENSOR_FLOAT)
#define SHAPE_AND_TYPES "m16n8k8.row.col.f32.tf32.tf32.f32"
#elif defined(QUARTER)
#define SHAPE_AND_TYPES "m16n8k32.row.col.f32.e4m3.e4m3.f32"
#else
#define SHAPE_AND_TYPES "m16n8k32.row.col.s32.s8.s8.s32"
#endif

#ifdef INTEGER
typedef int sum;
#define SUM "+r"
#else
typedef float sum;
#define SUM "+f"
#endif

// A tile of 16 x 8, with each matrix spread over the warp as the PTX manual has it.
void multiply_add(sum *c, const uint *a, const uint *b)
{
    __asm__ volatile("mma.sync.aligned." SHAPE_AND_TYPES " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : SUM(c[0]), SUM(c[1]), SUM(c[2]), SUM(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

__kernel void matrix(__global const uint *restrict as, __global const uint *restrict bs, __global sum *restrict cs,
    uint zero, uint tiles)
{
    const size_t tile = get_global_id(0) / 32;
    const uint row = get_local_id(0) % 32 / 4, word = get_local_id(0) % 4;
    if (tile >= tiles) return;
    uint a[2][4], b[4][2];
    sum c[8][4] = {{0}};
    #pragma unroll
    for (uint k = 0; k < 8; k++) {
        a[k / 4][k % 4] = as[tile * 256 + (k / 4 * 16 + k % 2 * 8 + row) * 8 + k % 4 / 2 * 4 + word];
        b[k / 2][k % 2] = bs[tile * 256 + (k / 2 * 8 + row) * 8 + k % 2 * 4 + word];
    }

    #pragma unroll 4
    for (uint step = 0; step < STEPS; step++) {
        #pragma unroll
        for (uint k = 0; k < 8; k++) multiply_add(c[k], a[k / 4], b[k % 4]);
#ifdef QUARTER
        // Hopper makes this product apart from the sum, so its assembler would make one that never changes only once.
        #pragma unroll
        for (uint k = 0; k < 4; k++) b[k][0] += zero;
#endif
    }

    #pragma unroll
    for (uint k = 0; k < 32; k++)
        cs[tile * 1024 + (k / 16 * 16 + k % 4 / 2 * 8 + row) * 32 + k / 4 % 4 * 8 + word * 2 + k % 2] = c[k / 4][k % 4];
}
