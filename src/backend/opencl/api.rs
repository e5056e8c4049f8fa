//! The OpenCL functions that are used, looked up at run time.

use std::ffi::{CStr, c_char, c_void};

pub type Handle = *mut c_void;
type Data = *const c_void;
type Text = *const c_char;

/// Declares a table of functions, each under its C name.
macro_rules! functions {
    ($table:ident { $($name:ident($($param:ty),*) $(-> $result:ty)?;)* }) => {
        #[allow(non_snake_case)]
        #[derive(Clone, Copy)]
        pub struct $table {
            $(pub $name: unsafe extern "C" fn($($param),*) $(-> $result)?,)*
        }

        impl $table {
            /// Fails with the name of the first function that `find` gives null for.
            ///
            /// # Safety
            /// `find` must give OpenCL's own function of each name, and that must stay loaded.
            pub unsafe fn load(find: impl Fn(&CStr) -> Data) -> Result<Self, &'static str> {
                let find = |name: &'static str| {
                    Some(find(&std::ffi::CString::new(name).unwrap_or_default())).filter(|address| !address.is_null()).ok_or(name)
                };
                Ok($table { $($name: unsafe {
                    std::mem::transmute::<Data, unsafe extern "C" fn($($param),*) $(-> $result)?>(find(stringify!($name))?)
                },)* })
            }
        }
    };
}

functions!(Core {
    clGetPlatformIDs(u32, *mut Handle, *mut u32) -> i32;
    clGetDeviceIDs(Handle, u64, u32, *mut Handle, *mut u32) -> i32;
    clGetDeviceInfo(Handle, u32, usize, *mut c_void, *mut usize) -> i32;
    clGetExtensionFunctionAddressForPlatform(Handle, Text) -> Data;
    clCreateContext(Data, u32, *const Handle, Data, Data, *mut i32) -> Handle;
    clCreateCommandQueueWithProperties(Handle, Handle, Data, *mut i32) -> Handle;
    clCreateProgramWithIL(Handle, *const u8, usize, *mut i32) -> Handle;
    clCreateProgramWithBinary(Handle, u32, *const Handle, *const usize, *const *const u8, *mut i32, *mut i32) -> Handle;
    clSetProgramSpecializationConstant(Handle, u32, usize, *const u8) -> i32;
    clBuildProgram(Handle, u32, *const Handle, Text, Data, Data) -> i32;
    clCompileProgram(Handle, u32, *const Handle, Text, u32, Data, Data, Data, Data) -> i32;
    clLinkProgram(Handle, u32, *const Handle, Text, u32, *const Handle, Data, Data, *mut i32) -> Handle;
    clGetProgramBuildInfo(Handle, Handle, u32, usize, *mut c_void, *mut usize) -> i32;
    clReleaseProgram(Handle) -> i32;
    clCreateKernel(Handle, Text, *mut i32) -> Handle;
    clReleaseKernel(Handle) -> i32;
    clSetKernelArg(Handle, u32, usize, *const u8) -> i32;
    clSetKernelExecInfo(Handle, u32, usize, Data) -> i32;
    clEnqueueNDRangeKernel(Handle, Handle, u32, *const u64, *const u64, *const u64, u32, Data, Data) -> i32;
    clFinish(Handle) -> i32;
    clSVMAlloc(Handle, u64, usize, u32) -> u64;
    clSVMFree(Handle, u64);
    clEnqueueSVMMemcpy(Handle, u32, u64, u64, usize, u32, Data, Data) -> i32;
    clSetKernelArgSVMPointer(Handle, u32, u64) -> i32;
});

functions!(Usm {
    clDeviceMemAllocINTEL(Handle, Handle, Data, usize, u32, *mut i32) -> u64;
    clMemBlockingFreeINTEL(Handle, u64) -> i32;
    clEnqueueMemcpyINTEL(Handle, u32, u64, u64, usize, u32, Data, Data) -> i32;
    clSetKernelArgMemPointerINTEL(Handle, u32, u64) -> i32;
});

functions!(Variables {
    clEnqueueWriteGlobalVariableINTEL(Handle, Handle, Text, u32, usize, usize, *const u8, u32, Data, Data) -> i32;
    clEnqueueReadGlobalVariableINTEL(Handle, Handle, Text, u32, usize, usize, *mut u8, u32, Data, Data) -> i32;
});

/// The answer to one of OpenCL's two-step queries; empty if the driver does not know it.
pub fn query(ask: impl Fn(usize, *mut c_void, *mut usize) -> i32) -> Vec<u8> {
    let mut size = 0;
    ask(0, std::ptr::null_mut(), &mut size);
    let mut answer = vec![0; size];
    if ask(size, answer.as_mut_ptr().cast(), std::ptr::null_mut()) == 0 { answer } else { Vec::new() }
}

pub fn error_name(code: i32) -> String {
    let name = match code {
        -4 => "MEM_OBJECT_ALLOCATION_FAILURE",
        -5 => "OUT_OF_RESOURCES",
        -6 => "OUT_OF_HOST_MEMORY",
        -11 => "BUILD_PROGRAM_FAILURE",
        -15 => "COMPILE_PROGRAM_FAILURE",
        -17 => "LINK_PROGRAM_FAILURE",
        -30 => "INVALID_VALUE",
        -42 => "INVALID_BINARY",
        -43 => "INVALID_BUILD_OPTIONS",
        -46 => "INVALID_KERNEL_NAME",
        -50 => "INVALID_ARG_VALUE",
        -51 => "INVALID_ARG_SIZE",
        -52 => "INVALID_KERNEL_ARGS",
        -54 => "INVALID_WORK_GROUP_SIZE",
        -55 => "INVALID_WORK_ITEM_SIZE",
        -59 => "INVALID_OPERATION",
        -61 => "INVALID_BUFFER_SIZE",
        _ => return format!("OpenCL error {code}"),
    };
    format!("CL_{name}")
}
