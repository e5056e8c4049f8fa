//! The file, function and source line of an address in the program's code.

use addr2line::Loader;
use foldhash::HashMap;
use imgtool_base::code::is_system_header;
use imgtool_device::Frame;
use std::ffi::{CStr, CString, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::ptr::NonNull;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

/// Makes `dladdr1` return the `link_map` of a file.
const RTLD_DL_LINKMAP: libc::c_int = 2;
/// This names the program even after its file has been replaced.
const PROGRAM: &str = "/proc/self/exe";
/// The starts of the names of libraries that are not the user's, although they may have debug information.
const SYSTEM_LIBRARIES: [&str; 9] =
    ["libc.", "libstdc++", "libgcc", "libpthread", "libgomp", "libffi", "_ctypes.", "libsycl", "libur_"];

/// The start of the loader's `link_map`.
#[repr(C)]
struct LinkMap {
    bias: usize,
    name: *const libc::c_char,
}

/// What the dynamic loader knows about an address of code.
#[derive(Default)]
pub(super) struct AddressInfo {
    /// Empty if the code is in no file.
    pub file: PathBuf,
    /// What the loader has added to the file's addresses.
    bias: usize,
    /// Empty unless the function is exported.
    pub symbol: String,
}

impl AddressInfo {
    /// Whether the name of its file starts with one of these.
    pub(super) fn is_in_library(&self, prefixes: &[&str]) -> bool {
        has_prefix(&self.file, prefixes)
    }
}

/// Looks for a function in a library that is loaded, and in those that this needs. The program itself has no such name.
pub(super) fn find_in_library(library: &Path, function: &CStr) -> Option<usize> {
    let path = CString::new(library.as_os_str().as_bytes())
        .ok()
        .filter(|_| library.file_name().is_some() && library != Path::new(PROGRAM))?;
    // SAFETY: both are C strings, and with this flag nothing is loaded, so no code runs.
    unsafe {
        let library = NonNull::new(libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD))?.as_ptr();
        let address = libc::dlsym(library, function.as_ptr()).addr();
        libc::dlclose(library);
        Some(address).filter(|&address| address != 0)
    }
}

/// The files of the loaded SYCL runtimes. A wheel may bundle one under another name than `libsycl.so`.
pub(super) fn sycl_runtimes() -> Vec<PathBuf> {
    extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, found: *mut c_void) -> libc::c_int {
        // SAFETY: the loader passes a file with its name, and the list that it was given below.
        let (name, found) = unsafe { (CStr::from_ptr((*info).dlpi_name), &mut *found.cast::<Vec<PathBuf>>()) };
        let path = Path::new(OsStr::from_bytes(name.to_bytes()));
        found.extend(has_prefix(path, &["libsycl"]).then(|| path.to_owned()));
        0
    }
    let mut found: Vec<PathBuf> = Vec::new();
    // SAFETY: the callback gets the type that it expects.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut found).cast()) };
    found
}

fn has_prefix(file: &Path, prefixes: &[&str]) -> bool {
    let name = file.file_name().unwrap_or_default().as_bytes();
    prefixes.iter().any(|prefix| name.starts_with(prefix.as_bytes()))
}

pub(super) fn look_up(address: usize) -> Arc<AddressInfo> {
    static KNOWN: LazyLock<Mutex<HashMap<usize, Arc<AddressInfo>>>> = LazyLock::new(Mutex::default);
    let known = || KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(code) = known().get(&address) {
        return Arc::clone(code);
    }
    // SAFETY: zeros are a valid `Dl_info`. On success, the map and the names belong to a file that is loaded.
    let code = Arc::new(unsafe {
        let (mut info, mut map): (libc::Dl_info, *mut c_void) = std::mem::zeroed();
        let text = |name: *const libc::c_char| if name.is_null() { c"" } else { CStr::from_ptr(name) };
        libc::dladdr1(address as *const c_void, &mut info, &mut map, RTLD_DL_LINKMAP);
        map.cast::<LinkMap>().as_ref().map_or_else(AddressInfo::default, |map| AddressInfo {
            file: if text(map.name).is_empty() {
                PROGRAM.into()
            } else {
                OsStr::from_bytes(text(map.name).to_bytes()).into()
            },
            bias: map.bias,
            symbol: text(info.dli_sname).to_string_lossy().into_owned(),
        })
    });
    known().insert(address, Arc::clone(&code));
    code
}

/// The frames of one instruction: several if it was inlined, one without a file if it only has a symbol, or else none.
pub(super) fn source_frames(address: usize) -> Vec<Frame> {
    static FILES: LazyLock<Mutex<HashMap<PathBuf, Option<Loader>>>> = LazyLock::new(Mutex::default);
    let code = look_up(address);
    let mut files = FILES.lock().unwrap_or_else(PoisonError::into_inner);
    let Some(file) = files.entry(code.file.clone()).or_insert_with(|| Loader::new(&code.file).ok()) else {
        return Vec::new();
    };
    let address = (address - code.bias) as u64;

    let mut frames = Vec::new();
    let mut inlined = file.find_frames(address).ok();
    while let Some(Ok(Some(frame))) = inlined.as_mut().map(addr2line::FrameIter::next) {
        let (path, line) = frame.location.map(|location| (location.file, location.line)).unwrap_or_default();
        let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
        frames.push(Frame {
            // This removes each "./", as the device's frames have none.
            file: path.map(|path| {
                PathBuf::from_iter(Path::new(path).components().filter(|part| *part != Component::CurDir))
                    .to_string_lossy()
                    .into_owned()
            }),
            line,
            function: name.as_deref().map(Frame::function_name),
            is_own: line.is_some()
                && path.is_some_and(|path| !is_system_header(path))
                && !code.is_in_library(&SYSTEM_LIBRARIES),
        });
    }
    if frames.is_empty() {
        // In a stripped library the nearest symbol is that of another function, and only the loader checks its size.
        let symbol =
            if code.file == Path::new(PROGRAM) { file.find_symbol(address) } else { Some(code.symbol.as_str()) };
        let function = symbol.filter(|symbol| !symbol.is_empty()).map(Frame::function_name);
        frames.extend(function.is_some().then_some(Frame { file: None, line: None, function, is_own: false }));
    }
    frames
}
