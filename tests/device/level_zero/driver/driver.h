// A Level Zero driver for the tests, which hands its work to the OpenCL CPU device. It has what the SYCL runtime and
// imgtool call, and no more.
//
// It runs a command only once something waits for it. So a caller that reads a result too early gets the wrong one.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <level_zero/ze_ddi.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define OK ZE_RESULT_SUCCESS
#define NEW(pointer) ((pointer) = calloc(1, sizeof *(pointer)))
// The loader asks a driver for each table of functions.
#define TABLE(name, type) ze_result_t zeGet##name##ProcAddrTable(ze_api_version_t version, type *table)

enum { MAX_GROUP = 512, MAX_COOPERATIVE_GROUPS = 4, PAGE = 64 << 10, MAX_PARAMETERS = 32, MAX_PARAMETER_BYTES = 256 };

extern struct OpenCl {
  cl_platform_id platform;
  cl_device_id device;
  cl_context context;
  cl_command_queue queue;
} opencl;

struct Parameter {
  enum { VALUE, POINTER, LOCAL } kind;
  size_t size;
  bool is_set;
  char bytes[MAX_PARAMETER_BYTES];
};

// A command keeps a copy of it, so a later change does not reach a launch that is appended already.
struct _ze_kernel_handle_t {
  cl_kernel kernel;
  // It stands for a kernel with a root-group barrier, which the CPU device cannot build.
  bool must_cooperate;
  cl_uint count;
  struct Parameter parameters[MAX_PARAMETERS];
  size_t group[3], offset[3];
};

ze_result_t set_argument(ze_kernel_handle_t kernel, uint32_t index, size_t size, const void *value);
// Null if it cannot start.
cl_event start_kernel(ze_kernel_handle_t kernel, ze_group_count_t groups);
// Runs every command that waits for nothing. Returns whether a slow kernel is still running.
bool run_commands(void);
// Whether these bytes start in one allocation or mapping and leave it, or are reserved and not accessible.
bool is_out_of_bounds(const char *start, size_t size);
// A function of a command list that only an extension has, or null.
void *list_extension(const char *name);
// For what has no effect here. The caller's arguments are ignored.
ze_result_t succeed();
