//! The happens-before relation between commands.
//!
//! Commands that touch memory are numbered as they run. Only the last [`WINDOW`] of them can still be in flight, so the
//! commands that happen before some point fit into one word.

pub(crate) const WINDOW: u64 = u128::BITS as u64;

/// The commands that are complete at some point, by the dependencies that the program gave.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct CommandSet {
    newest: u64,
    /// Bit `n` stands for the command `newest - n`.
    bits: u128,
}

impl CommandSet {
    /// Has only this command.
    pub(crate) fn of(command: u64) -> CommandSet {
        CommandSet { newest: command, bits: 1 }
    }

    pub(crate) fn union(self, other: CommandSet) -> CommandSet {
        let newest = self.newest.max(other.newest);
        let aligned = |past: CommandSet| past.bits.unbounded_shl((newest - past.newest).min(WINDOW) as u32);
        CommandSet { newest, bits: aligned(self) | aligned(other) }
    }

    /// The answer is only right for a command within the window.
    pub(crate) fn contains(self, command: u64) -> bool {
        self.newest.checked_sub(command).is_some_and(|age| age < WINDOW && self.bits >> age & 1 != 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_union_has_the_commands_of_both_and_none_between() {
        let past = CommandSet::of(3).union(CommandSet::of(130)).union(CommandSet::default());
        assert_eq!(Vec::from_iter((0..200).filter(|&command| past.contains(command))), [3, 130]);
    }

    #[test]
    fn a_command_leaves_the_window() {
        assert!(!CommandSet::of(3).union(CommandSet::of(3 + WINDOW)).contains(3));
        assert_eq!(CommandSet::of(3).union(CommandSet::of(u64::MAX)), CommandSet::of(u64::MAX));
    }
}
