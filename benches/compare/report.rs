//! The figures as a Markdown table, printed as they come and written at the end.

use std::fs;
use std::path::Path;

use indexmap::IndexMap;

use crate::plan::{Kind, Row};
use crate::server::Program;
use crate::{Result, chart};

pub struct Line {
    pub kind: Kind,
    pub title: String,
    /// How many times better Zest is than the better peer. Infinite if no peer has the command.
    pub ratio: f64,
    own: f64,
    text: String,
}

pub struct Report {
    versions: Vec<String>,
    /// Of each row, by its label, a line for each run.
    runs: IndexMap<String, Vec<Line>>,
    failures: usize,
}

impl Report {
    pub fn new(programs: &[Program]) -> Result<Self> {
        let versions = programs.iter().map(Program::version).collect::<Result<_>>()?;
        let report = Self { versions, runs: IndexMap::new(), failures: 0 };
        println!("{}", report.heading());
        Ok(report)
    }

    pub fn add(&mut self, row: &Row, figures: Result<Vec<f64>>) {
        match figures {
            Ok(figures) => {
                let line = Line::new(row, &figures);
                println!("{}", line.text);
                self.runs.entry(row.label.clone()).or_default().push(line);
            }
            Err(error) => {
                println!("| {:40} | failed: {error} |", row.label);
                self.failures += 1;
            }
        }
    }

    /// A sweep is ranked with its worst row first, and is too long for a chart.
    pub fn finish(mut self, dir: &Path, is_sweep: bool) -> Result<()> {
        let mut lines = Vec::from_iter(self.runs.drain(..).map(|(_, runs)| Line::median(runs)));
        let summary = summary(&lines);
        fs::create_dir_all(dir)?;
        if is_sweep {
            lines.sort_by(|a, b| a.ratio.total_cmp(&b.ratio));
            println!("\nThe worst rows:");
            lines.iter().take(10).for_each(|line| println!("{}", line.text));
        } else {
            lines.sort_by(|a, b| a.kind.cmp(&b.kind).then(b.ratio.total_cmp(&a.ratio)));
            let peers = self.versions[..self.versions.len() - 1].join(" and ");
            fs::write(dir.join("comparison.svg"), chart::draw(&lines, &peers))?;
        }
        let rows: Vec<_> = lines.iter().map(|line| line.text.as_str()).collect();
        let path = dir.join(if is_sweep { "sweep.md" } else { "comparison.md" });
        fs::write(&path, format!("{}\n{}\n\n{summary}\n", self.heading(), rows.join("\n")))?;
        println!("\n{summary}\nWritten to {}", path.display());
        if self.failures == 0 { Ok(()) } else { Err(format!("{} rows failed", self.failures).into()) }
    }

    fn heading(&self) -> String {
        let names: String = self.versions.iter().map(|version| format!(" {version:>12} |")).collect();
        format!(
            "| {:40} | {:10} |{names}  Ratio |\n|---|---|{}---:|",
            "Row",
            "Unit",
            "---:|".repeat(self.versions.len())
        )
    }
}

fn summary(lines: &[Line]) -> String {
    let behind = lines.iter().filter(|line| line.ratio < 1.0).count();
    let mut summary = format!("Zest is behind the better peer on {behind} of {} rows.", lines.len());
    let logs: Vec<_> = lines
        .iter()
        .filter(|line| line.kind == Kind::Speed && line.ratio.is_finite())
        .map(|line| line.ratio.ln())
        .collect();
    if !logs.is_empty() {
        let mean = (logs.iter().sum::<f64>() / logs.len() as f64).exp();
        summary += &format!(" The geometric mean of the {} speed ratios is {mean:.2}x.", logs.len());
    }
    summary
}

impl Line {
    /// The run with the middle ratio or, where no peer gives one, with Zest's middle figure.
    fn median(mut runs: Vec<Self>) -> Self {
        runs.sort_by(|a, b| a.ratio.total_cmp(&b.ratio).then(a.own.total_cmp(&b.own)));
        runs.swap_remove(runs.len() / 2)
    }

    fn new(row: &Row, figures: &[f64]) -> Self {
        let (own, peers) = figures.split_last().expect("Zest is always measured");
        let advantage = |peer: &f64| if row.kind == Kind::Speed { own / peer } else { peer / own };
        let ratio = peers.iter().map(advantage).fold(f64::INFINITY, f64::min);
        let unit = match row.kind {
            Kind::Speed => "requests/s",
            Kind::Memory => "bytes each",
            _ => "ms",
        };
        let cell = |&figure: &f64| {
            if figure.is_nan() {
                format!(" {:>12} |", "lacks it")
            } else {
                format!(" {figure:12.*} |", usize::from(figure < 1000.0))
            }
        };
        let cells: String = figures.iter().map(cell).collect();
        let verdict = if ratio.is_finite() { format!("{ratio:.2}x") } else { String::new() };
        let text = format!("| {:40} | {unit:10} |{cells} {verdict:>6} |", row.title);
        Self { kind: row.kind, title: row.title.clone(), ratio, own: *own, text }
    }
}
