// c = a b for matrices of n x n, stored by rows. A work-group takes one tile of c, and each of its items keeps
// ROWS x COLUMNS sums in registers. Slices of a and b, DEPTH deep, pass through two buffers in local memory.
#ifdef DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double real;
typedef double4 quad;
#else
typedef float real;
typedef float4 quad;
#endif

#define HEIGHT (WG / ACROSS * ROWS)  // of the tile, whose items stand in rows of ACROSS
#define WIDTH (ACROSS * COLUMNS)
#define PITCH (HEIGHT + 4)           // a's slice is stored transposed, and padded against bank conflicts
#define A_QUADS (HEIGHT * DEPTH / 4 / WG)
#define B_QUADS (WIDTH * DEPTH / 4 / WG)

// Four neighbours in a row. WHOLE says that tiles and slices divide the matrix.
quad load(__global const real *m, uint row, uint column, uint n)
{
    __global const real *p = m + (size_t)row * n + column;
#if WHOLE
    return *(__global const quad *)p;
#else
    const uint left = row < n && column < n ? n - column : 0;
    const quad q = {left > 0 ? p[0] : 0, left > 1 ? p[1] : 0, left > 2 ? p[2] : 0, left > 3 ? p[3] : 0};
    return q;
#endif
}

void store(__global real *m, uint row, uint column, uint n, const real *four)
{
    __global real *p = m + (size_t)row * n + column;
#if WHOLE
    const quad q = {four[0], four[1], four[2], four[3]};
    *(__global quad *)p = q;
#else
    #pragma unroll
    for (uint j = 0; j < 4; j++)
        if (row < n && column + j < n) p[j] = four[j];
#endif
}

// From global memory, the item's share of the slices that begin at k.
void fetch(quad *from_a, quad *from_b, __global const real *a, __global const real *b, uint k, uint n)
{
    const uint id = get_local_id(0), top = get_group_id(1) * HEIGHT, left = get_group_id(0) * WIDTH;
    #pragma unroll
    for (uint i = 0; i < A_QUADS; i++)
        from_a[i] = load(a, top + (i * WG + id) / (DEPTH / 4), k + (i * WG + id) % (DEPTH / 4) * 4, n);
    #pragma unroll
    for (uint i = 0; i < B_QUADS; i++)
        from_b[i] = load(b, k + (i * WG + id) / (WIDTH / 4), left + (i * WG + id) % (WIDTH / 4) * 4, n);
}

void stash(__local quad *a_slice, __local quad *b_slice, const quad *from_a, const quad *from_b)
{
    const uint id = get_local_id(0);
    #pragma unroll
    for (uint i = 0; i < A_QUADS; i++) {
        const uint row = (i * WG + id) / (DEPTH / 4), depth = (i * WG + id) % (DEPTH / 4) * 4;
        __local real *p = (__local real *)a_slice + depth * PITCH + row;
        p[0] = from_a[i].x, p[PITCH] = from_a[i].y, p[2 * PITCH] = from_a[i].z, p[3 * PITCH] = from_a[i].w;
    }
    #pragma unroll
    for (uint i = 0; i < B_QUADS; i++) b_slice[i * WG + id] = from_b[i];
}

void unpack(real *four, quad q) { four[0] = q.x, four[1] = q.y, four[2] = q.z, four[3] = q.w; }

// From local memory, the item's factors for one step in depth.
void read_factors(real *down, real *across, __local const quad *a_step, __local const quad *b_step)
{
    #pragma unroll
    for (uint i = 0; i < ROWS / 4; i++) unpack(down + 4 * i, a_step[i * (WG / ACROSS)]);
    #pragma unroll
    for (uint j = 0; j < COLUMNS / 4; j++) unpack(across + 4 * j, b_step[j * ACROSS]);
}

void accumulate(real *sums, const real *down, const real *across)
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

__kernel __attribute__((reqd_work_group_size(WG, 1, 1)))
void gemm(__global const real *restrict a, __global const real *restrict b, __global real *restrict c, uint n)
{
    __local quad a_slices[2][DEPTH * PITCH / 4], b_slices[2][DEPTH * WIDTH / 4];
    // Neighbouring items form squares of 2 x 2, which share their reads.
    const uint id = get_local_id(0), x = id / 2 % ACROSS, y = id % 2 + id / (2 * ACROSS) * 2;
    quad from_a[A_QUADS], from_b[B_QUADS];
    real down[2][ROWS], across[2][COLUMNS], sums[ROWS * COLUMNS];
    #pragma unroll
    for (uint i = 0; i < ROWS * COLUMNS; i++) sums[i] = 0;

    fetch(from_a, from_b, a, b, 0, n);
    stash(a_slices[0], b_slices[0], from_a, from_b);
    barrier(CLK_LOCAL_MEM_FENCE);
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
        barrier(CLK_LOCAL_MEM_FENCE);
        read_factors(down[0], across[0], a_slices[now ^ 1] + y, b_slices[now ^ 1] + x);
        accumulate(sums, down[1], across[1]);
    }

    #pragma unroll
    for (uint i = 0; i < ROWS; i++) {
        const uint row = get_group_id(1) * HEIGHT + (i / 4 * (WG / ACROSS) + y) * 4 + i % 4;
        #pragma unroll
        for (uint j = 0; j < COLUMNS; j += 4)
            store(c, row, get_group_id(0) * WIDTH + j * ACROSS + x * 4, n, sums + i * COLUMNS + j);
    }
}
