// Modules and kernels, as OpenCL's programs and kernels.
#include "../zebin.h"
#include "driver.h"
#include <stdio.h>

enum { MAX_INPUTS = 16 };

struct _ze_module_handle_t {
  cl_program program;
  // It could not be built alone, and awaits a link.
  bool has_imports;
  // Its inputs once more, for such a link.
  uint32_t count;
  cl_program inputs[MAX_INPUTS];
};

struct _ze_module_build_log_handle_t {
  char text[4096];
};

// A zebin is built again from the SPIR-V in it, as Intel's driver does with one for another GPU.
static cl_program load(ze_module_format_t format, const uint8_t *code, size_t size) {
  const void *spirv = format == ZE_MODULE_FORMAT_NATIVE ? spirv_of_zebin(code, &size) : code;
  return clCreateProgramWithIL(opencl.context, spirv, size, NULL);
}

// Level Zero passes no sizes, and OpenCL takes only the right one.
static bool set_constants(cl_program program, const ze_module_constants_t *constants) {
  for (uint32_t i = 0; constants && i < constants->numConstants; ++i) {
    size_t size = 1;
    while (clSetProgramSpecializationConstant(program, constants->pConstantIds[i], size, constants->pConstantValues[i]))
      if ((size *= 2) > 8)
        return false;
  }
  return true;
}

static ze_result_t create_module(ze_context_handle_t context, ze_device_handle_t device, const ze_module_desc_t *wanted,
                                 ze_module_handle_t *to, ze_module_build_log_handle_t *log) {
  const ze_module_program_exp_desc_t one = {.count = 1, &wanted->inputSize, (void *)&wanted->pInputModule, NULL,
                                            (void *)&wanted->pConstants};
  const ze_module_program_exp_desc_t *all = wanted->pNext ? wanted->pNext : &one;
  if (log)
    NEW(*log);
  // As in Intel's driver before 2026.
  if (wanted->pNext && wanted->format == ZE_MODULE_FORMAT_NATIVE)
    return ZE_RESULT_ERROR_INVALID_ENUMERATION;
  cl_program parts[all->count];
  for (uint32_t i = 0; i < all->count; ++i) {
    parts[i] = load(wanted->format, all->pInputModules[i], all->inputSizes[i]);
    if (!parts[i] || !set_constants(parts[i], all->pConstants ? all->pConstants[i] : NULL))
      return ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
    if (all->count > 1)
      clCompileProgram(parts[i], 0, NULL, "", 0, NULL, NULL, NULL, NULL);
  }
  cl_int code;
  cl_program program = parts[0];
  if (all->count > 1)
    program = clLinkProgram(opencl.context, 0, NULL, "", all->count, parts, NULL, NULL, &code);
  else
    code = clBuildProgram(program, 0, NULL, "", NULL, NULL);
  if (log)
    clGetProgramBuildInfo(program, opencl.device, CL_PROGRAM_BUILD_LOG, sizeof(*log)->text, (*log)->text, NULL);
  bool may_import = wanted->format == ZE_MODULE_FORMAT_NATIVE || strstr(wanted->pBuildFlags ?: "", "-library-compilation");
  if (code && !may_import)
    return ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
  *NEW(*to) = (struct _ze_module_handle_t){program, code != CL_SUCCESS, all->count};
  for (uint32_t i = 0; may_import && i < all->count; ++i)
    (*to)->inputs[i] = load(wanted->format, all->pInputModules[i], all->inputSizes[i]);
  return OK;
}

static ze_result_t link_modules(uint32_t count, ze_module_handle_t *modules, ze_module_build_log_handle_t *log) {
  if (log)
    NEW(*log);
  cl_program parts[count * MAX_INPUTS];
  uint32_t length = 0;
  for (uint32_t i = 0; i < count; ++i)
    for (uint32_t j = 0; j < modules[i]->count; ++j)
      clCompileProgram(parts[length++] = modules[i]->inputs[j], 0, NULL, "", 0, NULL, NULL, NULL, NULL);
  cl_int code;
  cl_program program = clLinkProgram(opencl.context, 0, NULL, "", length, parts, NULL, NULL, &code);
  for (uint32_t i = 0; !code && i < count; ++i)
    modules[i]->program = program, modules[i]->has_imports = false;
  return code ? ZE_RESULT_ERROR_MODULE_LINK_FAILURE : OK;
}

static ze_result_t module_properties(ze_module_handle_t module, ze_module_properties_t *to) {
  to->flags = module->has_imports ? ZE_MODULE_PROPERTY_FLAG_IMPORTS : 0;
  return OK;
}

static ze_result_t log_text(ze_module_build_log_handle_t log, size_t *size, char *to) {
  if (to)
    snprintf(to, *size, "%s", log->text);
  *size = strlen(log->text) + 1;
  return OK;
}

static ze_result_t find_global(ze_module_handle_t module, const char *name, size_t *size, void **address) {
  cl_int (*find)(cl_device_id, cl_program, const char *, size_t *, void **) =
      clGetExtensionFunctionAddressForPlatform(opencl.platform, "clGetDeviceGlobalVariablePointerINTEL");
  return find(opencl.device, module->program, name, size, address) ? ZE_RESULT_ERROR_INVALID_GLOBAL_NAME : OK;
}

