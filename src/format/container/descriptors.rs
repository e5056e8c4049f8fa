//! Finding the descriptors that a host file passes to `__sycl_register_lib`.
//!
//! They have no section or symbol of their own, so they are found by their shape. That works the
//! same on a stripped file, under any linker, and without section headers.

use super::records::{Layout, Reader};
use super::{Found, bundle_section};
use crate::base::error::{Error, Result};
use crate::base::limits::Budget;
use crate::base::view::View;
use crate::format::host::{Host, Space};
use crate::model::image::{Image, Metadata, Offload, Origin};
use rayon::prelude::*;
use std::collections::{HashMap, HashSet};

/// The words that one thread searches at a time.
const CHUNK: usize = 1 << 15;

struct Descriptor<'a> {
    address: u64,
    records: View<'a>,
    layout: Layout,
}

pub fn read(host: &Host, found: &mut Found) {
    let reader = Reader { space: &host.space, budget: found.references };
    let (mut descriptors, all_records) = search(reader, &mut found.errors);
    if descriptors.len() > 1 {
        sort_by_constructor(host, &mut descriptors);
    }
    let mut records = Vec::new();
    for (number, descriptor) in descriptors.iter().enumerate() {
        if let Err(error) = reader.budget.spend(8 * descriptor.records.len()) {
            found.errors.push(error.or_at(descriptor.records.offset));
            break;
        }
        records.extend(
            descriptor.records.records(descriptor.layout.size).map(|record| (number, record, descriptor.layout)),
        );
    }

    let read = |(descriptor, record, layout): (usize, View, Layout)| {
        let mut image = Image {
            metadata: Metadata::of_origin(Origin::Registered { descriptor }),
            offset: record.offset,
            ..Image::default()
        };
        let metadata = reader.metadata(record, layout, &mut image);
        let payload = reader.payload(record, layout).map(|payload| found.attach(&mut image, payload));
        image.damage = payload.and(metadata).err().map(|error| error.or_at(record.offset));
        image
    };
    // A sound record that no descriptor leads to has lost its descriptor.
    let mut listed: Vec<u64> = records.iter().map(|(_, record, _)| record.offset).collect();
    listed.sort_unstable();
    let unlisted = all_records.into_iter().filter(|record| listed.binary_search(&record.offset).is_err());
    let lost = unlisted.filter_map(|record| {
        let image = read((descriptors.len(), record, reader.recognise(record)?));
        // Other data can start like a record, but does not go on like one.
        let is_sound =
            image.damage.is_none() && !image.storage.stored.is_empty() && !image.metadata.properties.sets.is_empty();
        let damage = Some(record.error(0, "no descriptor leads to this record, so the runtime will not see it"));
        is_sound.then(|| Image { damage, ..image })
    });
    let mut images: Vec<Image> = records.par_iter().copied().with_min_len(64).map(read).collect();
    images.extend(lost);
    found.images = images;
}

/// Every descriptor, and everything that starts like a record.
fn search<'a>(reader: Reader<'_, 'a>, errors: &mut Vec<Error>) -> (Vec<Descriptor<'a>>, Vec<View<'a>>) {
    let (mut descriptors, mut records) = (Vec::new(), Vec::new());
    for region in reader.space.regions().iter().filter(|region| region.may_hold_pointers) {
        if let Err(error) = reader.budget.spend(region.data.len()) {
            errors.push(error.or_at(region.data.offset));
            break;
        }
        let skip = region.address.wrapping_neg() % 8;
        let words = region.data.rest(skip).bytes.as_chunks::<8>().0;
        // Both structures start with a small version, two more bytes, and four zeros.
        // Pointers look half like that, so the tests are joined without a branch between them.
        let is_head = |word: u64| (word & 0xffff_ffff_0000_fffc == 0) & (word & 3 != 0) & (word > 0xffff);
        let heads = words.par_chunks(CHUNK).enumerate().flat_map_iter(|(chunk, words)| {
            (chunk * CHUNK..).zip(words).filter(|(_, word)| is_head(u64::from_le_bytes(**word))).map(|(index, _)| index)
        });
        let heads: Vec<usize> = heads.collect();
        for at in heads.into_iter().map(|index| skip + 8 * index as u64) {
            let data = region.data.rest(at);
            match descriptor(reader, data) {
                Ok(Some((records, layout))) => {
                    descriptors.push(Descriptor { address: region.address.wrapping_add(at), records, layout })
                }
                Ok(None) => records.push(data),
                Err(error) => errors.push(error),
            }
        }
    }
    (descriptors, records)
}

