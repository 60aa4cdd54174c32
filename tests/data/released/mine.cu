// out = a * x + y, with GRAIN elements for each thread.
extern "C" __global__ void axpy(const float *x, const float *y, float *out, float a, unsigned long long n)
{
    size_t i = (size_t)blockIdx.x * blockDim.x * GRAIN + threadIdx.x;
    for (int k = 0; k < GRAIN; k++, i += blockDim.x)
        if (i < n) out[i] = a * x[i] + y[i];
}
