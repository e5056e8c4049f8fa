// A program without SYCL, for `record`. It is given the SPIR-V of `Sum` and of `Tiled` from intel_gpu.cpp, and launches
// them in the ways that the SYCL runtime 2025.3 does not. It prints the number after each.
#include "caller.h"

int main(int argc, char **argv) {
  open_device();
  ze_kernel_handle_t sum = kernel(argv[1], "_ZTS3Sum"), tiled = kernel(argv[2], "_ZTS5Tiled");

  ze_command_queue_desc_t asynchronous = {ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC};
  ze_command_queue_handle_t queue;
  ze_command_list_handle_t immediate, other;
  MUST(zeCommandQueueCreate(context, device, &asynchronous, &queue));
  MUST(zeCommandListCreateImmediate(context, device, &asynchronous, &immediate));
  MUST(zeCommandListCreateImmediate(context, device, &asynchronous, &other));
  ze_event_handle_t event = new_event();
  int *numbers, ten = 10;
  MUST(zeMemAllocHost(context, &(ze_host_mem_alloc_desc_t){ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC}, 8, 0, (void **)&numbers));

  // With arguments, on an immediate list, after a copy on another.
  int8_t small = -3;
  int64_t large = 100;
  size_t local_size = 24;
  void *of_sum[] = {&numbers, &small, &large}, *of_tiled[] = {&numbers, &local_size};
  MUST(zeCommandListAppendMemoryCopy(other, numbers, &ten, sizeof ten, event, 0, NULL));
  MUST(zeCommandListAppendLaunchKernelWithArguments(immediate, sum, one, one, of_sum, NULL, NULL, 1, &event));
  MUST(zeCommandListHostSynchronize(immediate, UINT64_MAX));
  printf("%d\n", numbers[0]);

  // One list that runs twice, with a copy between its launches. The arguments change once they are appended.
  ze_command_list_handle_t list = ordinary_list(0);
  MUST(zeCommandListAppendLaunchKernelWithArguments(list, sum, one, one, of_sum, NULL, NULL, 0, NULL));
  large = 1000;
  MUST(zeCommandListAppendMemoryCopy(list, numbers + 1, numbers, sizeof ten, NULL, 0, NULL));
  ze_group_count_t groups = {2, 2, 1}, group = {3, 2, 1};
  MUST(zeCommandListAppendLaunchKernelWithArguments(list, tiled, groups, group, of_tiled, NULL, NULL, 0, NULL));
  MUST(zeCommandListClose(list));
  MUST(zeCommandQueueExecuteCommandLists(queue, 1, &list, NULL) || zeCommandQueueSynchronize(queue, UINT64_MAX));
  printf("%d %d\n", numbers[0], numbers[1]);
  MUST(zeCommandListImmediateAppendCommandListsExp(immediate, 1, &list, NULL, 0, NULL));
  MUST(zeCommandListHostSynchronize(immediate, UINT64_MAX));
  printf("%d %d\n", numbers[0], numbers[1]);

  // A list that is used again, and one that never runs.
  MUST(zeCommandListReset(list));
  MUST(zeCommandListAppendLaunchKernelWithArguments(list, sum, one, one, of_sum, NULL, NULL, 0, NULL));
  MUST(zeCommandListAppendLaunchKernelWithArguments(ordinary_list(0), sum, one, one, of_sum, NULL, NULL, 0, NULL));
  // And one that could be cloned.
  ze_command_list_handle_t both[] = {list, ordinary_list(CLONEABLE)};
  MUST(zeCommandListAppendLaunchKernelWithArguments(both[1], sum, one, one, of_sum, NULL, NULL, 0, NULL));
  MUST(zeCommandListClose(both[0]) || zeCommandListClose(both[1]));
  MUST(zeCommandQueueExecuteCommandLists(queue, 2, both, NULL) || zeCommandQueueSynchronize(queue, UINT64_MAX));
  printf("%d\n", numbers[0]);

  // A launch that waits for the program.
  MUST(zeEventHostReset(event));
  MUST(zeCommandListAppendLaunchKernelWithArguments(immediate, tiled, one, one, of_tiled, NULL, NULL, 1, &event));
  MUST(zeEventHostSignal(event) || zeCommandListHostSynchronize(immediate, UINT64_MAX));
  printf("%d\n", numbers[0]);
}
