/* An OpenCL program to capture. dump/ is what it left under cliloader, less the binaries and the replay scripts:
 *   cc app.c -lOpenCL -o app
 *   CLI_CaptureReplay=1 CLI_CaptureReplayUniqueKernels=1 CLI_DumpDir=dump cliloader ./app
 * With an argument it exits with that code, after its first launch. */
#define CL_TARGET_OPENCL_VERSION 200
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <stdlib.h>

static const char *source =
    "#include \"app.h\"\n"
    "kernel void axpy(real a, global const real *x, global real *y, global const int *unused)\n"
    "{ size_t i = get_global_id(0); y[i] += a * x[i] / DIVISOR; }\n"
    "kernel void copy(global const int *from, global int *to, local int *tile, int2 by)\n"
    "{ size_t i = get_global_id(0); tile[get_local_id(0)] = from[i] + by.y; barrier(CLK_LOCAL_MEM_FENCE);\n"
    "  to[i] = tile[get_local_size(0) - 1 - get_local_id(0)]; }\n"
    "kernel void drift(global Body *bodies, Body by) { bodies[get_global_id(0)].place += by.place; }\n"
    "kernel void blend(read_only image2d_t in, sampler_t sampler, write_only image2d_t out)\n"
    "{ int2 at = (int2)(get_global_id(0), get_global_id(1));\n"
    "  write_imagef(out, at, read_imagef(in, sampler, (convert_float2(at) + 0.5f) / 4)); }\n"
    "kernel void idle(global int *x) { }\n"
    "kernel void follow(global ulong *links) { *(global ulong *)links[0] = 7; }\n"
    "kernel void cached(global int *x) { x[0]++; }\n";

static cl_context context;
static cl_command_queue queue;
static cl_program program;
static cl_kernel kernel;
static cl_uint next;

static void begin(const char *name) { kernel = clCreateKernel(program, name, NULL), next = 0; }
static void pass(size_t size, const void *value) { clSetKernelArg(kernel, next++, size, value); }
#define PASS(type, ...) pass(sizeof(type), &(type){__VA_ARGS__})

static void launch(cl_uint dimensions, const size_t *offset, const size_t *items, const size_t *group)
{
    if (clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, items, group, 0, NULL, NULL)) exit(99);
    clFinish(queue);
}

int main(int argc, char **argv)
{
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    if (clBuildProgram(program, 1, &device, "-I include -D DIVISOR=3 -cl-mad-enable", NULL, NULL)) return 98;

    float floats[64];
    for (int i = 0; i < 64; i++) floats[i] = i / 7.0f;
    cl_mem_flags filled = CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR;
    cl_mem x = clCreateBuffer(context, filled, sizeof floats, floats, NULL);
    cl_mem y = clCreateBuffer(context, filled, sizeof floats, floats, NULL);

    begin("axpy"), PASS(float, 0.1f), PASS(cl_mem, x), PASS(cl_mem, y), pass(sizeof(cl_mem), NULL);
    launch(1, (size_t[]){4}, (size_t[]){60}, NULL);
    if (argc > 1) return atoi(argv[1]);
    launch(1, NULL, (size_t[]){64}, NULL);

    begin("copy"), PASS(cl_mem, y), PASS(cl_mem, y), pass(16 * sizeof(int), NULL), PASS(cl_int2, {1, -2});
    launch(1, NULL, (size_t[]){64}, (size_t[]){16});

    typedef struct { cl_char kind; cl_float3 place; } Body;
    begin("drift"), PASS(cl_mem, x), PASS(Body, 1, {{0.25f, 0.5f, 0.75f}});
    launch(1, NULL, (size_t[]){sizeof floats / sizeof(Body)}, NULL);

    cl_image_format bytes = {CL_RGBA, CL_UNORM_INT8};
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, 8, 4};
    cl_mem in = clCreateImage(context, filled, &bytes, &shape, floats, NULL);
    cl_mem out = clCreateImage(context, filled, &bytes, &shape, floats, NULL);
    cl_sampler sampler = clCreateSampler(context, CL_TRUE, CL_ADDRESS_REPEAT, CL_FILTER_NEAREST, NULL);
    begin("blend"), PASS(cl_mem, in), PASS(cl_sampler, sampler), PASS(cl_mem, out);
    launch(2, NULL, (size_t[]){8, 4}, NULL);

    begin("idle"), PASS(cl_mem, x);
    launch(1, NULL, (size_t[]){1}, NULL);

    cl_ulong *links = clSVMAlloc(context, CL_MEM_READ_WRITE, 16, 0);
    clEnqueueSVMMemcpy(queue, CL_TRUE, links, (cl_ulong[]){(cl_ulong)(links + 1), 0}, 16, 0, NULL, NULL);
    begin("follow"), clSetKernelArgSVMPointer(kernel, 0, links);
    launch(1, NULL, (size_t[]){1}, NULL);

    size_t length;
    clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof length, &length, NULL);
    const unsigned char *binary = malloc(length);
    clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL);
    program = clCreateProgramWithBinary(context, 1, &device, &length, &binary, NULL, NULL);
    clBuildProgram(program, 1, &device, "", NULL, NULL);
    begin("cached"), PASS(cl_mem, x);
    launch(1, NULL, (size_t[]){1}, NULL);
    return 0;
}
