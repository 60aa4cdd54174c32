__kernel void scale(__global const int *from, __global int *to, int n)
{
    const int i = get_global_id(0);
    if (i < n) to[i] = FACTOR * from[i];
}

__kernel void mirror(__global const int *from, __global int *to, int n, int offset)
{
    const int i = get_global_id(0);
    if (i < n) to[i] = from[n - 1 - i] + offset;
}
