//! Building and launching on one OpenCL device.
//!
//! Memory is Intel's USM, or else SVM: a pointer inside a struct needs a real address, which a
//! `cl_mem` does not have.

use super::api::{self, Core, Handle, Usm, Variables};
use crate::base::view::{little_endian, text, until_nul};
use crate::launch::driver::{Attempt, Session, Value, c_string, timed};
use crate::launch::plan::{Grid, Program, Status};
use crate::spirv;
use std::ffi::CStr;
use std::ptr::{null, null_mut};
use std::time::Duration;

const BLOCKING: u32 = 1;
const READ_WRITE: u64 = 1;
const MAX_ALLOCATION: u32 = 0x1010;
const BUILD_LOG: u32 = 0x1183;
const SVM_POINTERS: u32 = 0x11b6;
const INDIRECT_ACCESS: [u32; 3] = [0x4200, 0x4201, 0x4202];

pub struct Queue {
    api: Core,
    usm: Option<Usm>,
    variables: Option<Variables>,
    device: Handle,
    context: Handle,
    queue: Handle,
    /// The last one is the executable.
    programs: Vec<Handle>,
    allocations: Vec<u64>,
}

fn check(status: Status, doing: &str, code: i32) -> Attempt {
    if code == 0 { Ok(()) } else { Err(status.because(format_args!("cannot {doing}: {}", api::error_name(code)))) }
}

/// Calls a function that returns a new object, and its error code through a pointer.
fn create<T>(status: Status, doing: &str, call: impl FnOnce(*mut i32) -> T) -> Attempt<T> {
    let mut code = 0;
    let created = call(&mut code);
    check(status, doing, code).map(|()| created)
}

impl Queue {
    pub fn open(api: Core, platform: Handle, device: Handle) -> Attempt<Queue> {
        let context = create(Status::Unsupported, "make a context", |code| unsafe {
            (api.clCreateContext)(null(), 1, &device, null(), null(), code)
        })?;
        let queue = create(Status::Unsupported, "make a queue", |code| unsafe {
            (api.clCreateCommandQueueWithProperties)(context, device, null(), code)
        })?;
        let extension =
            |name: &CStr| unsafe { (api.clGetExtensionFunctionAddressForPlatform)(platform, name.as_ptr()) };
        let (usm, variables) = unsafe { (Usm::load(extension).ok(), Variables::load(extension).ok()) };
        Ok(Queue { api, usm, variables, device, context, queue, programs: Vec::new(), allocations: Vec::new() })
    }

    fn executable(&self) -> Handle {
        self.programs.last().copied().unwrap_or(null_mut())
    }

    fn add_module(&mut self, code: &[u8]) -> Attempt<Handle> {
        let program = create(Status::BuildFailed, "load the image", |error| unsafe {
            match code.starts_with(spirv::MAGIC) {
                true => (self.api.clCreateProgramWithIL)(self.context, code.as_ptr(), code.len(), error),
                false => (self.api.clCreateProgramWithBinary)(
                    self.context,
                    1,
                    &self.device,
                    &code.len(),
                    &code.as_ptr(),
                    null_mut(),
                    error,
                ),
            }
        })?;
        self.programs.push(program);
        Ok(program)
    }

    fn with_log(&self, program: Handle, doing: &str, code: i32) -> Attempt {
        check(Status::BuildFailed, doing, code).map_err(|failure| {
            let log = api::query(|size, answer, needed| unsafe {
                (self.api.clGetProgramBuildInfo)(program, self.device, BUILD_LOG, size, answer, needed)
            });
            failure.status.because(format!("{}\n{}", failure.message, text(until_nul(&log))).trim_end())
        })
    }

    fn kernel(&self, name: &str) -> Attempt<Handle> {
        create(Status::BuildFailed, "find the kernel", |code| unsafe {
            (self.api.clCreateKernel)(self.executable(), c_string(name).as_ptr(), code)
        })
    }

    fn copy(&self, to: u64, from: u64, size: usize) -> Attempt {
        let copy = self.usm.map_or(self.api.clEnqueueSVMMemcpy, |usm| usm.clEnqueueMemcpyINTEL);
        check(Status::Fault, "copy a buffer", unsafe { copy(self.queue, BLOCKING, to, from, size, 0, null(), null()) })
    }

    fn variables(&self) -> Attempt<Variables> {
        self.variables.ok_or_else(|| Status::Unsupported.because("the driver gives no access to device globals"))
    }
}

impl Session for Queue {
    fn build(&mut self, program: &Program) -> Attempt {
        let api = self.api;
        self.programs.drain(..).for_each(|old| _ = unsafe { (api.clReleaseProgram)(old) });
        let modules = program.modules.iter().map(|code| self.add_module(code)).collect::<Attempt<Vec<_>>>()?;
        for (id, value) in &program.constants {
            let code =
                unsafe { (api.clSetProgramSpecializationConstant)(modules[0], *id, value.len(), value.as_ptr()) };
            check(Status::BuildFailed, "set a specialization constant", code)?;
        }
        if let [only] = modules[..] {
            let options = c_string(&format!("{} {}", program.compile_options, program.link_options));
            return self.with_log(only, "build the image", unsafe {
                (api.clBuildProgram)(only, 1, &self.device, options.as_ptr(), null(), null())
            });
        }
        let (compile, link) = (c_string(&program.compile_options), c_string(&program.link_options));
        for &module in &modules {
            let code = unsafe {
                (api.clCompileProgram)(module, 1, &self.device, compile.as_ptr(), 0, null(), null(), null(), null())
            };
            self.with_log(module, "compile an image", code)?;
        }
        let (count, mut code) = (modules.len() as u32, 0);
        let linked = unsafe {
            (api.clLinkProgram)(
                self.context,
                1,
                &self.device,
                link.as_ptr(),
                count,
                modules.as_ptr(),
                null(),
                null(),
                &mut code,
            )
        };
        self.programs.extend(Some(linked).filter(|linked| !linked.is_null()));
        self.with_log(self.executable(), "link the images", code)
    }

