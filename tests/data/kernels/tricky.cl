// `worked` counts the launches that did not take the short cut.
__kernel void drains(__global int *pending, __global int *out, __global int *worked)
{
    const int i = get_global_id(0);
    if (pending[i]) out[i] = 3 * i, worked[i]++;
    pending[i] = 0;
}

__kernel void skips_what_is_done(__global int *out, __global int *worked)
{
    const int i = get_global_id(0);
    if (out[i] != 3 * i) out[i] = 3 * i, worked[i]++;
}

__kernel void right_only_when_fresh(__global int *pending, __global int *out)
{
    const int i = get_global_id(0);
    out[i] = pending[i] && out[i] != 3 * i ? 3 * i : -1;
    pending[i] = 0;
}

__kernel void wrong_once(__global int *out, __global int *worked)
{
    const int i = get_global_id(0);
    out[i] = ++worked[i] == 4 && i == 77 ? -1 : 3 * i;
}

// Its output is right on every launch.
__kernel void spoils_input(__global float *x, __global float *out)
{
    const int i = get_global_id(0);
    out[i] = x[i] * x[i];
    if (i == 5) x[i] = -x[i];
}

__kernel void passes_on(__global const float *x, __global float *out)
{
    const int i = get_global_id(0);
    out[i] = x[i];
}

__kernel void leaves_the_first(__global const float *x, __global float *out)
{
    const int i = get_global_id(0);
    if (i) out[i] = x[i];
}

__kernel void guarded(__global const float *x,
#if 0
                      __global const float *weights,
#endif
                      __global float *out)
{
    const int i = get_global_id(0);
    out[i] = x[i];
}
