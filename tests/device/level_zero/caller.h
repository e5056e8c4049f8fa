// What the programs without SYCL share.
#include <level_zero/ze_api.h>
#include <stdio.h>
#include <stdlib.h>

// These are later than the headers. The size of a group has the layout of a count.
ze_result_t zeCommandListAppendLaunchKernelWithArguments(ze_command_list_handle_t, ze_kernel_handle_t, ze_group_count_t,
                                                         ze_group_count_t, void **, const void *, ze_event_handle_t,
                                                         uint32_t, ze_event_handle_t *);
ze_result_t zeCommandListImmediateAppendCommandListsExp(ze_command_list_handle_t, uint32_t, ze_command_list_handle_t *,
                                                        ze_event_handle_t, uint32_t, ze_event_handle_t *);
ze_result_t zeCommandListHostSynchronize(ze_command_list_handle_t, uint64_t);
enum { CLONEABLE = 16 };

#define MUST(call)                                                                                                     \
  if (call)                                                                                                            \
  exit(__LINE__)

static ze_driver_handle_t driver;
static ze_context_handle_t context;
static ze_device_handle_t device;
static const ze_group_count_t one = {1, 1, 1};

static ze_kernel_handle_t kernel(const char *path, const char *name) {
  static uint8_t code[1 << 16];
  ze_module_desc_t wanted = {ZE_STRUCTURE_TYPE_MODULE_DESC, .pInputModule = code};
  wanted.inputSize = fread(code, 1, sizeof code, fopen(path, "rb"));
  if (code[0] == 0x7f)
    wanted.format = ZE_MODULE_FORMAT_NATIVE;
  ze_module_handle_t module;
  ze_kernel_handle_t made;
  MUST(zeModuleCreate(context, device, &wanted, &module, NULL));
  MUST(zeKernelCreate(module, &(ze_kernel_desc_t){ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = name}, &made));
  return made;
}

static ze_command_list_handle_t ordinary_list(ze_command_list_flags_t flags) {
  ze_command_list_handle_t list;
  ze_command_list_desc_t wanted = {ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC, .flags = flags};
  MUST(zeCommandListCreate(context, device, &wanted, &list));
  return list;
}

static void open_device(void) {
  uint32_t count = 1;
  MUST(zeInit(ZE_INIT_FLAG_GPU_ONLY) || zeDriverGet(&count, &driver) || zeDeviceGet(driver, &count, &device));
  MUST(zeContextCreate(driver, &(ze_context_desc_t){ZE_STRUCTURE_TYPE_CONTEXT_DESC}, &context));
}

static ze_event_handle_t new_event(void) {
  ze_event_pool_desc_t wanted = {ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE, .count = 1};
  ze_event_pool_handle_t pool;
  ze_event_handle_t event;
  MUST(zeEventPoolCreate(context, &wanted, 0, NULL, &pool));
  MUST(zeEventCreate(pool, &(ze_event_desc_t){ZE_STRUCTURE_TYPE_EVENT_DESC}, &event));
  return event;
}
