// y = A x for a sparse matrix of n rows in CSR form. A work-group takes a row for each item. The items make the
// products together, however uneven the rows are, and then each adds up those of its own row.
__kernel void spmv(__global const uint *restrict starts, __global const uint *restrict columns,
    __global const float *restrict values, __global const float *restrict x, __global float *restrict y, uint n)
{
    __local float products[WG * GRAIN];
    const uint id = get_local_id(0), first = get_group_id(0) * WG, row = first + id;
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
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint i = max(begin, base); i < min(end, base + WG * GRAIN); i++) sum += products[i - base];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < n) y[row] = sum;
}
