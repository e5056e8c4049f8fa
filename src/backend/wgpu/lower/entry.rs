//! The shader's entry point: built-in variables, and the kernel's arguments.

use super::memory::{Place, Space};
use super::module::Id;
use super::types::Shape;
use super::{ARGUMENTS, Lowered, Lowering, refuse};
use rspirv::spirv::{BuiltIn, StorageClass};

impl Lowering<'_, '_> {
    /// Returns the entry point, and where in the block of arguments each parameter starts and the last ends.
    pub(super) fn entry(&mut self, kernel: Id) -> Lowered<(String, Vec<u64>)> {
        let block = Place::fixed(Space::Global, u64::from(ARGUMENTS) << 32);
        let (mut arguments, mut offsets, mut end) = (Vec::new(), Vec::new(), 0u64);
        let mut local_sizes = self.launch.local_sizes.iter();
        for param in &self.module.function(kernel)?.params {
            let (ty, place) = (self.ty(param.id(0))?, block.offset(end));
            let size = if self.is_by_value(*param) { self.pointee(param.id(1))?.size } else { ty.size };
            match ty.shape {
                Shape::Pointer(Some(StorageClass::Workgroup), _) => {
                    let size = local_sizes.next().copied().unwrap_or(1024);
                    arguments.push(
                        Place::fixed(Space::Local, self.reserve(Space::Local, size, size.next_power_of_two().min(128)))
                            .address,
                    );
                }
                _ if self.is_by_value(*param) => arguments.push(place.address),
                _ => arguments
                    .extend(ty.scalars()?.into_iter().map(|(offset, scalar)| place.offset(offset).load(scalar))),
            }
            offsets.push(end);
            end = (end + size).next_multiple_of(8);
        }
        offsets.push(end);
        let (name, is_collective) = self.function(kernel)?;
        arguments.extend(is_collective.then(|| "true".to_owned()));
        for (builtin, address, ty) in std::mem::take(&mut self.builtins) {
            for (axis, (offset, scalar)) in ty.scalars()?.into_iter().take(4).enumerate() {
                let value = super::arithmetic::narrowed(scalar, &self.builtin(builtin, axis)?);
                self.emit(Place::fixed(Space::Private, address).offset(offset).store(scalar, &value));
            }
        }
        let [x, y, z] = self.launch.group;
        let head = "@builtin(local_invocation_id) inner: vec3u, @builtin(local_invocation_index) index: u32,\n        \
            @builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u";
        let entry = format!(
            "@compute @workgroup_size({x}, {y}, {z})\nfn main({head}) {{\n    item = index;\n    zero = groups.x >> 31u;\n    \
             is_only_group = all(groups == vec3(1u));\n{}    {name}({});\n    \
             if failure != 0u {{ atomicMax(&arena[0], failure); }}\n}}\n",
            self.body,
            arguments.join(", ")
        );
        Ok((entry, offsets))
    }

    /// One component of a built-in variable, as a `u64`.
    fn builtin(&self, number: u32, axis: usize) -> Lowered<String> {
        let (launch, lanes) = (self.launch, self.sub_group);
        let constant = |value: u64| format!("k64({value}lu)");
        let id = |axis: usize| format!("(u64(group[{axis}]) * {}lu + u64(inner[{axis}]))", launch.group[axis]);
        let size = |axis: usize| format!("(u64(groups[{axis}]) * {}lu)", launch.group[axis]);
        let below = |extra: u32| format!("lanes_below(index % {lanes}u + {extra}u)");
        let mask = |bits: String| match axis {
            0 | 1 => format!("(({bits}) & lanes_below(team_size({lanes}u))) >> {}u", 32 * axis),
            _ => constant(0),
        };
        Ok(match BuiltIn::from_u32(number) {
            Some(BuiltIn::SubgroupEqMask) => mask(format!("{} ^ {}", below(0), below(1))),
            Some(BuiltIn::SubgroupLtMask) => mask(below(0)),
            Some(BuiltIn::SubgroupLeMask) => mask(below(1)),
            Some(BuiltIn::SubgroupGeMask) => mask(format!("~{}", below(0))),
            Some(BuiltIn::SubgroupGtMask) => mask(format!("~{}", below(1))),
            _ if axis > 2 => constant(0),
            Some(BuiltIn::GlobalInvocationId) => format!("{} + {}lu", id(axis), launch.offset[axis]),
            Some(BuiltIn::GlobalSize) => size(axis),
            Some(BuiltIn::GlobalOffset) => constant(launch.offset[axis]),
            Some(BuiltIn::GlobalLinearId) => format!("({} * {} + {}) * {} + {}", id(2), size(1), id(1), size(0), id(0)),
            Some(BuiltIn::LocalInvocationId) => format!("u64(inner[{axis}])"),
            Some(BuiltIn::LocalInvocationIndex) => "u64(index)".to_owned(),
            Some(BuiltIn::WorkgroupId) => format!("u64(group[{axis}])"),
            Some(BuiltIn::NumWorkgroups) => format!("u64(groups[{axis}])"),
            Some(BuiltIn::WorkgroupSize | BuiltIn::EnqueuedWorkgroupSize) => constant(launch.group[axis]),
            Some(BuiltIn::WorkDim) => constant(launch.dimensions),
            Some(BuiltIn::SubgroupMaxSize) => constant(lanes),
            Some(BuiltIn::SubgroupSize) => format!("u64(team_size({lanes}u))"),
            Some(BuiltIn::NumSubgroups | BuiltIn::NumEnqueuedSubgroups) => constant(launch.items().div_ceil(lanes)),
            Some(BuiltIn::SubgroupId) => format!("u64(index / {lanes}u)"),
            Some(BuiltIn::SubgroupLocalInvocationId) => format!("u64(index % {lanes}u)"),
            other => {
                return refuse(format_args!(
                    "the built-in variable {}",
                    other.map_or(number.to_string(), |known| format!("{known:?}"))
                ));
            }
        })
    }
}
