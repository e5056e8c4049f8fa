// The one device, which says that it is a Tiger Lake GPU with fp64, and its memory.
#define _GNU_SOURCE
#include "driver.h"
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

enum { IP_VERSION_EXT = 0x1000f, TIGER_LAKE = 12 << 22, MAX_ALLOCATION = 4 << 20 };

struct OpenCl opencl;
static int the_driver, the_device;

ze_result_t succeed() { return OK; }

static void open_opencl(void) {
  // `imgtool record` is to see a launch once, and not again on its way to the CPU.
  unsetenv("OPENCL_LAYERS");
  clGetPlatformIDs(1, &opencl.platform, NULL);
  clGetDeviceIDs(opencl.platform, CL_DEVICE_TYPE_CPU, 1, &opencl.device, NULL);
  opencl.context = clCreateContext(NULL, 1, &opencl.device, NULL, NULL, NULL);
  opencl.queue = clCreateCommandQueueWithProperties(opencl.context, opencl.device, NULL, NULL);
}

static ze_result_t init(ze_init_flags_t flags) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, open_opencl);
  return opencl.queue ? OK : ZE_RESULT_ERROR_UNINITIALIZED;
}

static ze_result_t list(uint32_t *count, void *to, const void *items, uint32_t length, size_t size) {
  if (to)
    memcpy(to, items, size * (*count < length ? *count : length));
  *count = length;
  return OK;
}

static ze_result_t get_drivers(uint32_t *count, ze_driver_handle_t *to) {
  return list(count, to, &(void *){&the_driver}, 1, sizeof *to);
}

static ze_result_t get_devices(ze_driver_handle_t driver, uint32_t *count, ze_device_handle_t *to) {
  return list(count, to, &(void *){&the_device}, 1, sizeof *to);
}

static ze_result_t get_none(ze_device_handle_t device, uint32_t *count, void *to) { return list(count, NULL, NULL, 0, 0); }

static ze_result_t api_version(ze_driver_handle_t driver, ze_api_version_t *version) {
  *version = ZE_MAKE_VERSION(1, 14);
  return OK;
}

static ze_result_t driver_properties(ze_driver_handle_t driver, ze_driver_properties_t *properties) {
  properties->driverVersion = 1 << 24 | 3 << 16 | 40000;
  return OK;
}

static ze_result_t extensions(ze_driver_handle_t driver, uint32_t *count, ze_driver_extension_properties_t *to) {
  static const ze_driver_extension_properties_t all[] = {{ZE_GLOBAL_OFFSET_EXP_NAME, 1 << 16},
                                                         {ZE_MODULE_PROGRAM_EXP_NAME, 1 << 16},
                                                         {"ZE_experimental_immediate_command_list_append", 1 << 16}};
  return list(count, to, all, sizeof all / sizeof *all, sizeof *to);
}

// As Intel's driver, this writes no NUL.
static ze_result_t version_string(ze_driver_handle_t driver, char *to, size_t *size) {
  static const char version[] = "1.14.40000+2";
  if (driver != (void *)&the_driver)
    return ZE_RESULT_ERROR_INVALID_NULL_HANDLE;
  if (*size)
    memcpy(to, version, *size < strlen(version) ? *size : strlen(version));
  else
    *size = strlen(version);
  return OK;
}