    fn load(&mut self, kernel: &str) -> Attempt {
        self.kernel(kernel).map(|kernel| _ = unsafe { (self.api.clReleaseKernel)(kernel) })
    }

    fn allocate(&mut self, size: usize) -> Attempt<u64> {
        // SVM gives no cause.
        let mut code = 0;
        let address = match self.usm {
            Some(usm) => unsafe { (usm.clDeviceMemAllocINTEL)(self.context, self.device, null(), size, 0, &mut code) },
            None => unsafe { (self.api.clSVMAlloc)(self.context, READ_WRITE, size, 0) },
        };
        if address == 0 {
            let limit = little_endian(&api::query(|size, answer, needed| unsafe {
                (self.api.clGetDeviceInfo)(self.device, MAX_ALLOCATION, size, answer, needed)
            }));
            let cause = match code {
                _ if size as u64 > limit => format!("the device takes at most {limit} in one allocation"),
                0 => "the device is out of memory".to_owned(),
                _ => api::error_name(code),
            };
            return Err(Status::Unsupported.because(format_args!("cannot allocate {size} bytes: {cause}")));
        }
        self.allocations.push(address);
        Ok(address)
    }

    fn free_all(&mut self) {
        for address in self.allocations.drain(..) {
            match self.usm {
                Some(usm) => _ = unsafe { (usm.clMemBlockingFreeINTEL)(self.context, address) },
                None => unsafe { (self.api.clSVMFree)(self.context, address) },
            }
        }
    }

    fn write(&mut self, address: u64, data: &[u8]) -> Attempt {
        self.copy(address, data.as_ptr() as u64, data.len())
    }

    fn read(&mut self, address: u64, data: &mut [u8]) -> Attempt {
        self.copy(data.as_mut_ptr() as u64, address, data.len())
    }

    fn write_global(&mut self, symbol: &str, data: &[u8]) -> Attempt {
        let (write, name) = (self.variables()?.clEnqueueWriteGlobalVariableINTEL, c_string(symbol));
        let code = unsafe {
            write(
                self.queue,
                self.executable(),
                name.as_ptr(),
                BLOCKING,
                data.len(),
                0,
                data.as_ptr(),
                0,
                null(),
                null(),
            )
        };
        check(Status::Unsupported, "write a device global", code)
    }

    fn read_global(&mut self, symbol: &str, offset: usize, data: &mut [u8]) -> Attempt {
        let (read, name) = (self.variables()?.clEnqueueReadGlobalVariableINTEL, c_string(symbol));
        let code = unsafe {
            read(
                self.queue,
                self.executable(),
                name.as_ptr(),
                BLOCKING,
                data.len(),
                offset,
                data.as_mut_ptr(),
                0,
                null(),
                null(),
            )
        };
        check(Status::Unsupported, "read a device global", code)
    }

    fn launch(&mut self, kernel: &str, values: &[Value], grid: &Grid, _scratch: u64) -> Attempt<Duration> {
        let (api, kernel) = (self.api, self.kernel(kernel)?);
        let set_pointer = self.usm.map_or(api.clSetKernelArgSVMPointer, |usm| usm.clSetKernelArgMemPointerINTEL);
        for (index, value) in (0..).zip(values) {
            let code = match value {
                Value::Bytes(bytes) => unsafe { (api.clSetKernelArg)(kernel, index, bytes.len(), bytes.as_ptr()) },
                Value::Local(size) => unsafe { (api.clSetKernelArg)(kernel, index, *size as usize, null()) },
                Value::Address(address) => unsafe { set_pointer(kernel, index, *address) },
            };
            check(Status::Unsupported, &format!("set parameter {index}"), code)?;
        }
        // The driver cannot see the pointers inside structs and device globals.
        match self.usm {
            Some(_) => INDIRECT_ACCESS.into_iter().for_each(|key| {
                _ = unsafe { (api.clSetKernelExecInfo)(kernel, key, 4, std::ptr::from_ref(&1u32).cast()) }
            }),
            None => {
                _ = unsafe {
                    (api.clSetKernelExecInfo)(
                        kernel,
                        SVM_POINTERS,
                        8 * self.allocations.len(),
                        self.allocations.as_ptr().cast(),
                    )
                }
            }
        }
        let sizes = |sizes: &Option<Vec<u64>>| sizes.as_ref().map_or(null(), |sizes| sizes.as_ptr());
        let time = timed(|| {
            let (dimensions, global) = (grid.global.len() as u32, grid.global.as_ptr());
            let code = unsafe {
                (api.clEnqueueNDRangeKernel)(
                    self.queue,
                    kernel,
                    dimensions,
                    sizes(&grid.offset),
                    global,
                    sizes(&grid.local),
                    0,
                    null(),
                    null(),
                )
            };
            check(Status::Unsupported, "launch the kernel", code)?;
            check(Status::Fault, "finish the kernel", unsafe { (api.clFinish)(self.queue) })
        });
        unsafe { (api.clReleaseKernel)(kernel) };
        time
    }
}
