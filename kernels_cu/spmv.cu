// y = A x for a sparse matrix of n rows in CSR form. A block takes a row for each thread. The threads make the
// products together, however uneven the rows are, and then each adds up those of its own row.
typedef unsigned int uint;

extern "C" __global__ void spmv(const uint *__restrict__ starts, const uint *__restrict__ columns,
    const float *__restrict__ values, const float *__restrict__ x, float *__restrict__ y, uint n)
{
    __shared__ float products[WG * GRAIN];
    const uint id = threadIdx.x, first = blockIdx.x * WG, row = first + id;
    const uint begin = starts[min(row, n)], end = starts[min(row + 1, n)], last = starts[min(first + WG, n)];

    float sum = 0;
    for (uint base = starts[first]; base < last; base += WG * GRAIN) {
        float own[GRAIN];
        #pragma unroll
        for (uint k = 0; k < GRAIN; k++) {
            const uint i = min(base + k * WG + id, last - 1);
            own[k] = values[i] * x[columns[i]];
        }
        #pragma unroll
        for (uint k = 0; k < GRAIN; k++) products[k * WG + id] = own[k];
        __syncthreads();
        for (uint i = max(begin, base); i < min(end, base + WG * GRAIN); i++) sum += products[i - base];
        __syncthreads();
    }
    if (row < n) y[row] = sum;
}