/// The records of the descriptor at the start of `data`; `None` if it is not one.
fn descriptor<'a>(reader: Reader<'_, 'a>, data: View) -> Result<Option<(View<'a>, Layout)>> {
    let (Ok(1), Ok(count), Ok(0), Ok(0)) = (data.u16(0), data.u16(2), data.u64(16), data.u64(24)) else {
        return Ok(None);
    };
    let Ok(Some(records)) = reader.space.follow(data, 8, "") else { return Ok(None) };
    // The first record may be the damaged one.
    let second = |size| reader.recognise(records.rest(size)).filter(|layout| layout.size == size && count > 1);
    let Some(layout) = reader.recognise(records).or_else(|| second(96)).or_else(|| second(80)) else { return Ok(None) };
    let records = records.slice(0, u64::from(count) * layout.size, "its record array");
    let records = records
        .map_err(|_| data.error(2, format_args!("a descriptor declares {count} images, more than the file holds")))?;
    Ok(Some((records, layout)))
}

/// The runtime registers in the order of the constructors, each of which loads one descriptor's
/// address within its first instructions. That is nearly always the order of the addresses too.
fn sort_by_constructor(host: &Host, descriptors: &mut [Descriptor]) {
    let addresses: HashSet<u64> = descriptors.iter().map(|descriptor| descriptor.address).collect();
    let mut ranks = HashMap::new();
    for (rank, slot) in host.constructors.records(8).enumerate() {
        let loaded = first_arguments(&host.space, slot).find(|address| addresses.contains(address));
        ranks.extend(loaded.map(|address| (address, rank)));
    }
    if ranks.len() == addresses.len() {
        descriptors.sort_by_key(|descriptor| ranks[&descriptor.address]);
    }
}

/// The constants that the x86-64 function behind `slot` may be loading into `rdi`.
fn first_arguments<'a>(space: &Space<'a>, slot: View) -> impl Iterator<Item = u64> + use<'a> {
    let start = space.pointer(slot, 0).unwrap_or(0);
    let code = space.at(start).unwrap_or_default();
    (0..24).filter_map(move |at| match *code.rest(at).bytes {
        [0x48, 0x8d, 0x3d, ..] => {
            Some(start.wrapping_add(at + 7).wrapping_add_signed((code.u32(at + 3).ok()? as i32).into()))
        }
        [0xbf, ..] => code.size32(at + 1).ok(),
        _ => None,
    })
}

/// Holds the images against `.tgtimg`, which has an address and a plain size for each, and
/// recovers those that the descriptors did not lead to.
pub fn cross_check(host: &Host, found: &mut Found, expansion: &Budget) {
    let Some(slots) = host.sections_named(&[".tgtimg"]).next() else { return };
    let by_offset: foldhash::HashMap<u64, usize> =
        found.images.iter().map(|image| (image.offset, image.index)).collect();
    // An image whose record has lost its payload is the same image as a slot that has lost its record.
    let mut without_payload =
        found.images.iter().filter(|image| image.damage.is_some() && image.storage.stored.is_empty()).count();
    let payloads: Vec<_> = host
        .sections
        .iter()
        .filter_map(|section| Some((section.data, bundle_section(&section.name)?)))
        .take(64)
        .collect();
    for slot in slots.data.records(16) {
        let (Ok(Some(data)), Ok(size)) = (host.space.follow(slot, 0, ""), slot.u64(8)) else { continue };
        if let Some(image) = by_offset.get(&data.offset).map(|&index| &mut found.images[index]) {
            if image.damage.is_none() && size != image.size && size != image.stored_size() {
                let message = format_args!("its record gives it {} bytes, but .tgtimg {size}", image.size);
                image.damage = Some(Error::at(image.offset, message));
            }
            continue;
        }
        if without_payload > 0 {
            without_payload -= 1;
            continue;
        }
        let holds = |section: &View| (section.offset..section.offset + section.len()).contains(&data.offset);
        let id = payloads.iter().find(|(section, _)| holds(section)).map(|(_, id)| id);
        let mut image = Image { index: found.images.len(), ..id.map(super::image_for).unwrap_or_default() };
        let frame = zstd::zstd_safe::find_frame_compressed_size(data.bytes).map_or(size, |frame| frame as u64);
        let payload = data.slice(0, frame.min(data.len()), "").unwrap_or_default();
        if let Err(error) = found.references.spend(payload.len()) {
            return found.errors.push(error.or_at(slot.offset));
        }
        found.attach(&mut image, payload);
        image.damage = image.inspect(expansion).err();
        // Intel's OpenMP images have slots too, and descriptors of another kind.
        if image.offload == Offload::Sycl {
            image.damage = Some(slot.error(0, "only .tgtimg leads to this image: its descriptor or record is damaged"));
        }
        found.images.push(image);
    }
}
