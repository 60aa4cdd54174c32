// c = a b for matrices of n x n, stored by rows. A block takes one tile of c, and each of its threads keeps
// ROWS x COLUMNS sums in registers. Slices of a and b, DEPTH deep, pass through two buffers in shared memory.
typedef unsigned int uint;
#ifdef DOUBLE
typedef double real;
#else
typedef float real;
#endif
struct alignas(16) quad { real x, y, z, w; };

#define HEIGHT (WG / ACROSS * ROWS)  // of the tile, whose threads stand in rows of ACROSS
#define WIDTH (ACROSS * COLUMNS)
#define PITCH (HEIGHT + 4)           // a's slice is stored transposed, and padded against bank conflicts
#define A_QUADS (HEIGHT * DEPTH / 4 / WG)
#define B_QUADS (WIDTH * DEPTH / 4 / WG)

// Four neighbours in a row. WHOLE says that tiles and slices divide the matrix.
__device__ quad load(const real *m, uint row, uint column, uint n)
{
    const real *p = m + (size_t)row * n + column;
#if WHOLE
    return *(const quad *)p;
#else
    const uint left = row < n && column < n ? n - column : 0;
    const quad q = {left > 0 ? p[0] : 0, left > 1 ? p[1] : 0, left > 2 ? p[2] : 0, left > 3 ? p[3] : 0};
    return q;
#endif
}

__device__ void store(real *m, uint row, uint column, uint n, const real *four)
{
    real *p = m + (size_t)row * n + column;
#if WHOLE
    const quad q = {four[0], four[1], four[2], four[3]};
    *(quad *)p = q;
#else
    #pragma unroll
    for (uint j = 0; j < 4; j++)
        if (row < n && column + j < n) p[j] = four[j];
#endif
}

// From global memory, the thread's share of the slices that begin at k.
__device__ void fetch(quad *from_a, quad *from_b, const real *a, const real *b, uint k, uint n)
{
    const uint id = threadIdx.x, top = blockIdx.y * HEIGHT, left = blockIdx.x * WIDTH;
    #pragma unroll
    for (uint i = 0; i < A_QUADS; i++)
        from_a[i] = load(a, top + (i * WG + id) / (DEPTH / 4), k + (i * WG + id) % (DEPTH / 4) * 4, n);
    #pragma unroll
    for (uint i = 0; i < B_QUADS; i++)
        from_b[i] = load(b, k + (i * WG + id) / (WIDTH / 4), left + (i * WG + id) % (WIDTH / 4) * 4, n);
}

__device__ void stash(quad *a_slice, quad *b_slice, const quad *from_a, const quad *from_b)
{
    const uint id = threadIdx.x;
    #pragma unroll
    for (uint i = 0; i < A_QUADS; i++) {
        const uint row = (i * WG + id) / (DEPTH / 4), depth = (i * WG + id) % (DEPTH / 4) * 4;
        real *p = (real *)a_slice + depth * PITCH + row;
        p[0] = from_a[i].x, p[PITCH] = from_a[i].y, p[2 * PITCH] = from_a[i].z, p[3 * PITCH] = from_a[i].w;
    }
    #pragma unroll
    for (uint i = 0; i < B_QUADS; i++) b_slice[i * WG + id] = from_b[i];
}

__device__ void unpack(real *four, quad q) { four[0] = q.x, four[1] = q.y, four[2] = q.z, four[3] = q.w; }

// From shared memory, the thread's factors for one step in depth.
__device__ void read_factors(real *down, real *across, const quad *a_step, const quad *b_step)
{
    #pragma unroll
    for (uint i = 0; i < ROWS / 4; i++) unpack(down + 4 * i, a_step[i * (WG / ACROSS)]);
    #pragma unroll
    for (uint j = 0; j < COLUMNS / 4; j++) unpack(across + 4 * j, b_step[j * ACROSS]);
}

__device__ void accumulate(real *sums, const real *down, const real *across)
{
    #pragma unroll
    for (uint i = 0; i < ROWS; i++) {
        #pragma unroll
        for (uint turn = 0; turn < COLUMNS; turn++) {
            const uint j = i % 2 ? COLUMNS - 1 - turn : turn;  // to and fro, so that each product reuses a factor
            sums[i * COLUMNS + j] += down[i] * across[j];
        }
    }
}

extern "C" __global__ __launch_bounds__(WG)
void gemm(const real *__restrict__ a, const real *__restrict__ b, real *__restrict__ c, uint n)
{
    __shared__ quad a_slices[2][DEPTH * PITCH / 4], b_slices[2][DEPTH * WIDTH / 4];
    // Neighbouring threads form squares of 2 x 2, which share their reads.
    const uint id = threadIdx.x, x = id / 2 % ACROSS, y = id % 2 + id / (2 * ACROSS) * 2;
    quad from_a[A_QUADS], from_b[B_QUADS];
    real down[2][ROWS], across[2][COLUMNS], sums[ROWS * COLUMNS];
    #pragma unroll
    for (uint i = 0; i < ROWS * COLUMNS; i++) sums[i] = 0;

    fetch(from_a, from_b, a, b, 0, n);
    stash(a_slices[0], b_slices[0], from_a, from_b);
    __syncthreads();
    read_factors(down[0], across[0], a_slices[0] + y, b_slices[0] + x);

    // Every load is issued one step before its use. After the last slices, the first are fetched in vain.
    for (uint k = DEPTH, now = 0; k < n + DEPTH; k += DEPTH, now ^= 1) {
        fetch(from_a, from_b, a, b, k < n ? k : 0, n);
        #pragma unroll
        for (uint d = 1; d < DEPTH; d++) {
            read_factors(down[d % 2], across[d % 2],
                a_slices[now] + d * PITCH / 4 + y, b_slices[now] + d * WIDTH / 4 + x);
            accumulate(sums, down[1 - d % 2], across[1 - d % 2]);
        }
        stash(a_slices[now ^ 1], b_slices[now ^ 1], from_a, from_b);
        __syncthreads();
        read_factors(down[0], across[0], a_slices[now ^ 1] + y, b_slices[now ^ 1] + x);
        accumulate(sums, down[1], across[1]);
    }

    #pragma unroll
    for (uint i = 0; i < ROWS; i++) {
        const uint row = blockIdx.y * HEIGHT + (i / 4 * (WG / ACROSS) + y) * 4 + i % 4;
        #pragma unroll
        for (uint j = 0; j < COLUMNS; j += 4)
            store(c, row, blockIdx.x * WIDTH + j * ACROSS + x * 4, n, sums + i * COLUMNS + j);
    }
}
