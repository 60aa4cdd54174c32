// A work-group computes one TILE x TILE tile of c, and each work-item ROWS elements of one column.
__kernel void matmul(__global const float *a, __global const float *b, __global float *c, int n)
{
    __local float tile_a[TILE][TILE], tile_b[TILE][TILE];
    const int x = get_local_id(0), y = get_local_id(1) * ROWS;
    const int column = get_group_id(0) * TILE + x, row = get_group_id(1) * TILE + y;

    float sum[ROWS] = {0};
    for (int start = 0; start < n; start += TILE) {
        for (int r = 0; r < ROWS; r++) {
            tile_a[y + r][x] = row + r < n && start + x < n ? a[(row + r) * n + start + x] : 0;
            tile_b[y + r][x] = start + y + r < n && column < n ? b[(start + y + r) * n + column] : 0;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll
        for (int k = 0; k < TILE; k++)
            for (int r = 0; r < ROWS; r++) sum[r] += tile_a[y + r][k] * tile_b[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int r = 0; r < ROWS; r++)
        if (row + r < n && column < n) c[(row + r) * n + column] = sum[r];
}
