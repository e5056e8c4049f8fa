//! The version, extensions and capabilities that a module declares.

use super::{Module, enumerants};
use imgtool_base::prose::elide;
use rspirv::grammar::OperandKind;
use rspirv::spirv::Op;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// `diff` compares the declarations once for each kernel, so they are capped, far above what any compiler writes.
const MAX_DECLARATIONS: usize = 512;
const MAX_NAME: usize = 128;

/// The extensions and capabilities that only `-g` adds.
pub const FOR_DEBUGGING: [&str; 3] = ["SPV_KHR_non_semantic_info", "SPV_INTEL_debug_module", "DebugInfoModuleINTEL"];

/// A module's version, and what it declares, in its order.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Features {
    pub version: String,
    pub extensions: Vec<String>,
    /// A capability that is newer than the grammar is named by its number.
    pub capabilities: Vec<String>,
}

impl Module<'_> {
    pub fn features(&self) -> &Features {
        self.features.get_or_init(|| Features::of(self))
    }
}

impl Features {
    fn of(module: &Module) -> Features {
        let version = format!("{}.{}", module.header.major, module.header.minor);
        let mut features = Features { version, ..Features::default() };
        for raw in module.instructions().take(MAX_DECLARATIONS).take_while(|raw| !raw.is(Op::MemoryModel)) {
            if raw.is(Op::Extension) {
                features.extensions.push(elide(&raw.string(0), MAX_NAME).into_owned());
            } else if raw.is(Op::Capability) {
                let name = enumerants::name(OperandKind::Capability, raw.word(0));
                features.capabilities.push(name.unwrap_or_else(|| raw.word(0).to_string()));
            }
        }
        features
    }
}