// OpenCL does not describe the parameters of SPIR-V, but it refuses what does not fit them.
static struct Parameter probe(cl_kernel kernel, cl_uint index) {
  static const char zeros[MAX_PARAMETER_BYTES];
  if (!clSetKernelArg(kernel, index, 13, NULL))
    return (struct Parameter){LOCAL};
  if (!clSetKernelArg(kernel, index, sizeof(void *), NULL))
    return (struct Parameter){POINTER, sizeof(void *)};
  size_t size = 1;
  while (size < sizeof zeros && clSetKernelArg(kernel, index, size, zeros))
    ++size;
  return (struct Parameter){VALUE, size};
}

static ze_result_t create_kernel(ze_module_handle_t module, const ze_kernel_desc_t *wanted, ze_kernel_handle_t *to) {
  cl_kernel found = clCreateKernel(module->program, wanted->pKernelName, NULL);
  if (!found)
    return ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
  ze_kernel_handle_t kernel = NEW(*to);
  kernel->kernel = found;
  kernel->must_cooperate = strstr(wanted->pKernelName, "Cooperative");
  clGetKernelInfo(found, CL_KERNEL_NUM_ARGS, sizeof kernel->count, &kernel->count, NULL);
  if (kernel->count > MAX_PARAMETERS)
    return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  for (cl_uint i = 0; i < kernel->count; ++i)
    kernel->parameters[i] = probe(found, i);
  return OK;
}

ze_result_t set_argument(ze_kernel_handle_t kernel, uint32_t index, size_t size, const void *value) {
  if (index >= kernel->count)
    return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX;
  struct Parameter *parameter = &kernel->parameters[index];
  if (parameter->kind == LOCAL ? value != NULL : size != parameter->size)
    return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
  parameter->is_set = true;
  parameter->size = size;
  memset(parameter->bytes, 0, sizeof parameter->bytes);
  if (value)
    memcpy(parameter->bytes, value, size);
  return OK;
}

static ze_result_t set_group(ze_kernel_handle_t kernel, uint32_t x, uint32_t y, uint32_t z) {
  if (!x || !y || !z || (uint64_t)x * y * z > MAX_GROUP)
    return ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION;
  memcpy(kernel->group, (size_t[]){x, y, z}, sizeof kernel->group);
  return OK;
}

static ze_result_t set_offset(ze_kernel_handle_t kernel, uint32_t x, uint32_t y, uint32_t z) {
  memcpy(kernel->offset, (size_t[]){x, y, z}, sizeof kernel->offset);
  return OK;
}

static ze_result_t suggest_group(ze_kernel_handle_t kernel, uint32_t width, uint32_t height, uint32_t depth,
                                 uint32_t *x, uint32_t *y, uint32_t *z) {
  *x = 64;
  while (width % *x)
    --*x;
  *y = *z = 1;
  return OK;
}

static ze_result_t kernel_name(ze_kernel_handle_t kernel, size_t *size, char *to) {
  return clGetKernelInfo(kernel->kernel, CL_KERNEL_FUNCTION_NAME, to ? *size : 0, to, size) ? ZE_RESULT_ERROR_UNKNOWN : OK;
}

static ze_result_t kernel_properties(ze_kernel_handle_t kernel, ze_kernel_properties_t *to) {
  size_t group[] = {MAX_GROUP, 1, 1}, sub_group = 0;
  clGetKernelSubGroupInfo(kernel->kernel, opencl.device, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, sizeof group, group,
                          sizeof sub_group, &sub_group, NULL);
  *to = (ze_kernel_properties_t){to->stype, to->pNext, kernel->count, .maxSubgroupSize = sub_group};
  return OK;
}

static ze_result_t cooperative_groups(ze_kernel_handle_t kernel, uint32_t *to) {
  *to = MAX_COOPERATIVE_GROUPS;
  return OK;
}

cl_event start_kernel(ze_kernel_handle_t kernel, ze_group_count_t groups) {
  for (cl_uint i = 0; i < kernel->count; ++i) {
    struct Parameter *parameter = &kernel->parameters[i];
    if (!parameter->is_set)
      return NULL;
    if (parameter->kind == POINTER)
      clSetKernelArgSVMPointer(kernel->kernel, i, *(void **)parameter->bytes);
    else
      clSetKernelArg(kernel->kernel, i, parameter->size, parameter->kind == LOCAL ? NULL : parameter->bytes);
  }
  size_t *group = kernel->group;
  size_t global[] = {groups.groupCountX * group[0], groups.groupCountY * group[1], groups.groupCountZ * group[2]};
  cl_event running = NULL;
  clEnqueueNDRangeKernel(opencl.queue, kernel->kernel, 3, kernel->offset, global, group, 0, NULL, &running);
  clFlush(opencl.queue);
  return running;
}

TABLE(Module, ze_module_dditable_t) {
  *table = (ze_module_dditable_t){create_module, succeed, link_modules, .pfnGetGlobalPointer = find_global,
                                  .pfnGetProperties = module_properties};
  return OK;
}

TABLE(ModuleBuildLog, ze_module_build_log_dditable_t) {
  *table = (ze_module_build_log_dditable_t){succeed, log_text};
  return OK;
}

TABLE(Kernel, ze_kernel_dditable_t) {
  *table = (ze_kernel_dditable_t){
      create_kernel, succeed, .pfnSetCacheConfig = succeed, .pfnSetGroupSize = set_group,
      .pfnSuggestGroupSize = suggest_group, .pfnSetArgumentValue = set_argument, .pfnSetIndirectAccess = succeed,
      .pfnGetProperties = kernel_properties, .pfnGetName = kernel_name,
      .pfnSuggestMaxCooperativeGroupCount = cooperative_groups};
  return OK;
}

TABLE(KernelExp, ze_kernel_exp_dditable_t) {
  table->pfnSetGlobalOffsetExp = set_offset;
  return OK;
}
