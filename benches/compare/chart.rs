//! The ratios as an SVG bar chart: speed on the left, all else on the right, on one scale.

use crate::plan::Kind;
use crate::report::Line;

const COLUMN_WIDTH: f64 = 500.0;
const LABEL_WIDTH: f64 = 255.0;
const LONGEST_BAR: f64 = 190.0;
const ROW_HEIGHT: f64 = 19.0;
const TOP: f64 = 56.0;
/// Longer bars are cut, so that one outlier does not flatten the rest.
const MAX_RATIO: f64 = 10.0;

const INK: &str = "#24292f";
const AHEAD: &str = "#2e9e5b";
const BEHIND: &str = "#cf5a3c";

/// `lines` are in order of kind.
pub fn draw(lines: &[Line], peers: &str) -> String {
    // A row that no peer can run has no ratio.
    let lines = Vec::from_iter(lines.iter().filter(|line| line.ratio.is_finite()));
    let unit = LONGEST_BAR / lines.iter().map(|line| line.ratio).fold(1.0, f64::max).min(MAX_RATIO);
    let (mut body, mut bottoms) = (String::new(), [TOP; 2]);
    for group in lines.chunk_by(|a, b| title(a.kind) == title(b.kind)) {
        let column = usize::from(group[0].kind != Kind::Speed);
        body += &panel(group, column as f64 * COLUMN_WIDTH + LABEL_WIDTH, bottoms[column], unit);
        bottoms[column] += (group.len() + 2) as f64 * ROW_HEIGHT;
    }
    let (width, height) = (2.0 * COLUMN_WIDTH, bottoms[0].max(bottoms[1]));
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" fill="{INK}">
<rect width="{width}" height="{height}" fill="white"/>
<text x="20" y="26" font-size="16" font-weight="bold">Zest against {peers}, one core each</text>
<text x="20" y="44">Each bar is a ratio to the better peer on that row. The line marks 1x, and longer is better.</text>
{body}</svg>
"#
    )
}

fn title(kind: Kind) -> &'static str {
    match kind {
        Kind::Speed => "More requests a second",
        Kind::Memory => "Less memory",
        Kind::Stall => "Shorter waits for other clients",
        Kind::Save | Kind::Load | Kind::Replay | Kind::Sync => "Faster saving, loading and syncing",
    }
}

fn panel(lines: &[&Line], left: f64, top: f64, unit: f64) -> String {
    let baseline = |row: usize| top + (row + 1) as f64 * ROW_HEIGHT;
    let (title, title_y) = (title(lines[0].kind), baseline(0));
    let bars: String =
        lines.iter().zip(1..).map(|(line, row)| bar(line, left, baseline(row), unit)).collect();
    let (even, from, to) = (left + unit, title_y + 5.0, baseline(lines.len()) + 5.0);
    format!(
        r#"<text x="{left}" y="{title_y}" font-weight="bold">{title}</text>
{bars}<line x1="{even:.1}" y1="{from}" x2="{even:.1}" y2="{to}" stroke="{INK}"/>
"#
    )
}

fn bar(Line { title, ratio, .. }: &Line, left: f64, y: f64, unit: f64) -> String {
    let (width, colour) = (ratio.min(MAX_RATIO) * unit, if *ratio < 1.0 { BEHIND } else { AHEAD });
    let (name_x, bar_y, ratio_x) = (left - 6.0, y - 11.0, left + width.max(unit) + 5.0);
    format!(
        r#"<text x="{name_x}" y="{y}" text-anchor="end">{title}</text>
<rect x="{left}" y="{bar_y}" width="{width:.1}" height="14" fill="{colour}"/>
<text x="{ratio_x:.1}" y="{y}">{ratio:.1}x</text>
"#
    )
}
