//! Slims the libraries in a wheel, or in any other zip, one at a time. The other members are copied still compressed.

use super::library::Plan;
use super::record::{self, Checksum};
use super::{FileReport, SlimOptions, SlimReport};
use crate::Destination;
use crate::output::wrong_output;
use bytes::Bytes;
use foldhash::HashMap;
use imgtool_analysis::report::diff::OldAndNew;
use imgtool_base::limits::{Budget, MIB};
use imgtool_base::sys::files::map;
use imgtool_base::{Context, ErrorKind, Result, bail};
use imgtool_images::input::scan::{Progress, is_recognised, load, zip_directory};
use std::fs::File;
use std::io::{self, BufWriter, Cursor, Read, Write};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

/// Any zip may unpack to this many bytes, however small it is.
const UNPACKED_FLOOR: u64 = 2048 * MIB;
const MAX_RECORD: u64 = 256 * MIB;
/// The bytes that are deflated between two steps of the progress bar.
const CHUNK: usize = 1 << 20;
/// A signature of `RECORD` cannot be made again without its key.
const SIGNATURES: [&str; 2] = [".dist-info/RECORD.jws", ".dist-info/RECORD.p7s"];

type Zip = ZipArchive<Cursor<Bytes>>;

struct Slimmer<'a> {
    path: &'a str,
    input: Zip,
    writer: ZipWriter<BufWriter<&'a File>>,
    output: &'a Destination,
    options: &'a SlimOptions,
    progress: &'a dyn Progress,
    budget: Budget,
    /// The members that were written anew, by name.
    changed: HashMap<String, Checksum>,
    /// The members to report, by name.
    reports: Vec<(String, FileReport)>,
}

/// Writes the new zip to `file`, and reads it back.
pub(super) fn slim(
    path: &str,
    data: &Bytes,
    file: &File,
    output: &Destination,
    options: &SlimOptions,
    progress: &dyn Progress,
) -> Result<SlimReport> {
    let input = open(data).map_err(|error| error.within(path))?;
    let budget = Budget::expansion(data.len() as u64, UNPACKED_FLOOR);
    let (writer, changed, reports) = (ZipWriter::new(BufWriter::new(file)), HashMap::default(), Vec::new());
    let mut slimmer = Slimmer { path, input, writer, output, options, progress, budget, changed, reports };
    slimmer.write_members()?;

    let Slimmer { mut input, writer, changed, reports, .. } = slimmer;
    let mut buffered = writer.finish().map_err(|cause| output.cannot_write(cause))?;
    buffered.flush().map_err(|cause| output.cannot_write(cause))?;
    let written = map(file)?;
    let sizes = verify(&mut input, &written, &changed).map_err(|error| wrong_output(error).within(path))?;

    let (old, new) = (data.len() as u64, written.len() as u64);
    let mut report =
        SlimReport { old, new, zipped: OldAndNew { old, new }, zipped_is_exact: true, ..SlimReport::default() };
    for member in sizes.values() {
        report.installed += member.installed;
    }
    report.files = reports.into_iter().map(|(name, file)| FileReport { zipped: sizes[&name].zipped, ..file }).collect();
    Ok(report)
}

fn open(data: &Bytes) -> Result<Zip> {
    let zip = ZipArchive::new(Cursor::new(data.clone())).context(ErrorKind::Damaged, "bad or cut zip")?;
    if zip_directory(data).context(ErrorKind::Damaged, "bad or cut zip")?.len() != zip.len() {
        bail!(Unsupported, "several of its members have the same name");
    }
    Ok(zip)
}

/// What the directory of a zip says of a member.
struct Member {
    name: String,
    size: u64,
    zipped_size: u64,
    crc: u32,
    is_file: bool,
    options: SimpleFileOptions,
}

impl Member {
    fn of(zip: &mut Zip, index: usize) -> Result<Member> {
        let entry = zip.by_index_raw(index).context(ErrorKind::Damaged, "cannot open a member")?;
        let name = entry.name().context(ErrorKind::Damaged, "a member has a bad name")?.into_owned();
        let (size, zipped_size, crc) = (entry.size(), entry.compressed_size(), entry.crc32());
        Ok(Member { name, size, zipped_size, crc, is_file: entry.is_file(), options: entry.options() })
    }

    fn all(zip: &mut Zip) -> Result<Vec<Member>> {
        (0..zip.len()).map(|index| Member::of(zip, index)).collect()
    }
}

