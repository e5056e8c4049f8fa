// Command lists, queues, events and fences.
#include "driver.h"
#include <pthread.h>
#include <time.h>
#include <unistd.h>

// Places in the loader's tables, for functions that are later than the headers.
enum { HOST_SYNCHRONIZE = 28, LAUNCH_WITH_ARGUMENTS = 37, IMMEDIATE_APPEND_LISTS = 1 };
enum { BEGIN_CAPTURE = 45, END_CAPTURE = 48, APPEND_GRAPH = 50 };
// These are later too.
enum { COOPERATIVE_DESC = 0x20036, GRAPH_CAPTURE_UNSUPPORTED = 0x78000025 };

// A fence is one too.
struct _ze_event_handle_t {
  _Atomic bool is_signalled;
  uint64_t start, end;
};

struct Command {
  enum { WAIT, SIGNAL, RESET, COPY, FILL, LAUNCH } kind;
  ze_event_handle_t event;
  char *to;
  const char *from;
  size_t size, pattern_size;
  ze_kernel_handle_t kernel;
  ze_group_count_t groups;
};

// A queue is an immediate list.
struct _ze_command_list_handle_t {
  bool is_immediate, is_synchronous, is_closed;
  struct Command *commands;
  size_t length, done;
  // When its last kernel started.
  uint64_t start;
  ze_command_list_handle_t next_queue;
  cl_event running;
  // While it captures: the graph, which is an ordinary list, and its answer to a wait.
  ze_command_list_handle_t graph;
  ze_result_t refusal;
};
typedef ze_command_list_handle_t List;
typedef ze_event_handle_t Event;

static List queues;
static bool is_lost;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static uint64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000ull + time.tv_nsec;
}

