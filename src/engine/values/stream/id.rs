//! The id of a stream's entry.

/// Ordered by time, and then by sequence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id {
    pub millis: u64,
    pub sequence: u64,
}

impl Id {
    /// No entry has it, so it also stands for "none".
    pub const ZERO: Self = Self::new(0, 0);
    pub const MAX: Self = Self::new(u64::MAX, u64::MAX);

    pub const fn new(millis: u64, sequence: u64) -> Self {
        Self { millis, sequence }
    }

    pub fn next(self) -> Option<Self> {
        self.number().checked_add(1).map(Self::of_number)
    }

    pub fn previous(self) -> Option<Self> {
        self.number().checked_sub(1).map(Self::of_number)
    }

    pub fn number(self) -> u128 {
        u128::from(self.millis) << 64 | u128::from(self.sequence)
    }

    pub fn of_number(number: u128) -> Self {
        Self::new((number >> 64) as u64, number as u64)
    }
}

/// Room for the text of an id.
pub struct IdText([u8; 41]);

impl Default for IdText {
    fn default() -> Self {
        Self([0; 41])
    }
}

impl IdText {
    #[inline]
    pub fn format(&mut self, id: Id) -> &[u8] {
        let dash = self.put(0, id.millis);
        self.0[dash] = b'-';
        let end = self.put(dash + 1, id.sequence);
        &self.0[..end]
    }

    #[inline]
    fn put(&mut self, at: usize, number: u64) -> usize {
        let mut digits = itoa::Buffer::new();
        let digits = digits.format(number).as_bytes();
        self.0[at..at + digits.len()].copy_from_slice(digits);
        at + digits.len()
    }
}
