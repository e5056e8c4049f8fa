// The least that a launch of the VecAdd fixture can cost: the CUDA driver API and nothing else.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define CALL(name, ...) \
  if (((int (*)())dlsym(cuda, #name))(__VA_ARGS__) != 0) { \
    fprintf(stderr, #name " failed\n"); \
    return 1; \
  }

int main(int argc, char **argv) {
  static _Alignas(8) char image[1 << 20];
  static float values[1000];
  void *cuda = dlopen("libcuda.so.1", RTLD_NOW), *context, *module, *kernel, *buffers[3], *params[3];
  FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
  if (!cuda || !file || !fread(image, 1, sizeof image, file))
    return 2;
  CALL(cuInit, 0)
  CALL(cuDevicePrimaryCtxRetain, &context, 0)
  CALL(cuCtxSetCurrent, context)
  CALL(cuModuleLoadData, &module, image)
  CALL(cuModuleGetFunction, &kernel, module, "_ZTS6VecAdd")
  for (int i = 0; i < 3; ++i) {
    CALL(cuMemAlloc_v2, &buffers[i], sizeof values)
    CALL(cuMemcpyHtoD_v2, buffers[i], values, sizeof values)
    params[i] = &buffers[i];
  }
  CALL(cuLaunchKernel, kernel, 40, 1, 1, 25, 1, 1, 0, NULL, params, NULL)
  CALL(cuMemcpyDtoH_v2, values, buffers[0], sizeof values)
}
