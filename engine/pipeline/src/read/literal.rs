//! Bytes that are expected next. A short run is compared as one word, which a call to `memcmp` would outweigh.

pub(crate) struct Literal {
    bytes: Box<[u8]>,
    /// The first sixteen bytes, and which of those there are.
    word: u128,
    mask: u128,
}

impl Literal {
    pub fn new(bytes: &[u8]) -> Literal {
        let head = bytes.iter().take(16);
        let (word, mask) = head.rfold((0, 0), |(word, mask), byte| {
            (word << 8 | u128::from(*byte), mask << 8 | 0xff)
        });
        Literal {
            bytes: bytes.into(),
            word,
            mask,
        }
    }

    /// What follows it, if `rest` begins with it.
    #[inline(always)]
    pub fn strip<'a>(&self, rest: &'a [u8]) -> Option<&'a [u8]> {
        match rest.first_chunk() {
            Some(head) if self.bytes.len() <= 16 => {
                if u128::from_le_bytes(*head) & self.mask != self.word {
                    return None;
                }
                Some(&rest[self.bytes.len()..])
            }
            _ => rest.strip_prefix(&*self.bytes),
        }
    }
}
