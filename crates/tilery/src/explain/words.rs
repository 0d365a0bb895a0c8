//! Numbers and schedules, as people read them.

use tilery_opt::Schedule;

/// Three significant digits, without trailing zeros.
pub fn number(value: f64) -> String {
    let decimals = if value > 0.0 { (2.0 - value.log10().floor()).clamp(0.0, 6.0) } else { 0.0 };
    let text = format!("{value:.*}", decimals as usize);
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').into() } else { text }
}

/// With a metric prefix, as in `1.5 GB`.
pub fn quantity(value: f64, unit: &str) -> String {
    const PREFIXES: [&str; 9] = ["n", "u", "m", "", "k", "M", "G", "T", "P"];
    let power = if value > 0.0 { (value.log10() / 3.0).floor().clamp(-3.0, 5.0) } else { 0.0 };
    let prefix = PREFIXES[(power + 3.0) as usize];
    format!("{} {prefix}{unit}", number(value / 1000_f64.powf(power)))
}

pub fn counted(count: impl TryInto<i64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(i64::MAX);
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn shape(lengths: &[i64]) -> String {
    lengths.iter().map(i64::to_string).collect::<Vec<_>>().join(" x ")
}

pub fn schedule(Schedule { depth, scratch_bytes, row_cells, rows, skewed }: Schedule) -> String {
    let parts = [
        skewed.map(|it| if it { "skewed tiles" } else { "overlapped tiles" }.into()),
        depth.map(|it| if it == 0 { "no time tiles".into() } else { format!("depth {it}") }),
        scratch_bytes.map(|it| format!("{} KiB of cache", it >> 10)),
        row_cells.map(|it| format!("rows of {it} cells")),
        rows.map(|it| format!("{} at once", counted(it, "row"))),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    if parts.is_empty() { "the cost model's choice".into() } else { parts.join(", ") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_have_three_digits() {
        let shown = [0.0, 0.001234, 100.0, 1.5e9].map(|value| quantity(value, "s"));
        assert_eq!(shown, ["0 s", "1.23 ms", "100 s", "1.5 Gs"]);
    }
}
