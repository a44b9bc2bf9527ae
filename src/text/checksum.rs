//! A checksum that can be stored.

/// The 64-bit FNV-1a hash of `text`, in hexadecimal. Unlike the standard library's hashes, it never changes.
pub(crate) fn checksum(text: &str) -> String {
    let add = |sum: u64, byte: u8| (sum ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    format!("{:016x}", text.bytes().fold(0xcbf2_9ce4_8422_2325, add))
}
