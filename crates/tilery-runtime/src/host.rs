//! What this machine offers: vectors, caches and cores.

use std::fs;
use std::num::NonZeroUsize;
use std::thread::available_parallelism;

use crate::{Error, settings};

/// The most threads that one call uses.
pub const MAX_THREADS: usize = 4096;

/// Small enough for any recent core, for systems that do not report their caches.
const ASSUMED_CACHE_BYTES: (usize, usize) = (32 << 10, 512 << 10);

/// A family of vector instructions. A CPU that has one has all the lesser ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Isa {
    /// 128-bit vectors: SSE2, NEON or whatever the C compiler makes of them.
    Generic,
    /// AVX2 with FMA.
    Avx2,
    /// AVX-512 F, VL, BW and DQ.
    Avx512,
}

impl Isa {
    /// Those that this CPU runs, best first.
    pub fn available() -> impl Iterator<Item = Self> {
        let best = Self::best();
        [Self::Avx512, Self::Avx2, Self::Generic].into_iter().filter(move |&isa| isa <= best)
    }

    /// The spelling that `TILERY_ISA` takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Generic => "generic",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
        }
    }

    fn best() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            if has!("avx2") && has!("fma") && has!("bmi2") {
                let wide = has!("avx512f") && has!("avx512vl") && has!("avx512bw");
                return if wide && has!("avx512dq") { Self::Avx512 } else { Self::Avx2 };
            }
        }
        Self::Generic
    }
}

/// The machine that kernels are built for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Host {
    pub isa: Isa,
    pub vector_bytes: usize,
    pub vector_registers: usize,
    pub has_fma: bool,
    /// One hardware thread's share of the level 1 data cache.
    pub l1_bytes: usize,
    /// One hardware thread's share of the level 2 cache.
    pub l2_bytes: usize,
    /// Some of its share of the level 3 cache if that is fast, and otherwise `l2_bytes`.
    pub outer_bytes: usize,
}

impl Host {
    /// This machine, as `TILERY_ISA` and `TILERY_CACHE_BYTES` adjust it.
    pub fn detect() -> Result<Self, Error> {
        let mut host = Self::with_isa(chosen_isa()?.unwrap_or_else(Isa::best));
        if let Some(sizes) = chosen_cache_bytes()? {
            (host.l1_bytes, host.l2_bytes) = sizes;
            host.outer_bytes = host.l2_bytes;
        }
        Ok(host)
    }

    /// This machine held to one of [`Isa::available`], whatever the environment says.
    pub fn with_isa(isa: Isa) -> Self {
        let is_arm = cfg!(target_arch = "aarch64");
        let (vector_bytes, vector_registers, has_fma) = match isa {
            Isa::Avx512 => (64, 32, true),
            Isa::Avx2 => (32, 16, true),
            Isa::Generic => (16, if is_arm { 32 } else { 16 }, is_arm),
        };
        let l1_bytes = cache_share(1).unwrap_or(ASSUMED_CACHE_BYTES.0);
        let l2_bytes = cache_share(2).unwrap_or(ASSUMED_CACHE_BYTES.1);
        let l3_bytes = cache_share(3).filter(|_| has_fast_l3()).unwrap_or(0);
        let outer_bytes = (l3_bytes * 3 / 4).clamp(l2_bytes, 8 * l2_bytes);
        Self { isa, vector_bytes, vector_registers, has_fma, l1_bytes, l2_bytes, outer_bytes }
    }
}

/// `TILERY_NUM_THREADS`, or else as many CPUs as the affinity mask and the cgroup quota allow.
///
/// It reads files, so keep the answer rather than asking before every call of a kernel.
pub fn default_threads() -> Result<usize, Error> {
    let expected = format!("a whole number from 1 to {MAX_THREADS}");
    let parse = |text: &str| text.parse().ok().filter(|count| (1..=MAX_THREADS).contains(count));
    let chosen = settings::parsed("TILERY_NUM_THREADS", &expected, parse)?;
    Ok(chosen.unwrap_or_else(|| available_parallelism().map_or(1, NonZeroUsize::get)))
}

fn chosen_isa() -> Result<Option<Isa>, Error> {
    let names: Vec<_> = Isa::available().map(Isa::name).collect();
    let expected = format!("one that this CPU runs: {}", names.join(", "));
    let parse = |text: &str| Isa::available().find(|isa| isa.name().eq_ignore_ascii_case(text));
    settings::parsed("TILERY_ISA", &expected, parse)
}

fn chosen_cache_bytes() -> Result<Option<(usize, usize)>, Error> {
    let expected = "the L1 and L2 sizes in bytes, such as `32768,1048576`";
    let size = |text: &str| text.trim().parse().ok().filter(|&bytes: &u32| bytes > 0);
    settings::parsed("TILERY_CACHE_BYTES", expected, |text| {
        let (l1, l2) = text.split_once(',')?;
        Some((size(l1)? as usize, size(l2)? as usize))
    })
}

/// AMD's serves a few cores at close to the speed of level 2. A Xeon's is barely faster than memory.
fn has_fast_l3() -> bool {
    #[cfg(target_arch = "x86_64")]
    return std::arch::x86_64::__cpuid(0).ebx.to_le_bytes() == *b"Auth";
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// The size of the first CPU's data cache at `level`, split among the CPUs that share it.
fn cache_share(level: u32) -> Option<usize> {
    (0..8).find_map(|index| {
        let read = |name: &str| {
            let path = format!("/sys/devices/system/cpu/cpu0/cache/index{index}/{name}");
            fs::read_to_string(path).ok().map(|text| text.trim().to_owned())
        };
        if read("level")?.parse() != Ok(level) || read("type")? == "Instruction" {
            return None;
        }
        let kibibytes: usize = read("size")?.strip_suffix('K')?.parse().ok()?;
        let map = read("shared_cpu_map")?;
        let sharers: u32 = map.chars().filter_map(|c| c.to_digit(16)).map(u32::count_ones).sum();
        (kibibytes << 10).checked_div(sharers as usize).filter(|&bytes| bytes > 0)
    })
}
