//! Where a kernel has changed a buffer, in words.

use imgtool_base::prose::{counted, grouped};
use imgtool_device::argument::Buffer;
use imgtool_launch::Written;

const MAX_RANGES: usize = 4;

/// Such as `3 of 1,000 values, at [0], [998..999]`. If none is among the `shown` first, some values follow.
pub(super) fn describe(written: &Written, buffer: &Buffer, shown: usize) -> String {
    if written.count == buffer.length() {
        return "every value".to_owned();
    }
    let spell =
        |&[first, last]: &[usize; 2]| if first == last { format!("[{first}]") } else { format!("[{first}..{last}]") };
    let mut places: Vec<String> = written.ranges.iter().take(MAX_RANGES).map(spell).collect();
    if written.ranges.len() > MAX_RANGES {
        places.push(format!("… [{}]", written.last));
    }
    let count = grouped(written.count as u64);
    let words = format!("{count} of {}, at {}", counted(buffer.length(), "value"), places.join(", "));
    if written.ranges[0][0] < shown {
        return words;
    }

    let element = buffer.element;
    let indexes = written.ranges.iter().flat_map(|&[first, last]| first..=last).take(shown);
    let numbers = indexes.filter_map(|index| element.numbers(&buffer.data[index * element.size..]).next());
    let values: Vec<String> = numbers.map(|number| element.text(number)).collect();
    let more = if written.count > values.len() { " …" } else { "" };
    format!("{words}: {}{more}", values.join(" "))
}