impl Slimmer<'_> {
    /// `RECORD` goes last, when the new hashes are known.
    fn write_members(&mut self) -> Result<()> {
        let members = Member::all(&mut self.input).map_err(|error| error.within(self.path))?;
        let comment = self.input.comment().into();
        self.writer.set_raw_comment(comment).map_err(|cause| self.output.cannot_write(cause))?;
        self.progress.expect(members.iter().map(|member| member.size).fold(0, u64::saturating_add));
        let is_own_record = |member: &Member| record::is_record(&member.name) && member.name.matches('/').count() == 1;
        for (index, member) in members.iter().enumerate().filter(|(_, member)| !is_own_record(member)) {
            self.write_member(index, member)?;
        }
        if !self.changed.is_empty()
            && members.iter().any(|member| SIGNATURES.iter().any(|name| member.name.ends_with(name)))
        {
            bail!(Unsupported, "{}: it is signed, and the signature would no longer fit; remove that first", self.path);
        }
        for (index, member) in members.iter().enumerate().filter(|(_, member)| is_own_record(member)) {
            self.write_record(index, member).map_err(|error| error.within(self.path))?;
        }
        Ok(())
    }

    fn write_member(&mut self, index: usize, member: &Member) -> Result<()> {
        let path = format!("{}!{}", self.path, member.name);
        let Some(data) = self.unpack(index, member).map_err(|error| error.within(&path))? else {
            self.progress.advance(member.size);
            return self.copy(index);
        };
        let mut plan = Plan::of_member(&path, data, self.options, self.progress)?;
        if plan.has_changes() {
            let (written, _) = plan.write_and_verify(&self.temporary_file()?, self.output, self.options)?;
            plan.report.new = written.len() as u64;
            self.add(member, &written)?;
        } else {
            self.copy(index)?;
        }
        if plan.is_notable {
            self.reports.push((member.name.clone(), plan.report));
        }
        Ok(())
    }

    /// Returns `None` if the member's first bytes show that it has no device code.
    fn unpack(&mut self, index: usize, member: &Member) -> Result<Option<Bytes>> {
        const CANNOT_UNPACK: &str = "cannot unpack the member";

        if !member.is_file {
            return Ok(None);
        }
        let open = |zip: &mut Zip| load::head(&mut zip.by_index(index)?);
        if !is_recognised(&open(&mut self.input).context(ErrorKind::Damaged, CANNOT_UNPACK)?) {
            return Ok(None);
        }
        self.budget.spend(member.size)?;
        let file = self.temporary_file()?;
        let mut buffered = BufWriter::with_capacity(CHUNK, &file);
        let stream = self.input.by_index(index).context(ErrorKind::Damaged, CANNOT_UNPACK)?;
        // Only a read past the end makes the zip reader check the CRC.
        let copied = io::copy(&mut stream.take(member.size.saturating_add(1)), &mut buffered);
        if copied.and_then(|size| buffered.flush().map(|()| size)).context(ErrorKind::Io, CANNOT_UNPACK)? != member.size
        {
            bail!(Damaged, "the member does not have the {} bytes it declares", member.size);
        }
        map(&file).map(Some)
    }

    /// It is beside the output, since the usual temporary folder may be in memory.
    fn temporary_file(&self) -> Result<File> {
        tempfile::tempfile_in(self.output.folder()).map_err(|cause| self.output.cannot_write(cause))
    }

    fn write_record(&mut self, index: usize, member: &Member) -> Result<()> {
        let mut old = Vec::new();
        let stream = self.input.by_index(index).context(ErrorKind::Damaged, "cannot unpack RECORD")?;
        stream.take(MAX_RECORD).read_to_end(&mut old).context(ErrorKind::Damaged, "cannot unpack RECORD")?;
        if old.len() as u64 != member.size {
            bail!(Limit, "its RECORD is not as long as it declares, or has more than {MAX_RECORD} bytes");
        }
        match record::updated(&old, |path| self.changed.get(path))? {
            Some(new) => self.add(member, &new),
            None => self.copy(index),
        }
    }

    fn copy(&mut self, index: usize) -> Result<()> {
        let entry = self.input.by_index_raw(index).context(ErrorKind::Damaged, self.path)?;
        self.writer.raw_copy_file(entry).map_err(|cause| self.output.cannot_write(cause))
    }

    /// The member keeps its date, its permissions and its method of compression.
    fn add(&mut self, member: &Member, data: &[u8]) -> Result<()> {
        let Slimmer { writer, progress, .. } = self;
        progress.expect(data.len() as u64);
        let deflate = || -> io::Result<()> {
            writer.start_file(&member.name, member.options)?;
            for chunk in data.chunks(CHUNK) {
                writer.write_all(chunk)?;
                progress.advance(chunk.len() as u64);
            }
            Ok(())
        };
        let (written, checksum) = rayon::join(deflate, || Checksum::of(data));
        written.map_err(|cause| self.output.cannot_write(cause))?;
        self.changed.insert(member.name.clone(), checksum);
        Ok(())
    }
}

struct MemberSizes {
    installed: OldAndNew,
    zipped: OldAndNew,
}

/// Requires that the new zip has each member of the old one: the same compressed bytes, or what was meant to replace them.
fn verify(old: &mut Zip, written: &Bytes, changed: &HashMap<String, Checksum>) -> Result<HashMap<String, MemberSizes>> {
    let mut new = open(written)?;
    let mut sizes = HashMap::default();
    for (index, before) in Member::all(old)?.into_iter().enumerate() {
        let Some(new_index) = new.index_for_name(&before.name) else { bail!(Damaged, "{} is gone", before.name) };
        let after = Member::of(&mut new, new_index)?;
        let is_right = match changed.get(&before.name) {
            Some(checksum) => new
                .by_index(new_index)
                .map_err(io::Error::from)
                .and_then(Checksum::of_stream)
                .is_ok_and(|found| found == *checksum),
            None => {
                (before.crc, before.size) == (after.crc, after.size)
                    && zipped_bytes(old, index) == zipped_bytes(&mut new, new_index)
            }
        };
        if !is_right {
            bail!(Damaged, "{} has other contents", before.name);
        }
        let installed = OldAndNew { old: before.size, new: after.size };
        sizes.insert(
            before.name,
            MemberSizes { installed, zipped: OldAndNew { old: before.zipped_size, new: after.zipped_size } },
        );
    }
    Ok(sizes)
}

fn zipped_bytes(zip: &mut Zip, index: usize) -> Option<Bytes> {
    let data = zip.clone().into_inner().into_inner();
    let entry = zip.by_index_raw(index).ok()?;
    let start = usize::try_from(entry.data_start()?).ok()?;
    Some(data.slice_ref(data.get(start..)?.get(..usize::try_from(entry.compressed_size()).ok()?)?))
}
