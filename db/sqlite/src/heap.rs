//! A connection holds the file's whole schema, which with our triggers on thousands of tables is most of
//! the process's memory. glibc keeps what a closed one has freed for the thread that opened it.

/// Hands that back to the system, before another connection takes as much again.
#[cfg(target_env = "gnu")]
#[allow(unsafe_code)]
pub fn trim() {
    // SAFETY: this is glibc's declaration. It takes any size, and touches only memory that is free.
    unsafe extern "C" {
        safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
    }
    malloc_trim(0);
}

#[cfg(not(target_env = "gnu"))]
pub fn trim() {}
