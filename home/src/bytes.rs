//! Sizes as people read them.

/// `512 bytes`, `640 kB`, `1.5 GB`, in powers of 1,024.
pub fn byte_size(bytes: u64) -> String {
    let power = (bytes.checked_ilog2().unwrap_or(0) / 10).min(4);
    let size = format!("{:.1}", bytes as f64 / (1u64 << (10 * power)) as f64);
    format!("{} {}", size.trim_end_matches(".0"), ["bytes", "kB", "MB", "GB", "TB"][power as usize])
}
