// The sum of three elements that are `stride` apart, wrapping round at the end.
__kernel void add3(__global const int *from, __global int *to, int n, int stride)
{
    const int i = get_global_id(0);
    if (i < n) to[i] = from[i] + from[(i + stride) % n] + from[(i + 2 * stride) % n];
}