static ze_result_t extension_function(ze_driver_handle_t driver, const char *name, void **address) {
  *address = strcmp(name, "zeIntelGetDriverVersionString") ? list_extension(name) : version_string;
  return *address ? OK : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

static ze_result_t device_properties(ze_device_handle_t device, ze_device_properties_t *to) {
  *to = (ze_device_properties_t){to->stype, to->pNext, ZE_DEVICE_TYPE_GPU, .vendorId = 0x8086, .deviceId = 0x9a49,
                                 .maxMemAllocSize = MAX_ALLOCATION, .numThreadsPerEU = 1, .physicalEUSimdWidth = 8,
                                 .numEUsPerSubslice = 1, .numSubslicesPerSlice = 1, .numSlices = 1,
                                 .timerResolution = 1, .timestampValidBits = 64, .kernelTimestampValidBits = 32,
                                 .name = "Test driver"};
  for (ze_base_properties_t *next = to->pNext; next; next = next->pNext)
    if ((int)next->stype == IP_VERSION_EXT)
      *(uint32_t *)(next + 1) = TIGER_LAKE;
  return OK;
}

static ze_result_t compute_properties(ze_device_handle_t device, ze_device_compute_properties_t *to) {
  *to = (ze_device_compute_properties_t){to->stype, to->pNext, MAX_GROUP, MAX_GROUP, MAX_GROUP, MAX_GROUP, -1, -1, -1,
                                         .maxSharedLocalMemory = 32 << 10, .numSubGroupSizes = 3, {8, 16, 32}};
  return OK;
}

static ze_result_t module_properties(ze_device_handle_t device, ze_device_module_properties_t *to) {
  to->flags = ZE_DEVICE_MODULE_FLAG_FP16 | ZE_DEVICE_MODULE_FLAG_FP64 | ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS;
  to->spirvVersionSupported = ZE_MAKE_VERSION(1, 4);
  to->maxArgumentsSize = 2048;
  return OK;
}

static ze_result_t engines(ze_device_handle_t device, uint32_t *count, ze_command_queue_group_properties_t *to) {
  ze_command_queue_group_properties_t all = {
      ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES, NULL,
      ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY |
          ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COOPERATIVE_KERNELS,
      128, 1};
  return list(count, to, &all, 1, sizeof all);
}

static ze_result_t memory_access(ze_device_handle_t device, ze_device_memory_access_properties_t *to) {
  to->hostAllocCapabilities = to->deviceAllocCapabilities = to->sharedSingleDeviceAllocCapabilities =
      ZE_MEMORY_ACCESS_CAP_FLAG_RW | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC;
  return OK;
}

static ze_result_t create_context(ze_driver_handle_t driver, const ze_context_desc_t *wanted, ze_context_handle_t *to) {
  *to = malloc(1);
  return OK;
}

static struct Allocation {
  char *start;
  size_t size;
  ze_memory_type_t type;
  bool is_locked;
  struct Allocation *next;
} *allocations;
static pthread_mutex_t allocations_lock = PTHREAD_MUTEX_INITIALIZER;

static ze_result_t add_allocation(struct Allocation allocation) {
  struct Allocation *new;
  pthread_mutex_lock(&allocations_lock);
  *NEW(new) = allocation;
  new->next = allocations;
  allocations = new;
  pthread_mutex_unlock(&allocations_lock);
  return OK;
}

// With STALE_MEMORY set, what the host can address is not cleared, as if it came from the heap.
static ze_result_t allocate(ze_memory_type_t type, size_t size, void **to) {
  if (size > MAX_ALLOCATION || posix_memalign(to, PAGE, size))
    return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
  bool is_stale = type != ZE_MEMORY_TYPE_DEVICE && getenv("STALE_MEMORY");
  return add_allocation((struct Allocation){memset(*to, is_stale ? 's' : 0, size), size, type});
}

static struct Allocation *allocation_at(const char *address) {
  pthread_mutex_lock(&allocations_lock);
  struct Allocation *found = allocations;
  while (found && (address < found->start || address >= found->start + found->size))
    found = found->next;
  pthread_mutex_unlock(&allocations_lock);
  return found;
}

bool is_out_of_bounds(const char *start, size_t size) {
  struct Allocation *found = allocation_at(start);
  return found && (found->is_locked || start + size > found->start + found->size);
}

static ze_result_t on_device(ze_context_handle_t context, const ze_device_mem_alloc_desc_t *wanted, size_t size,
                             size_t alignment, ze_device_handle_t device, void **to) {
  return allocate(ZE_MEMORY_TYPE_DEVICE, size, to);
}

static ze_result_t shared(ze_context_handle_t context, const ze_device_mem_alloc_desc_t *wanted,
                          const ze_host_mem_alloc_desc_t *on_host, size_t size, size_t alignment,
                          ze_device_handle_t device, void **to) {
  return allocate(ZE_MEMORY_TYPE_SHARED, size, to);
}

static ze_result_t on_host(ze_context_handle_t context, const ze_host_mem_alloc_desc_t *wanted, size_t size,
                           size_t alignment, void **to) {
  return allocate(ZE_MEMORY_TYPE_HOST, size, to);
}

static ze_result_t free_memory(ze_context_handle_t context, void *start) {
  struct Allocation *found = allocation_at(start);
  if (!found || found->start != start)
    return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  found->size = 0;
  free(start);
  return OK;
}

static ze_result_t free_when_idle(ze_context_handle_t context, const void *policy, void *start) {
  while (run_commands())
    ;
  return free_memory(context, start);
}

static ze_result_t memory_properties(ze_context_handle_t context, const void *address,
                                     ze_memory_allocation_properties_t *to, ze_device_handle_t *device) {
  struct Allocation *found = allocation_at(address);
  to->type = found ? found->type : ZE_MEMORY_TYPE_UNKNOWN;
  to->pageSize = PAGE;
  if (device)
    *device = found && found->type != ZE_MEMORY_TYPE_HOST ? (void *)&the_device : NULL;
  return OK;
}

static ze_result_t address_range(ze_context_handle_t context, const void *address, void **start, size_t *size) {
  struct Allocation *found = allocation_at(address);
  if (found && start)
    *start = found->start;
  if (found && size)
    *size = found->size;
  return found ? OK : ZE_RESULT_ERROR_UNKNOWN;
}

// Any handle stands for a page of another process.
static ze_result_t open_ipc(ze_context_handle_t context, ze_device_handle_t device, ze_ipc_mem_handle_t handle,
                            ze_ipc_memory_flags_t flags, void **to) {
  return allocate(ZE_MEMORY_TYPE_DEVICE, PAGE, to);
}

static ze_result_t page_size(ze_context_handle_t context, ze_device_handle_t device, size_t size, size_t *to) {
  *to = PAGE;
  return OK;
}

static ze_result_t reserve(ze_context_handle_t context, const void *hint, size_t size, void **to) {
  char *start = mmap(NULL, size + PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  *to = start + -(uintptr_t)start % PAGE;
  return start == MAP_FAILED ? ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY : OK;
}

struct _ze_physical_mem_handle_t {
  int file;
};

static ze_result_t create_physical(ze_context_handle_t context, ze_device_handle_t device, ze_physical_mem_desc_t *wanted,
                                   ze_physical_mem_handle_t *to) {
  NEW(*to)->file = memfd_create("physical", MFD_CLOEXEC);
  return ftruncate((*to)->file, wanted->size) ? ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY : OK;
}

static int protection(ze_memory_access_attribute_t access) {
  return access == ZE_MEMORY_ACCESS_ATTRIBUTE_NONE ? PROT_NONE : PROT_READ | PROT_WRITE;
}

// As in Intel's driver, each mapping is an allocation.
static ze_result_t map(ze_context_handle_t context, const void *start, size_t size, ze_physical_mem_handle_t physical,
                       size_t offset, ze_memory_access_attribute_t access) {
  if (mmap((void *)start, size, protection(access), MAP_SHARED | MAP_FIXED, physical->file, offset) == MAP_FAILED)
    return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  return add_allocation((struct Allocation){(char *)start, size, ZE_MEMORY_TYPE_DEVICE, !protection(access)});
}

static ze_result_t unmap(ze_context_handle_t context, const void *start, size_t size) {
  for (size_t offset = 0; offset < size; offset += PAGE)
    for (struct Allocation *found; (found = allocation_at(start + offset));)
      found->size = 0;
  mmap((void *)start, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
  return OK;
}

// Of one whole mapping.
static ze_result_t set_access(ze_context_handle_t context, const void *start, size_t size,
                              ze_memory_access_attribute_t access) {
  allocation_at(start)->is_locked = !protection(access);
  return mprotect((void *)start, size, protection(access)) ? ZE_RESULT_ERROR_INVALID_ARGUMENT : OK;
}

TABLE(Global, ze_global_dditable_t) {
  table->pfnInit = init;
  return OK;
}

TABLE(Driver, ze_driver_dditable_t) {
  *table = (ze_driver_dditable_t){get_drivers, api_version, driver_properties, succeed, extensions, extension_function};
  return OK;
}

TABLE(Device, ze_device_dditable_t) {
  *table = (ze_device_dditable_t){
      .pfnGet = get_devices, .pfnGetSubDevices = (void *)get_none, .pfnGetProperties = device_properties,
      .pfnGetComputeProperties = compute_properties, .pfnGetModuleProperties = module_properties,
      .pfnGetCommandQueueGroupProperties = engines, .pfnGetMemoryProperties = (void *)get_none,
      .pfnGetMemoryAccessProperties = memory_access, .pfnGetCacheProperties = succeed,
      .pfnGetImageProperties = succeed, .pfnGetStatus = succeed};
  return OK;
}

TABLE(Context, ze_context_dditable_t) {
  *table = (ze_context_dditable_t){create_context, .pfnDestroy = succeed, .pfnMakeMemoryResident = succeed};
  return OK;
}

TABLE(Mem, ze_mem_dditable_t) {
  *table = (ze_mem_dditable_t){shared, on_device, on_host, free_memory, memory_properties, address_range};
  table->pfnOpenIpcHandle = open_ipc;
  table->pfnFreeExt = (void *)free_when_idle;
  return OK;
}

TABLE(PhysicalMem, ze_physical_mem_dditable_t) {
  *table = (ze_physical_mem_dditable_t){create_physical, succeed};
  return OK;
}

TABLE(VirtualMem, ze_virtual_mem_dditable_t) {
  *table = (ze_virtual_mem_dditable_t){reserve, succeed, page_size, map, unmap, set_access};
  return OK;
}

// The loader demands these too.
#define EMPTY(name)                                                                                                    \
  ze_result_t name##ProcAddrTable() { return OK; }
TABLE(Image, ze_image_dditable_t) { return OK; }
TABLE(Sampler, ze_sampler_dditable_t) { return OK; }
EMPTY(zetGetCommandList) EMPTY(zetGetContext) EMPTY(zetGetDebug) EMPTY(zetGetDevice) EMPTY(zetGetKernel)
EMPTY(zetGetMetric) EMPTY(zetGetMetricGroup) EMPTY(zetGetMetricQuery) EMPTY(zetGetMetricQueryPool)
EMPTY(zetGetMetricStreamer) EMPTY(zetGetModule) EMPTY(zetGetTracerExp) EMPTY(zesGetDevice) EMPTY(zesGetDiagnostics)
EMPTY(zesGetDriver) EMPTY(zesGetEngine) EMPTY(zesGetFabricPort) EMPTY(zesGetFan) EMPTY(zesGetFirmware)
EMPTY(zesGetFrequency) EMPTY(zesGetLed) EMPTY(zesGetMemory) EMPTY(zesGetPerformanceFactor) EMPTY(zesGetPower)
EMPTY(zesGetPsu) EMPTY(zesGetRas) EMPTY(zesGetScheduler) EMPTY(zesGetStandby) EMPTY(zesGetTemperature)
