//! A cursor over the bytes of a packet or an event. Each read gives `None` where they run out.

#[derive(Clone, Copy)]
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    #[inline]
    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    /// An unsigned number, low byte first.
    #[inline]
    pub fn little(&mut self, width: usize) -> Option<u64> {
        Some(self.take(width)?.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    #[inline]
    pub fn signed(&mut self, width: usize) -> Option<i64> {
        let unused = 64 - 8 * width;
        Some(((self.little(width)? << unused) as i64) >> unused)
    }

    /// An unsigned number, high byte first.
    #[inline]
    pub fn big(&mut self, width: usize) -> Option<u64> {
        Some(self.take(width)?.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// A number whose first byte gives its width.
    #[inline]
    pub fn packed(&mut self) -> Option<u64> {
        match self.byte()? {
            small @ ..=250 => Some(small.into()),
            252 => self.little(2),
            253 => self.little(3),
            254 => self.little(8),
            _ => None,
        }
    }

    /// Bytes after their packed length.
    #[inline]
    pub fn counted(&mut self) -> Option<&'a [u8]> {
        let length = self.packed()?;
        self.take(length.try_into().ok()?)
    }

    /// Bytes after a length of this width.
    #[inline]
    pub fn prefixed(&mut self, width: usize) -> Option<&'a [u8]> {
        let length = self.little(width)?;
        self.take(length.try_into().ok()?)
    }

    /// Bytes up to a zero, which is passed over.
    pub fn terminated(&mut self) -> Option<&'a [u8]> {
        let text = self.take(self.0.iter().position(|&byte| byte == 0)?);
        self.byte().and(text)
    }
}
