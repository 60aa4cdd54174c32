// Shared by the kernels. VEC is the vector width, GRAIN the vectors for each work-item.
#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)

#if VEC == 1
#define VECTOR(type) type
#define LOAD(p) (*(p))
#define STORE(v, p) (*(p) = (v))
#else
#define VECTOR(type) JOIN(type, VEC)
#define LOAD(p) JOIN(vload, VEC)(0, p)
#define STORE(v, p) JOIN(vstore, VEC)(v, 0, p)
#endif

// A work-item's k-th vector. A work-group takes one block of memory, with neighbours side by side.
#define INDEX(k) ((size_t)get_group_id(0) * get_local_size(0) * GRAIN + ((k) * (uint)get_local_size(0) + (uint)get_local_id(0)))

// The last n % VEC elements fill no vector. The first work-items take one each.
#define HAS_TAIL(n) (get_group_id(0) == 0 && get_local_id(0) < (n) % VEC)
#define TAIL(n) ((n) - 1 - get_local_id(0))
