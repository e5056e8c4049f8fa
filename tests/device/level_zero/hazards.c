// A program without SYCL that does what could spoil a recording, or be spoilt by one. It is given the name of a
// scenario and the code of `Sum` from intel_gpu.cpp, which adds its arguments to a number, and prints two numbers.
#include "caller.h"
#include <level_zero/loader/ze_loader.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

typedef ze_command_list_handle_t List;
typedef ze_event_handle_t Event;

// These are later than the headers.
ze_result_t zeCommandListBeginGraphCaptureExt(List, const void *);
ze_result_t zeCommandListEndGraphCaptureExt(List, const void *, void **);
ze_result_t zeCommandListAppendGraphExt(List, void *, const void *, Event, uint32_t, Event *);
enum { COOPERATIVE_DESC = 0x20036, PAGE = 64 << 10 };

static ze_kernel_handle_t sum;
static List immediate;
static int *numbers;
static const int ten = 10;

static List immediate_list(ze_command_queue_mode_t mode) {
  List list;
  ze_command_queue_desc_t wanted = {ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, .mode = mode};
  MUST(zeCommandListCreateImmediate(context, device, &wanted, &list));
  return list;
}

// Has `Sum` add 1 to a number.
static void aim(int *number) {
  MUST(zeKernelSetArgumentValue(sum, 0, sizeof number, &number) || zeKernelSetArgumentValue(sum, 1, 1, &(int8_t){0}));
  MUST(zeKernelSetArgumentValue(sum, 2, 8, &(int64_t){1}) || zeKernelSetGroupSize(sum, 1, 1, 1));
}

static void launch(List list) { MUST(zeCommandListAppendLaunchKernel(list, sum, &one, NULL, 0, NULL)); }

static void finish(List list) {
  Event event = new_event();
  MUST(zeCommandListAppendBarrier(list, event, 0, NULL) || zeEventHostSynchronize(event, UINT64_MAX));
}

static void plain(void) { launch(immediate); }

static void *extension(const char *name) {
  void *function;
  MUST(zeDriverGetExtensionFunctionAddress(driver, name, &function));
  return function;
}

// The driver's own handle, which an extension function takes.
static void *unwrapped(zel_handle_type_t type, void *handle) {
  MUST(zelLoaderTranslateHandle(type, handle, &handle));
  return handle;
}
#define OWN(list) unwrapped(ZEL_HANDLE_COMMAND_LIST, list)

// Gives 11, 1 only if the write stays between the launches.
static List list_with_extension(void) {
  ze_result_t (*write)(List, const void *, void *, uint64_t) = extension("zexCommandListAppendWriteToMemory");
  List list = ordinary_list(0);
  launch(list);
  MUST(zeCommandListAppendMemoryCopy(list, numbers + 1, numbers, sizeof(int), NULL, 0, NULL));
  MUST(write(OWN(list), NULL, numbers, 10));
  launch(list);
  MUST(zeCommandListClose(list));
  return list;
}

static void extension_command(void) {
  MUST(zeCommandListImmediateAppendCommandListsExp(immediate, 1, (List[]){list_with_extension()}, NULL, 0, NULL));
}

static void extension_submission(void) {
  __auto_type submit = (typeof(&zeCommandListImmediateAppendCommandListsExp))extension("zeCommandListImmediateAppendCommandListsExp");
  MUST(submit(OWN(immediate), 1, (List[]){OWN(list_with_extension())}, NULL, 0, NULL));
}

static void unrecordable_launches(void) {
  __auto_type append = (typeof(&zeCommandListAppendLaunchKernelWithArguments))extension("zeCommandListAppendLaunchKernelWithArguments");
  void *arguments[] = {&numbers, &(int8_t){0}, &(int64_t){1}};
  MUST(append(OWN(immediate), unwrapped(ZEL_HANDLE_KERNEL, sum), one, one, arguments, NULL, NULL, 0, NULL));
  MUST(zeCommandListAppendLaunchMultipleKernelsIndirect(immediate, 1, &sum, &(uint32_t){1}, &one, NULL, 0, NULL));
  launch(immediate);
}

// A launch is captured, the graph runs twice, and then comes a plain launch.
static void capture(void) {
  void *graph;
  MUST(zeCommandListBeginGraphCaptureExt(immediate, NULL));
  launch(immediate);
  MUST(zeCommandListEndGraphCaptureExt(immediate, NULL, &graph));
  for (int run = 0; run < 2; ++run)
    MUST(zeCommandListAppendGraphExt(immediate, graph, NULL, NULL, 0, NULL));
  launch(immediate);
}

static void extension_capture(void) {
  ze_result_t (*begin)(List, void *) = extension("zeCommandListBeginGraphCaptureExp");
  ze_result_t (*end)(List, void **, void *) = extension("zeCommandListEndGraphCaptureExp");
  __auto_type append = (typeof(&zeCommandListAppendGraphExt))extension("zeCommandListAppendGraphExp");
  void *graph;
  MUST(begin(OWN(immediate), NULL));
  launch(immediate);
  MUST(end(OWN(immediate), &graph, NULL));
  for (int run = 0; run < 2; ++run)
    MUST(append(OWN(immediate), graph, NULL, NULL, 0, NULL));
  launch(immediate);
}

static void cooperative(void) {
  void *arguments[] = {&numbers, &(int8_t){0}, &(int64_t){1}};
  struct {
    ze_base_desc_t base;
    ze_bool_t is_cooperative;
  } how = {{COOPERATIVE_DESC}};
  for (; how.is_cooperative < 2; ++how.is_cooperative)
    MUST(zeCommandListAppendLaunchKernelWithArguments(immediate, sum, one, one, arguments, &how, NULL, 0, NULL));
}

