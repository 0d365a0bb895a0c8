//! `tilery bench`.

use std::time::Instant;

use clap::Args;
use tilery_opt::Schedule;
use tilery_opt::report::Work;

use super::arguments::{Function, Given, Threads};
use super::roofline::Roofline;
use super::{Result, say, stopping};
use crate::explain::words::{self, counted, number, quantity};
use crate::host::Passed;
use crate::pipeline::Setting;
use crate::tune::rig::median;
use crate::{Kernel, Search, Signal};

const FEWEST_SAMPLES: usize = 3;

#[derive(Args)]
#[command(after_help = HELP)]
pub struct Bench {
    #[command(flatten)]
    function: Function,
    /// The function's arguments, as `run` takes them
    #[arg(value_name = "NAME=VALUE")]
    arguments: Vec<String>,
    #[command(flatten)]
    threads: Threads,
    /// The time to spend calling the function, which is called at least four times
    #[arg(long, value_name = "S", default_value_t = 2.0)]
    seconds: f64,
}

const HELP: &str = "\
Every call starts from the same arrays, and no file is written.

Example:
  tilery bench heat.py:heat u=@u.npy alpha=0.1 steps=200";

pub struct Measurement {
    title: String,
    pub setting: Setting,
    schedule: Schedule,
    pub work: Work,
    /// The bytes that the arrays of the largest pass take.
    pub footprint: f64,
    samples: Vec<f64>,
}

impl Bench {
    pub fn execute(self) -> Result<()> {
        Search { seconds: self.seconds, ..Search::default() }.check()?;
        let kernel = self.threads.of(self.function.kernel()?)?;
        let given = Given::parse(&kernel, &self.arguments, |_| Ok(None))?;
        let measured = Measurement::of(&kernel, &given.passed(), None, self.seconds)?;
        drop(given);
        say(&measured.summary())?;
        say(&Roofline::measure(&measured, self.seconds / 8.0)?.place(&measured))
    }
}

impl Measurement {
    /// With no `schedule`, it times the one that a call would use.
    pub fn of(
        kernel: &Kernel,
        arguments: &[Passed],
        schedule: Option<Schedule>,
        seconds: f64,
    ) -> Result<Self> {
        let listener = &mut |_: Signal| stopping::is_requested();
        kernel.with_jit(arguments, listener, |jit, call| {
            jit.study(call, |call, study| {
                let schedule = schedule.or(study.tuned()).unwrap_or_default();
                let report = study.report(call, schedule)?;
                let (setting, samples) = study.on_copies(call, |rig| {
                    let built =
                        rig.setting.build(&rig.setting.divisible_c(rig.program, schedule)?)?;
                    rig.sample(&built)?;
                    let (start, mut samples) = (Instant::now(), Vec::new());
                    while samples.len() < FEWEST_SAMPLES || start.elapsed().as_secs_f64() < seconds
                    {
                        samples.push(rig.sample(&built)?);
                    }
                    Ok((rig.setting.clone(), samples))
                })?;
                let footprint = report.passes().iter().map(|it| it.footprint).fold(0.0, f64::max);
                Ok(Self {
                    title: study.title(),
                    setting,
                    schedule,
                    work: report.work,
                    footprint,
                    samples,
                })
            })
        })
    }

    pub fn fastest(&self) -> f64 {
        self.samples.iter().copied().fold(f64::INFINITY, f64::min)
    }

    fn summary(&self) -> String {
        let Work { flops, bytes, .. } = self.work;
        let (fastest, median) = (self.fastest(), quantity(median(&self.samples), "s"));
        let samples = counted(self.samples.len(), "sample");
        let least = if self.work.is_partial { "at least " } else { "" };
        let mut work = format!("{least}{} and {}", quantity(flops, "flop"), quantity(bytes, "B"));
        if bytes > 0.0 {
            work += &format!(", or {} flops a byte", number(flops / bytes));
        }
        let rates =
            [(flops, "flop/s"), (bytes, "B/s")].map(|(n, unit)| quantity(n / fastest, unit));
        format!(
            "{}\n  target    {}\n  schedule  {}\n  time      {} at best, and {median} as the median of {samples}\n  \
             work      {work}\n  speed     {least}{}\n",
            self.title,
            self.setting,
            words::schedule(self.schedule),
            quantity(fastest, "s"),
            rates.join(" and ")
        )
    }
}
