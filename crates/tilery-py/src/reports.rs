//! What `explain` and `tune` give.

use std::path::PathBuf;

use pyo3::prelude::*;
use tilery::Schedule;

/// What was fused, tiled and vectorised in a call, and why not: text, and HTML in a notebook.
#[pyclass(frozen, module = "tilery")]
pub struct Explanation(pub tilery::Explanation);

#[pymethods]
impl Explanation {
    fn __repr__(&self) -> String {
        self.0.to_string()
    }

    fn _repr_html_(&self) -> String {
        self.0.html_fragment()
    }

    /// A self-contained page.
    fn html(&self) -> String {
        self.0.html()
    }

    /// Writes the page if the name ends in `.html`, and otherwise the text.
    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        let text = self.0.for_file(&path);
        path.into_pyobject(py)?.call_method1("write_text", (text, "utf-8")).map(drop)
    }
}

/// What a search of schedules found. It prints as a table.
#[pyclass(frozen, module = "tilery")]
pub struct Tuning(pub tilery::Tuning);

#[pymethods]
impl Tuning {
    fn __repr__(&self) -> String {
        self.0.to_string()
    }

    /// In the order in which they were tried. The first is the cost model's choice.
    #[getter]
    fn trials(&self) -> Vec<Trial> {
        self.0.trials.iter().map(Trial::of).collect()
    }

    #[getter]
    fn best(&self) -> Trial {
        Trial::of(&self.0.trials[self.0.best])
    }

    /// How many times as fast as the first the best was, when the two were timed in turns.
    #[getter]
    fn speedup(&self) -> f64 {
        self.0.speedup
    }

    /// Whether the best is in the kernel cache, for other processes.
    #[getter]
    fn saved(&self) -> bool {
        self.0.is_saved
    }
}

/// One schedule, with `None` for what it leaves to the cost model, and its fastest call.
#[pyclass(frozen, get_all, module = "tilery")]
pub struct Trial {
    depth: Option<u16>,
    scratch_bytes: Option<u32>,
    row_cells: Option<u32>,
    rows: Option<u8>,
    skewed: Option<bool>,
    seconds: Option<f64>,
    /// Why it has no time: "too slow", "differs" or "failed".
    problem: Option<String>,
}

impl Trial {
    fn of(trial: &tilery::Trial) -> Self {
        let (Schedule { depth, scratch_bytes, row_cells, rows, skewed }, seconds) =
            (trial.schedule, trial.seconds());
        let problem = seconds.is_none().then(|| trial.outcome.to_string());
        Self { depth, scratch_bytes, row_cells, rows, skewed, seconds, problem }
    }
}

#[pymethods]
impl Trial {
    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        let names = ["depth", "scratch_bytes", "row_cells", "rows", "skewed", "seconds", "problem"];
        let fields =
            names.into_iter().map(|name| Ok(format!("{name}={}", this.getattr(name)?.repr()?)));
        Ok(format!("Trial({})", fields.collect::<PyResult<Vec<_>>>()?.join(", ")))
    }
}
