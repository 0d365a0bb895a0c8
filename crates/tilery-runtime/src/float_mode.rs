//! The per-thread register that sets rounding and the treatment of subnormals.

/// MXCSR on x86-64, FPCR on AArch64, and nothing elsewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FloatMode(u64);

impl FloatMode {
    /// The same, with subnormal operands and results taken as zero.
    pub fn flushing(self) -> Self {
        Self(self.0 | if cfg!(target_arch = "aarch64") { 1 << 24 } else { 0x8040 })
    }

    /// Runs `work` in this mode, and restores the one before even if it panics.
    pub fn during<T>(self, work: impl FnOnce() -> T) -> T {
        struct Restore(FloatMode);
        impl Drop for Restore {
            fn drop(&mut self) {
                self.0.install();
            }
        }
        let _restore = Restore(Self::current());
        self.install();
        work()
    }
}

#[cfg(target_arch = "x86_64")]
impl FloatMode {
    pub fn current() -> Self {
        let mut bits = 0u32;
        // SAFETY: this writes four bytes, to `bits`.
        unsafe { std::arch::asm!("stmxcsr [{}]", in(reg) &raw mut bits, options(nostack)) };
        Self(bits.into())
    }

    pub fn install(self) {
        let bits = self.0 as u32;
        // SAFETY: the bits are valid for this register, and this crate's Rust does no float arithmetic.
        unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &raw const bits, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
impl FloatMode {
    pub fn current() -> Self {
        let bits;
        // SAFETY: this only reads a register.
        unsafe { std::arch::asm!("mrs {}, fpcr", out(reg) bits, options(nostack)) };
        Self(bits)
    }

    pub fn install(self) {
        // SAFETY: the bits are valid for this register, and this crate's Rust does no float arithmetic.
        unsafe { std::arch::asm!("msr fpcr, {}", in(reg) self.0, options(nostack)) };
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
impl FloatMode {
    pub fn current() -> Self {
        Self(0)
    }

    pub fn install(self) {}
}