// Whether its kernel has yet to end, after a wait that is long enough for any that does not wait for the host.
static bool is_running(List queue) {
  enum { NANOSECONDS = 200000000 };
  for (cl_int status; queue->running; usleep(20)) {
    clGetEventInfo(queue->running, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    is_lost |= status < 0;
    if (status <= CL_COMPLETE)
      queue->running = NULL;
    else if (now() - queue->start > NANOSECONDS)
      return true;
  }
  return false;
}

static void run(List queue, struct Command command) {
  switch (command.kind) {
  case WAIT:
    break;
  case SIGNAL:
    command.event->start = (uint32_t)queue->start;
    command.event->end = (uint32_t)now();
    command.event->is_signalled = true;
    break;
  case RESET:
    command.event->is_signalled = false;
    break;
  case COPY:
    memmove(command.to, command.from, command.size);
    break;
  case FILL:
    for (size_t i = 0; i < command.size; ++i)
      command.to[i] = command.from[i % command.pattern_size];
    break;
  case LAUNCH:
    queue->start = now();
    queue->running = start_kernel(command.kernel, command.groups);
    is_lost |= !queue->running;
  }
}

static bool can_go_on(List queue) {
  struct Command *next = &queue->commands[queue->done];
  return !is_running(queue) && queue->done < queue->length && (next->kind != WAIT || next->event->is_signalled);
}

bool run_commands(void) {
  pthread_mutex_lock(&lock);
  for (List queue = queues; queue;) {
    if (can_go_on(queue)) {
      run(queue, queue->commands[queue->done++]);
      queue = queues;
    } else
      queue = queue->next_queue;
  }
  bool is_busy = false;
  for (List queue = queues; queue; queue = queue->next_queue)
    is_busy |= queue->running != NULL;
  pthread_mutex_unlock(&lock);
  return is_busy;
}

// Waits for an event, or else for a queue.
static ze_result_t wait_for(Event event, List queue, uint64_t timeout) {
  for (uint64_t start = now();; usleep(1000)) {
    run_commands();
    if (is_lost)
      return ZE_RESULT_ERROR_DEVICE_LOST;
    pthread_mutex_lock(&lock);
    bool has_ended = event ? event->is_signalled : queue->done == queue->length && !queue->running;
    pthread_mutex_unlock(&lock);
    if (has_ended)
      return OK;
    if (now() - start >= timeout)
      return ZE_RESULT_NOT_READY;
  }
}

static ze_result_t wait_for_event(Event event, uint64_t timeout) { return wait_for(event, NULL, timeout); }
static ze_result_t query_event(Event event) { return wait_for(event, NULL, 0); }

static ze_result_t wait_for_queue(List queue, uint64_t timeout) {
  return queue->graph ? queue->refusal : wait_for(NULL, queue, timeout);
}

static void push(List list, struct Command command) {
  pthread_mutex_lock(&lock);
  list->commands = realloc(list->commands, (list->length + 1) * sizeof command);
  list->commands[list->length++] = command;
  pthread_mutex_unlock(&lock);
}

// Appends commands that follow some events, and that another follows.
static ze_result_t append(List list, const struct Command *commands, size_t length, Event signal, uint32_t count,
                          Event *waits) {
  if (list->graph)
    list = list->graph;
  if (list->is_closed)
    return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  for (uint32_t i = 0; i < count; ++i)
    push(list, (struct Command){WAIT, waits[i]});
  for (size_t i = 0; i < length; ++i)
    push(list, commands[i]);
  if (signal)
    push(list, (struct Command){SIGNAL, signal});
  return list->is_synchronous ? wait_for_queue(list, -1) : OK;
}

static ze_result_t barrier(List list, Event signal, uint32_t count, Event *waits) {
  return append(list, NULL, 0, signal, count, waits);
}

static ze_result_t append_signal(List list, Event event) { return barrier(list, event, 0, NULL); }
static ze_result_t append_waits(List list, uint32_t count, Event *waits) { return barrier(list, NULL, count, waits); }
static ze_result_t append_reset(List list, Event event) { return append(list, &(struct Command){RESET, event}, 1, 0, 0, 0); }

static ze_result_t copy(List list, void *to, const void *from, size_t size, Event signal, uint32_t count, Event *waits) {
  if (is_out_of_bounds(to, size) || is_out_of_bounds(from, size))
    return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  return append(list, &(struct Command){COPY, .to = to, from, size}, 1, signal, count, waits);
}

static size_t row_start(const ze_copy_region_t *region, size_t pitch, size_t slice_pitch, uint32_t y, uint32_t z) {
  return (region->originZ + z) * slice_pitch + (region->originY + y) * pitch + region->originX;
}

static ze_result_t copy_region(List list, void *to, const ze_copy_region_t *target, uint32_t to_pitch,
                               uint32_t to_slice, const void *from, const ze_copy_region_t *source, uint32_t from_pitch,
                               uint32_t from_slice, Event signal, uint32_t count, Event *waits) {
  append_waits(list, count, waits);
  for (uint32_t z = 0; z == 0 || z < source->depth; ++z)
    for (uint32_t y = 0; y < source->height; ++y)
      copy(list, to + row_start(target, to_pitch, to_slice, y, z),
           from + row_start(source, from_pitch, from_slice, y, z), source->width, NULL, 0, NULL);
  return append_signal(list, signal);
}

static ze_result_t fill(List list, void *to, const void *pattern, size_t pattern_size, size_t size, Event signal,
                        uint32_t count, Event *waits) {
  struct Command command = {FILL, .to = to, memcpy(malloc(pattern_size), pattern, pattern_size), size, pattern_size};
  return append(list, &command, 1, signal, count, waits);
}

static ze_result_t launch_cooperative(List list, ze_kernel_handle_t kernel, const ze_group_count_t *groups, Event signal,
                                      uint32_t count, Event *waits) {
  struct Command command = {LAUNCH, .groups = *groups};
  *NEW(command.kernel) = *kernel;
  return append(list, &command, 1, signal, count, waits);
}

static ze_result_t launch(List list, ze_kernel_handle_t kernel, const ze_group_count_t *groups, Event signal,
                          uint32_t count, Event *waits) {
  if (kernel->must_cooperate)
    return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  return launch_cooperative(list, kernel, groups, signal, count, waits);
}

static ze_result_t launch_multiple(List list, uint32_t length, ze_kernel_handle_t *kernels, const uint32_t *how_many,
                                   const ze_group_count_t *groups, Event signal, uint32_t count, Event *waits) {
  append_waits(list, count, waits);
  for (uint32_t i = 0; i < *how_many; ++i)
    launch(list, kernels[i], &groups[i], NULL, 0, NULL);
  return append_signal(list, signal);
}

// The size of a group is three numbers too. An argument that is local memory points to its size.
static ze_result_t launch_with_arguments(List list, ze_kernel_handle_t kernel, ze_group_count_t groups,
                                         ze_group_count_t size, void **arguments, const ze_base_desc_t *next,
                                         Event signal, uint32_t count, Event *waits) {
  memcpy(kernel->group, (size_t[]){size.groupCountX, size.groupCountY, size.groupCountZ}, sizeof kernel->group);
  for (uint32_t i = 0; i < kernel->count; ++i) {
    if (kernel->parameters[i].kind == LOCAL)
      set_argument(kernel, i, *(size_t *)arguments[i], NULL);
    else
      set_argument(kernel, i, kernel->parameters[i].size, arguments[i]);
  }
  bool is_cooperative = next && (int)next->stype == COOPERATIVE_DESC && *(const bool *)(next + 1);
  return (is_cooperative ? launch_cooperative : launch)(list, kernel, &groups, signal, count, waits);
}

static ze_result_t append_lists(List queue, uint32_t length, List *lists, Event signal, uint32_t count, Event *waits) {
  barrier(queue, NULL, count, waits);
  for (uint32_t i = 0; i < length; ++i) {
    if (!lists[i]->is_closed)
      return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    append(queue, lists[i]->commands, lists[i]->length, NULL, 0, NULL);
  }
  return append_signal(queue, signal);
}

static ze_result_t execute(List queue, uint32_t length, List *lists, Event fence) {
  return append_lists(queue, length, lists, fence, 0, NULL);
}

static ze_result_t write_word(List list, const void *how, void *to, uint64_t value) {
  return fill(list, to, &(uint32_t){value}, sizeof(uint32_t), sizeof(uint32_t), NULL, 0, NULL);
}

static ze_result_t begin_capture(List list) {
  NEW(list->graph);
  list->refusal = GRAPH_CAPTURE_UNSUPPORTED;
  return OK;
}

// Intel's driver answered so while graphs were only an extension.
static ze_result_t begin_capture_exp(List list) {
  begin_capture(list);
  list->refusal = ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  return OK;
}

static ze_result_t end_capture(List list, const void *next, List *graph) {
  *graph = list->graph;
  list->graph = NULL;
  return OK;
}

static ze_result_t end_capture_exp(List list, List *graph, const void *next) { return end_capture(list, next, graph); }

// A graph needs no instance here.
static ze_result_t append_graph(List list, List graph, const void *next, Event signal, uint32_t count, Event *waits) {
  return append(list, graph->commands, graph->length, signal, count, waits);
}

void *list_extension(const char *name) {
  const struct {
    const char *name;
    void *function;
  } all[] = {{"zexCommandListAppendWriteToMemory", write_word},
             {"zeCommandListAppendLaunchKernelWithArguments", launch_with_arguments},
             {"zeCommandListImmediateAppendCommandListsExp", append_lists},
             {"zeCommandListBeginGraphCaptureExp", begin_capture_exp},
             {"zeCommandListEndGraphCaptureExp", end_capture_exp},
             {"zeCommandListAppendGraphExp", append_graph}};
  for (size_t i = 0; i < sizeof all / sizeof *all; ++i)
    if (!strcmp(all[i].name, name))
      return all[i].function;
  return NULL;
}

static ze_result_t create_list(ze_context_handle_t context, ze_device_handle_t device,
                               const ze_command_list_desc_t *wanted, List *to) {
  NEW(*to);
  return OK;
}

static ze_result_t create_queue(ze_context_handle_t context, ze_device_handle_t device,
                                const ze_command_queue_desc_t *wanted, List *to) {
  pthread_mutex_lock(&lock);
  *NEW(*to) = (struct _ze_command_list_handle_t){true, wanted->mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS, .next_queue = queues};
  queues = *to;
  pthread_mutex_unlock(&lock);
  return OK;
}

static ze_result_t close_list(List list) {
  list->is_closed = !list->is_immediate;
  return OK;
}

static ze_result_t reset_list(List list) {
  if (!list->is_immediate)
    *list = (struct _ze_command_list_handle_t){0};
  return OK;
}

static ze_result_t create_pool(ze_context_handle_t context, const ze_event_pool_desc_t *wanted, uint32_t count,
                               ze_device_handle_t *devices, ze_event_pool_handle_t *to) {
  *to = malloc(1);
  return OK;
}

static ze_result_t create_event(void *pool_or_queue, const void *wanted, Event *to) {
  NEW(*to);
  return OK;
}

static ze_result_t signal_event(Event event) {
  event->is_signalled = true;
  return OK;
}

static ze_result_t reset_event(Event event) {
  event->is_signalled = false;
  return OK;
}

static ze_result_t timestamps(Event event, ze_kernel_timestamp_result_t *to) {
  to->global = to->context = (ze_kernel_timestamp_data_t){event->start, event->end};
  return event->is_signalled ? OK : ZE_RESULT_NOT_READY;
}

TABLE(CommandList, ze_command_list_dditable_t) {
  *table = (ze_command_list_dditable_t){
      create_list, create_queue, succeed, close_list, reset_list, .pfnAppendBarrier = barrier,
      .pfnAppendMemoryCopy = copy, .pfnAppendMemoryCopyRegion = copy_region, .pfnAppendMemoryFill = fill,
      .pfnAppendSignalEvent = append_signal, .pfnAppendWaitOnEvents = append_waits,
      .pfnAppendEventReset = append_reset, .pfnAppendLaunchKernel = launch,
      .pfnAppendLaunchCooperativeKernel = launch_cooperative, .pfnAppendLaunchMultipleKernelsIndirect = launch_multiple};
  if (version >= ZE_MAKE_VERSION(1, 14)) {
    ((void **)table)[HOST_SYNCHRONIZE] = wait_for_queue;
    ((void **)table)[LAUNCH_WITH_ARGUMENTS] = launch_with_arguments;
  }
  if (version >= ZE_MAKE_VERSION(1, 17)) {
    ((void **)table)[BEGIN_CAPTURE] = begin_capture;
    ((void **)table)[END_CAPTURE] = end_capture;
    ((void **)table)[APPEND_GRAPH] = append_graph;
  }
  return OK;
}

TABLE(CommandListExp, void *) {
  table[IMMEDIATE_APPEND_LISTS] = append_lists;
  return OK;
}

TABLE(CommandQueue, ze_command_queue_dditable_t) {
  *table = (ze_command_queue_dditable_t){(void *)create_queue, succeed, (void *)execute, (void *)wait_for_queue};
  return OK;
}

TABLE(EventPool, ze_event_pool_dditable_t) {
  *table = (ze_event_pool_dditable_t){create_pool, succeed};
  return OK;
}

TABLE(Event, ze_event_dditable_t) {
  *table = (ze_event_dditable_t){(void *)create_event, succeed, signal_event, wait_for_event, query_event, reset_event, timestamps};
  return OK;
}

TABLE(Fence, ze_fence_dditable_t) {
  *table = (ze_fence_dditable_t){(void *)create_event, succeed, (void *)wait_for_event, (void *)query_event, (void *)reset_event};
  return OK;
}
