// Transposes a matrix of n x n. A work-group turns one tile in local memory, so that it reads and writes along rows.
#define EACH (TILE * TILE / WG)
#define STRIDE (WG / TILE)  // between an item's rows

__kernel void transpose(__global const float *restrict in, __global float *restrict out, uint n)
{
    __local float tile[TILE][TILE + 1];  // padded, so that a column lies in different banks
    const uint x = (uint)get_local_id(0) % TILE, y = (uint)get_local_id(0) / TILE;
    const uint top = get_group_id(0) * TILE, left = get_group_id(1) * TILE;

    float own[EACH];
    #pragma unroll
    for (uint k = 0; k < EACH; k++) {
        const uint row = top + y + k * STRIDE;
        own[k] = row < n && left + x < n ? in[(size_t)row * n + left + x] : 0;
    }
    #pragma unroll
    for (uint k = 0; k < EACH; k++) tile[y + k * STRIDE][x] = own[k];
    barrier(CLK_LOCAL_MEM_FENCE);
    #pragma unroll
    for (uint k = 0; k < EACH; k++) {
        const uint row = left + y + k * STRIDE;
        if (row < n && top + x < n) out[(size_t)row * n + top + x] = tile[x][y + k * STRIDE];
    }
}
