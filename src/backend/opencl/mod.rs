//! OpenCL devices that take SPIR-V: finding and describing them.

#![allow(unsafe_code)]
// SAFETY, for every block in this module and its children: each call gets pointers to live values of
// the types that `cl.h` declares, and handles that the driver returned. It all runs in the worker
// process, so a kernel or a driver that misbehaves takes only that down.

mod api;
mod session;

use crate::base::view::{View, text, until_nul};
use crate::launch::driver::{Attempt, Driver, Session};
use crate::runtime::device::{Backend, Device, Kind};
use api::{Core, Handle};
use std::ffi::c_void;

const INSTALL: &str = "for the CPU, `pip install intel-opencl-rt intel-cmplr-lib-rt`, then set LD_LIBRARY_PATH to their lib \
    folder and OCL_ICD_FILENAMES to the libintelocl.so in it; for an Intel GPU, install intel-opencl-icd";

const ALL_TYPES: u64 = 0xffff_ffff;
const TYPE: u32 = 0x1000;
const MAX_WORK_GROUP_SIZE: u32 = 0x1004;
const MAX_WORK_ITEM_SIZES: u32 = 0x1005;
const NAME: u32 = 0x102b;
const DRIVER_VERSION: u32 = 0x102d;
const EXTENSIONS: u32 = 0x1030;
const IL_VERSION: u32 = 0x105b;
const SUB_GROUP_SIZES: u32 = 0x4108;
const IP_VERSION: u32 = 0x4250;

struct OpenCl {
    api: Core,
    /// Each usable device, with its platform and its handle.
    devices: Vec<(Device, Handle, Handle)>,
    complaints: Vec<String>,
}

pub fn start() -> Result<Box<dyn Driver>, String> {
    let library =
        ["libOpenCL.so.1", "libOpenCL.so"].into_iter().find_map(|name| unsafe { libloading::Library::new(name) }.ok());
    let library = Box::leak(Box::new(library.ok_or_else(|| format!("libOpenCL.so.1 was not found; {INSTALL}"))?));
    let api = unsafe {
        Core::load(|name| {
            library.get::<*const c_void>(name.to_bytes_with_nul()).map_or(std::ptr::null(), |symbol| *symbol)
        })
    };
    let api = api.map_err(|name| format!("libOpenCL.so.1 lacks {name}; install a loader for OpenCL 2.2 or later"))?;

    let mut driver = OpenCl { api, devices: Vec::new(), complaints: Vec::new() };
    for platform in handles(|room, list, count| unsafe { (api.clGetPlatformIDs)(room, list, count) }) {
        for handle in
            handles(|room, list, count| unsafe { (api.clGetDeviceIDs)(platform, ALL_TYPES, room, list, count) })
        {
            let info = |key| {
                api::query(|size, answer, needed| unsafe { (api.clGetDeviceInfo)(handle, key, size, answer, needed) })
            };
            let device = describe(driver.devices.len(), info);
            match until_nul(&info(IL_VERSION)).is_empty() {
                true => driver.complaints.push(format!("the driver of {} does not take SPIR-V", device.name)),
                false => driver.devices.push((device, platform, handle)),
            }
        }
    }
    if driver.devices.is_empty() {
        driver.complaints.push(format!("no device takes SPIR-V; {INSTALL}"));
    }
    Ok(Box::new(driver))
}

fn handles(list: impl Fn(u32, *mut Handle, *mut u32) -> i32) -> Vec<Handle> {
    let (mut handles, mut count) = (vec![std::ptr::null_mut(); 64], 0);
    let is_listed = list(64, handles.as_mut_ptr(), &mut count) == 0;
    handles.truncate(if is_listed { count as usize } else { 0 });
    handles
}

fn describe(index: usize, info: impl Fn(u32) -> Vec<u8>) -> Device {
    let string = |key| text(until_nul(&info(key))).trim().to_owned();
    let sizes = |key| info(key).as_chunks().0.iter().map(|size| u64::from_le_bytes(*size)).collect::<Vec<_>>();
    let kind = match sizes(TYPE).first() {
        Some(kind) if kind & 2 != 0 => Kind::Cpu,
        Some(kind) if kind & 4 != 0 => Kind::Gpu,
        _ => Kind::Accelerator,
    };
    let extensions = string(EXTENSIONS);
    let has = |extension| extensions.split(' ').any(|name| name == extension);
    let intel_gpu = View::new(&info(IP_VERSION))
        .u32(0)
        .ok()
        .filter(|_| kind == Kind::Gpu)
        .map(crate::format::payload::intel::arch_of_packed_version);

    let mut device = Device::new(Backend::OpenCl, index, kind, string(NAME));
    device.set_aspects([
        ("fp16", has("cl_khr_fp16")),
        ("fp64", has("cl_khr_fp64")),
        ("atomic64", has("cl_khr_int64_base_atomics") && has("cl_khr_int64_extended_atomics")),
        ("ext_intel_esimd", intel_gpu.is_some()),
    ]);
    Device {
        arch: intel_gpu.or((kind == Kind::Cpu && cfg!(target_arch = "x86_64")).then(|| "x86_64".to_owned())),
        max_work_group_size: sizes(MAX_WORK_GROUP_SIZE).first().copied(),
        max_work_item_sizes: sizes(MAX_WORK_ITEM_SIZES).first_chunk().copied(),
        sub_group_sizes: Some(sizes(SUB_GROUP_SIZES).into_iter().map(|size| size as u32).collect())
            .filter(|sizes: &Vec<_>| !sizes.is_empty()),
        native_bfloat16: Some(has("cl_intel_bfloat16_conversions")),
        driver: Some(string(DRIVER_VERSION)),
        ..device
    }
}

impl Driver for OpenCl {
    fn devices(&self) -> (Vec<Device>, Vec<String>) {
        (self.devices.iter().map(|(device, ..)| device.clone()).collect(), self.complaints.clone())
    }

    fn open(&self, index: usize) -> Attempt<Box<dyn Session>> {
        let (_, platform, device) = self.devices[index];
        Ok(Box::new(session::Queue::open(self.api, platform, device)?))
    }
}
