//! The numbers of LLVM's `LLVMBitCodes.h`, as far as they are read.

/// The ids of blocks.
pub mod block {
    pub const INFO: u64 = 0;
    pub const MODULE: u64 = 8;
    pub const ATTRIBUTE_LISTS: u64 = 9;
    pub const ATTRIBUTE_GROUPS: u64 = 10;
    pub const CONSTANTS: u64 = 11;
    pub const FUNCTION: u64 = 12;
    pub const TYPES: u64 = 17;
    pub const STRING_TABLE: u64 = 23;
}

/// The records of the block information.
pub mod info {
    pub const SET_BLOCK_ID: u64 = 1;
}

/// The records of a module.
pub mod module {
    pub const TRIPLE: u64 = 2;
    pub const VARIABLE: u64 = 7;
    pub const FUNCTION: u64 = 8;
    pub const ALIAS: u64 = 14;
}

/// The calling conventions of kernels.
pub mod convention {
    pub const PTX_KERNEL: u64 = 71;
    pub const SPIR_KERNEL: u64 = 76;
    pub const AMDGPU_KERNEL: u64 = 91;
}

/// The records of the type table, with their fields.
pub mod ty {
    /// The count of types. It is no type itself.
    pub const COUNT: u64 = 1;
    pub const VOID: u64 = 2;
    pub const FLOAT: u64 = 3;
    pub const DOUBLE: u64 = 4;
    /// `[bits]`
    pub const INTEGER: u64 = 7;
    /// `[pointee, address space]`
    pub const TYPED_POINTER: u64 = 8;
    pub const HALF: u64 = 10;
    /// `[length, element]`
    pub const ARRAY: u64 = 11;
    /// `[length, element]`
    pub const VECTOR: u64 = 12;
    /// `[is packed, members…]`
    pub const ANONYMOUS_STRUCT: u64 = 18;
    /// The characters of the next struct's name. It is no type itself.
    pub const STRUCT_NAME: u64 = 19;
    /// `[is packed, members…]`
    pub const NAMED_STRUCT: u64 = 20;
    /// `[is variadic, result, parameters…]`
    pub const FUNCTION: u64 = 21;
    pub const BFLOAT: u64 = 23;
    /// `[address space]`
    pub const OPAQUE_POINTER: u64 = 25;
}

/// The forms of an attribute within its group, with the fields that follow each.
pub mod attribute_form {
    /// `[key]`
    pub const FLAG: u64 = 0;
    /// `[key, value]`
    pub const INTEGER: u64 = 1;
    /// `[characters…, 0]`
    pub const STRING: u64 = 3;
    /// `[characters…, 0, characters…, 0]`
    pub const STRING_WITH_VALUE: u64 = 4;
    /// `[key]`
    pub const ABSENT_TYPE: u64 = 5;
    /// `[key, type]`
    pub const TYPE: u64 = 6;
}

/// The keys of attributes.
pub mod attribute {
    pub const BY_VALUE: u64 = 3;
    pub const BY_REFERENCE: u64 = 69;
}

/// The records of a constants block.
pub mod constant {
    /// The type of the constants that follow. It is no value itself.
    pub const SET_TYPE: u64 = 1;
    pub const INTEGER: u64 = 4;
    pub const FLOAT: u64 = 6;
}

/// The records of a function's body.
pub mod function {
    pub const DECLARE_BLOCKS: u64 = 1;
    pub const BINARY: u64 = 2;
    pub const CAST: u64 = 3;
    pub const EXTRACT_ELEMENT: u64 = 6;
    pub const INSERT_ELEMENT: u64 = 7;
    pub const SHUFFLE: u64 = 8;
    pub const RETURN: u64 = 10;
    pub const BRANCH: u64 = 11;
    pub const SWITCH: u64 = 12;
    pub const UNREACHABLE: u64 = 15;
    pub const LOAD: u64 = 20;
    pub const EXTRACT_VALUE: u64 = 26;
    pub const INSERT_VALUE: u64 = 27;
    pub const COMPARE: u64 = 28;
    pub const SELECT: u64 = 29;
    pub const DEBUG_LOCATION_AGAIN: u64 = 33;
    pub const CALL: u64 = 34;
    pub const DEBUG_LOCATION: u64 = 35;
    pub const FENCE: u64 = 36;
    pub const ELEMENT_POINTER: u64 = 43;
    pub const STORE: u64 = 44;
    pub const ATOMIC_STORE: u64 = 45;
    pub const OPERAND_BUNDLE: u64 = 55;
    pub const UNARY: u64 = 56;
    pub const FREEZE: u64 = 58;
    pub const ATOMIC_UPDATE: u64 = 59;
    /// The records about variables and labels are numbered from this to the next.
    pub const FIRST_DEBUG_RECORD: u64 = 61;
    pub const LAST_DEBUG_RECORD: u64 = 65;
}
