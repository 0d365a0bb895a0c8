//! This machine's peak rates, measured with small kernels that go through the whole compiler.
//!
//! See Williams, Waterman and Patterson, "Roofline: an insightful visual performance model for
//! multicore architectures" (CACM 2009).

use tilery_opt::Schedule;
use tilery_opt::report::Work;
use tilery_program::DType;
use tilery_runtime::RunError;

use super::Result;
use super::bench::Measurement;
use crate::Kernel;
use crate::explain::words::quantity;
use crate::host::{Array, Value};
use crate::pipeline::Setting;

/// The chains are many and interlocked, so that no operation waits for the one before it.
const PROBES: &str = "
def stream(a, b, repeats):
    for _ in range(repeats):
        a += b

def polynomials(a, b, repeats):
    for _ in range(repeats):
        chains = [b + (k + 1) for k in range(12)]
        for _ in (0,) * 8:
            chains = [chains[k] * b + chains[k - 1] for k in range(12)]
        a += sum(chains[1:], chains[0])
";
/// A probe repeats its sweep until it has moved about this much for each thread.
const BYTES_PER_CALL: usize = 64 << 20;
const BAR_WIDTH: f64 = 30.0;

pub struct Roofline {
    /// What each bandwidth is, and its bytes a second.
    bandwidths: Vec<(String, f64)>,
    /// Likewise in flops a second. The last of each list is the one that binds the kernel.
    peaks: Vec<(String, f64)>,
}

impl Roofline {
    /// The peaks that matter to `kernel`, each timed for `seconds`.
    pub fn measure(kernel: &Measurement, seconds: f64) -> Result<Self> {
        let Setting { ref host, threads, fastmath } = kernel.setting;
        let is_single = 2.0 * kernel.work.single_flops > kernel.work.flops;
        let prober =
            Prober { threads, seconds, dtype: if is_single { DType::F32 } else { DType::F64 } };
        let (cache, memory) =
            (threads * host.l2_bytes / 2, (threads << 25).clamp(1 << 28, 1 << 31));
        let mut sizes = vec![("level 2 cache", cache), ("memory", memory)];
        if kernel.footprint < memory as f64 {
            sizes.push(("at this size", (kernel.footprint as usize).max(host.l1_bytes / 2)));
        }
        let bandwidth = |(name, bytes): (&str, usize)| {
            let rate = prober.rates("stream", bytes, false)?.bytes;
            Ok((format!("{name} ({})", quantity(bytes as f64, "B")), rate))
        };
        let peak = |fuses: bool| {
            let name = format!("{} {} FMA", prober.dtype, if fuses { "with" } else { "without" });
            Ok((name, prober.rates("polynomials", cache, fuses)?.flops))
        };
        let modes = [(true, host.has_fma), (false, !(fastmath && host.has_fma))];
        Ok(Self {
            bandwidths: sizes.into_iter().map(bandwidth).collect::<Result<_>>()?,
            peaks: modes
                .into_iter()
                .filter(|it| it.1)
                .map(|it| peak(it.0))
                .collect::<Result<_>>()?,
        })
    }

    /// The peaks, how much of each the kernel reaches, and which one limits it.
    pub fn place(&self, kernel: &Measurement) -> String {
        let rates = kernel.work.times(kernel.fastest().recip());
        let mut text = format!("\n{:<40}  The kernel's share\n", "This machine's peaks");
        let mut section = |roofs: &[(String, f64)], rate: f64, unit: &str| {
            for (name, peak) in roofs {
                let bar = "#".repeat(((rate / peak).min(1.0) * BAR_WIDTH).round() as usize);
                let (share, peak) = (100.0 * rate / peak, quantity(*peak, unit));
                text += &format!("  {name:<24}{peak:>14}  |{bar:<30}| {share:>3.0}%\n");
            }
            roofs.last().map_or(0.0, |(_, peak)| rate / peak)
        };
        let traffic = section(&self.bandwidths, rates.bytes, "B/s");
        let arithmetic = section(&self.peaks, rates.flops, "flop/s");
        let limit = if traffic > arithmetic { "Bandwidth" } else { "Arithmetic" };
        let verdict = match kernel.work {
            Work { is_partial: true, .. } => {
                "The data decide some of the work, which is not counted, so these shares are lower bounds.".into()
            }
            Work { flops, integer_operations, .. } if integer_operations > flops => {
                "Most of the arithmetic is on integers, for which there is no roof here.".into()
            }
            _ => format!("{limit} is the lower roof, and the kernel reaches {:.0}% of it.", 100.0 * traffic.max(arithmetic)),
        };
        format!("{text}\n{verdict}\n")
    }
}

struct Prober {
    threads: usize,
    seconds: f64,
    dtype: DType,
}

impl Prober {
    /// The work in one second of a probe whose two arrays take `bytes` together.
    fn rates(&self, name: &str, bytes: usize, fastmath: bool) -> Result<Work> {
        let kernel = Kernel::from_source(PROBES, name)?.fastmath(fastmath).threads(self.threads)?;
        let size = self.dtype.bytes();
        let (shape, strides) = ([(bytes / 2 / size).max(2) as i64], [size as i64]);
        // Pages that were never written would all be one page. These bytes make small floats.
        let array = || {
            let fill = |cells: &mut [u8]| {
                cells.fill(0x3f);
                Ok::<_, RunError>(())
            };
            Array::new((self.dtype, &shape, &strides), fill).map(Value::Array)
        };
        let repeats = (self.threads * BYTES_PER_CALL / bytes.max(1)).clamp(2, 10_000) as i64;
        let arguments = [array()?, array()?, Value::python(repeats)];
        let sweeps = Schedule { depth: Some(0), ..Schedule::default() };
        let probe =
            Measurement::of(&kernel, &arguments.map(|it| (None, it)), Some(sweeps), self.seconds)?;
        Ok(probe.work.times(probe.fastest().recip()))
    }
}