static void *copy_after(void *event) {
  List list = immediate_list(ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS);
  MUST(zeCommandListAppendMemoryCopy(list, numbers + 1, &ten, sizeof ten, NULL, 1, (Event *)&event));
  return NULL;
}

// Another thread is in a blocking copy, which runs right behind the kernel.
static void blocking_copy(void) {
  Event event = new_event();
  pthread_t thread;
  MUST(pthread_create(&thread, NULL, copy_after, event));
  sleep(1);
  MUST(zeCommandListAppendLaunchKernel(immediate, sum, &one, event, 0, NULL) || pthread_join(thread, NULL));
  launch(immediate);
}

// Earlier work waits for an event that the program signals after the launch.
static void host_event(void) {
  Event event = new_event();
  List list = ordinary_list(0);
  MUST(zeCommandListAppendMemoryCopy(list, numbers + 1, &ten, sizeof ten, NULL, 1, &event) || zeCommandListClose(list));
  MUST(zeCommandListImmediateAppendCommandListsExp(immediate, 1, &list, NULL, 0, NULL));
  launch(immediate);
  MUST(zeEventHostSignal(event));
  launch(immediate);
}

static void *signal_later(void *event) {
  sleep(1);
  List list = immediate_list(ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS);
  MUST(zeCommandListAppendSignalEvent(list, event));
  return NULL;
}

// A blocking launch waits for a command that another thread has yet to append.
static void blocking_launch(void) {
  Event event = new_event();
  pthread_t thread;
  MUST(pthread_create(&thread, NULL, signal_later, event));
  List list = immediate_list(ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS);
  MUST(zeCommandListAppendLaunchKernel(list, sum, &one, NULL, 1, &event) || pthread_join(thread, NULL));
  numbers[1] = numbers[0];
}

static void blocking_submission(void) {
  ze_command_queue_handle_t queue;
  ze_command_queue_desc_t wanted = {ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, .mode = ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS};
  MUST(zeCommandQueueCreate(context, device, &wanted, &queue));
  MUST(zeCommandQueueExecuteCommandLists(queue, 1, (List[]){list_with_extension()}, NULL));
}

static void imported_memory(void) {
  void *theirs;
  MUST(zeMemOpenIpcHandle(context, device, (ze_ipc_mem_handle_t){0}, 0, &theirs));
  aim(theirs);
  launch(immediate);
}

// Three pages, of which the last is made accessible later, and then is the first one again.
static void changing_mappings(void) {
  char *start;
  ze_physical_mem_handle_t physical;
  ze_physical_mem_desc_t wanted = {ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC, .size = 3 * PAGE};
  const ze_memory_access_attribute_t all = ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE;
  MUST(zeVirtualMemReserve(context, NULL, 8 * PAGE, (void **)&start));
  MUST(zePhysicalMemCreate(context, device, &wanted, &physical));
  MUST(zeVirtualMemMap(context, start, 2 * PAGE, physical, 0, all));
  char *last = start + 2 * PAGE;
  MUST(zeVirtualMemMap(context, last, PAGE, physical, 2 * PAGE, all));
  aim((int *)start);
  for (int step = 0; step < 2; ++step) {
    MUST(zeVirtualMemSetAccessAttribute(context, last, PAGE, step ? all : ZE_MEMORY_ACCESS_ATTRIBUTE_NONE));
    launch(immediate);
  }
  finish(immediate);
  MUST(zeVirtualMemUnmap(context, last, PAGE) || zeVirtualMemMap(context, last, PAGE, physical, 0, all));
  launch(immediate);
  MUST(zeCommandListAppendMemoryCopy(immediate, numbers, last, sizeof(int), NULL, 0, NULL));
}

// Launches with memory of which most was never written.
static void unwritten_memory(void) {
  int *memory[2];
  ze_host_mem_alloc_desc_t on_host = {ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
  ze_device_mem_alloc_desc_t on_device = {ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
  MUST(zeMemAllocHost(context, &on_host, 64, 0, (void **)&memory[0]));
  MUST(zeMemAllocShared(context, &on_device, &on_host, 64, 0, device, (void **)&memory[1]));
  for (int i = 0; i < 2; ++i) {
    *memory[i] = 0;
    aim(memory[i]);
    launch(immediate);
  }
}

#define SCENARIO(name)                                                                                                 \
  if (!strcmp(argv[1], #name))                                                                                         \
  name()

int main(int argc, char **argv) {
  // A deadlock fails the test.
  alarm(120);
  open_device();
  sum = kernel(argv[2], "_ZTS3Sum");
  immediate = immediate_list(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS);
  MUST(zeMemAllocHost(context, &(ze_host_mem_alloc_desc_t){ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC}, 8, 0, (void **)&numbers));
  numbers[0] = numbers[1] = 0;
  aim(numbers);
  SCENARIO(plain);
  SCENARIO(extension_command);
  SCENARIO(extension_submission);
  SCENARIO(unrecordable_launches);
  SCENARIO(capture);
  SCENARIO(extension_capture);
  SCENARIO(cooperative);
  SCENARIO(blocking_copy);
  SCENARIO(host_event);
  SCENARIO(blocking_launch);
  SCENARIO(blocking_submission);
  SCENARIO(imported_memory);
  SCENARIO(changing_mappings);
  SCENARIO(unwritten_memory);
  finish(immediate);
  printf("%d %d\n", numbers[0], numbers[1]);
}
