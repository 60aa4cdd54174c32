// out = a * x + y, with GRAIN elements for each work-item.
__kernel void axpy(__global const float *x, __global const float *y, __global float *out, float a, ulong n)
{
    size_t i = (size_t)get_group_id(0) * get_local_size(0) * GRAIN + get_local_id(0);
    for (int k = 0; k < GRAIN; k++, i += get_local_size(0))
        if (i < n) out[i] = a * x[i] + y[i];
}
