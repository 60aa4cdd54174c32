// Shared by the kernels. VEC is the vector width, GRAIN the vectors for each thread.
typedef unsigned int uint;
typedef unsigned long long u64;

// What OpenCL C has built in: an aligned vector with element-wise arithmetic.
template <typename T> struct alignas(sizeof(T) * VEC) Vector {
    T lane[VEC];
    Vector() = default;
    __device__ Vector(T x) { for (int j = 0; j < VEC; j++) lane[j] = x; }
#define OPERATOR(op) friend __device__ Vector operator op(Vector a, Vector b) { \
        for (int j = 0; j < VEC; j++) a.lane[j] = a.lane[j] op b.lane[j]; \
        return a; }
    OPERATOR(+) OPERATOR(*) OPERATOR(/) OPERATOR(^)
};

#define VECTOR(type) Vector<type>
template <typename T> __device__ Vector<T> LOAD(const T *p) {
    Vector<T> v;
    for (int j = 0; j < VEC; j++) v.lane[j] = p[j];
    return v;
}
template <typename T> __device__ void STORE(Vector<T> v, T *p) { for (int j = 0; j < VEC; j++) p[j] = v.lane[j]; }

// A thread's k-th vector. A block takes one block of memory, with neighbours side by side.
#define INDEX(k) ((size_t)blockIdx.x * blockDim.x * GRAIN + ((k) * blockDim.x + threadIdx.x))

// The last n % VEC elements fill no vector. The first threads take one each.
#define HAS_TAIL(n) (blockIdx.x == 0 && threadIdx.x < (n) % VEC)
#define TAIL(n) ((n) - 1 - threadIdx.x)
