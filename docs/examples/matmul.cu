// A block computes one TILE x TILE tile of c, and each thread ROWS elements of one column.
extern "C" __global__ void matmul(const float *a, const float *b, float *c, int n)
{
    __shared__ float tile_a[TILE][TILE], tile_b[TILE][TILE];
    const int x = threadIdx.x, y = threadIdx.y * ROWS;
    const int column = blockIdx.x * TILE + x, row = blockIdx.y * TILE + y;

    float sum[ROWS] = {0};
    for (int start = 0; start < n; start += TILE) {
        for (int r = 0; r < ROWS; r++) {
            tile_a[y + r][x] = row + r < n && start + x < n ? a[(row + r) * n + start + x] : 0;
            tile_b[y + r][x] = start + y + r < n && column < n ? b[(start + y + r) * n + column] : 0;
        }
        __syncthreads();
        #pragma unroll
        for (int k = 0; k < TILE; k++)
            for (int r = 0; r < ROWS; r++) sum[r] += tile_a[y + r][k] * tile_b[k][x];
        __syncthreads();
    }
    for (int r = 0; r < ROWS; r++)
        if (row + r < n && column < n) c[(row + r) * n + column] = sum[r];
}
