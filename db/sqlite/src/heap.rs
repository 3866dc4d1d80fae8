//! A connection holds the file's whole schema, which with our triggers on thousands of tables is most of
//! the process's memory. glibc keeps what a closed one has freed for the thread that opened it.

/// Hands that back to the system when it is dropped, which is to be after the connection.
pub struct Trim;

#[cfg(target_env = "gnu")]
#[allow(unsafe_code)]
impl Drop for Trim {
    fn drop(&mut self) {
        // SAFETY: this is glibc's declaration. It takes any size, and touches only memory that is free.
        unsafe extern "C" {
            safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}
