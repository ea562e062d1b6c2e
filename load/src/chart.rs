//! Lines over time as SVG. It has no background, and its colours show on both white and black.

use std::ops::Range;

use crate::report::whole;

const WIDTH: f64 = 720.0;
const LEFT: f64 = 58.0;
const RIGHT: f64 = WIDTH - 14.0;
const HEADER_HEIGHT: f64 = 30.0;
const CAPTION_HEIGHT: f64 = 32.0;
const PLOT_HEIGHT: f64 = 104.0;
const FOOTER_HEIGHT: f64 = 26.0;
/// A generous width for one character of the legend.
const CHARACTER_WIDTH: f64 = 7.5;
const INK: &str = "#7a828c";
/// A dash as well as a colour tells the lines apart.
const FIRST_STROKE: &str = r##"stroke="#d9690f" stroke-dasharray="5 4""##;
const MIDDLE_STROKE: &str = r##"stroke="#a371f7" stroke-dasharray="1 4""##;
const LAST_STROKE: &str = r##"stroke="#2680eb""##;

#[derive(Clone, Copy)]
pub enum Scale {
    Linear,
    Logarithmic,
}

pub struct Panel {
    pub title: &'static str,
    pub scale: Scale,
    /// Seconds and values, for each of the chart's names. What is not a number leaves a gap.
    pub lines: Vec<Vec<(f64, f64)>>,
}

pub struct Chart<'a> {
    pub title: &'a str,
    pub seconds: f64,
    pub names: Vec<&'static str>,
    pub panels: Vec<Panel>,
    pub events: Vec<(&'static str, Range<f64>)>,
}

impl Chart<'_> {
    pub fn render(&self) -> String {
        let bottom_of =
            |panels: usize| HEADER_HEIGHT + panels as f64 * (CAPTION_HEIGHT + PLOT_HEIGHT);
        let bottom = bottom_of(self.panels.len());
        let (title, height) = (self.title, bottom + FOOTER_HEIGHT);
        let mut parts = vec![
            format!(
                r#"<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="system-ui, sans-serif" font-size="12" fill="{INK}">"#
            ),
            format!("<title>{title}</title>"),
            format!(r#"<text x="{LEFT}" y="18" font-size="14" font-weight="600">{title}</text>"#),
        ];
        parts.extend(self.legend());
        for (index, panel) in self.panels.iter().enumerate() {
            parts.extend(self.panel(panel, bottom_of(index + 1)));
        }
        for (label, period) in &self.events {
            let middle = self.x(period.start.midpoint(period.end));
            parts.push(text(middle, HEADER_HEIGHT + 8.0, "middle", label));
        }
        let step = round_step(self.seconds / 10.0).max(1.0);
        for tick in (0..=self.seconds as usize).step_by(step as usize) {
            parts.push(text(self.x(tick as f64), bottom + 18.0, "middle", &format!("{tick} s")));
        }
        parts.join("\n") + "\n</svg>\n"
    }

    fn x(&self, seconds: f64) -> f64 {
        LEFT + (RIGHT - LEFT) * (seconds / self.seconds).clamp(0.0, 1.0)
    }

    fn legend(&self) -> Vec<String> {
        let (mut parts, mut x) = (Vec::new(), RIGHT);
        for (index, name) in self.names.iter().enumerate().rev() {
            x -= name.len() as f64 * CHARACTER_WIDTH;
            parts.push(text(x, 18.0, "start", name));
            parts.push(self.stroke(index, &format!("M{} 14h23", x - 29.0)));
            x -= 42.0;
        }
        parts
    }

    fn panel(&self, panel: &Panel, bottom: f64) -> Vec<String> {
        let top = bottom - PLOT_HEIGHT;
        let values = panel.lines.iter().flatten().map(|point| point.1);
        let ticks = panel.scale.ticks(values);
        let [low, high] = [ticks[0], ticks[ticks.len() - 1]].map(|it| panel.scale.apply(it));
        let y = |value| {
            bottom - PLOT_HEIGHT * ((panel.scale.apply(value) - low) / (high - low)).max(0.0)
        };

        let mut parts = vec![text(LEFT, top - 8.0, "start", panel.title)];
        for (_, period) in self.events.iter().filter(|(_, it)| it.start < it.end) {
            let (x, width) = (self.x(period.start), self.x(period.end) - self.x(period.start));
            parts.push(format!(r#"<rect x="{x:.1}" y="{top}" width="{width:.1}" height="{PLOT_HEIGHT}" opacity=".14"/>"#));
        }
        for tick in ticks {
            let label = if tick < 1.0 { tick.to_string() } else { whole(tick) };
            parts.push(text(LEFT - 6.0, y(tick) + 4.0, "end", &label));
            parts.push(format!(
                r#"<path d="M{LEFT} {:.1}H{RIGHT}" stroke="{INK}" opacity=".3"/>"#,
                y(tick)
            ));
        }
        // Backwards, so that a solid line shows through the dashes above it.
        for (index, line) in panel.lines.iter().enumerate().rev() {
            let runs = line.split(|point| point.1.is_nan()).filter(|run| !run.is_empty());
            let draw = |run: &[(f64, f64)]| {
                let points =
                    run.iter().map(|&(at, value)| format!("{:.1} {:.1}", self.x(at), y(value)));
                // A lone point would not show.
                let widening = if run.len() == 1 { "m-7 0h14" } else { "" };
                format!("M{}{widening}", points.collect::<Vec<_>>().join(" "))
            };
            parts.push(self.stroke(index, &runs.map(draw).collect::<String>()));
        }
        parts
    }

    fn stroke(&self, line: usize, path: &str) -> String {
        let style = match line {
            _ if line + 1 == self.names.len() => LAST_STROKE,
            0 => FIRST_STROKE,
            _ => MIDDLE_STROKE,
        };
        format!(
            r#"<path d="{path}" fill="none" {style} stroke-width="2" stroke-linecap="round" stroke-linejoin="round"/>"#
        )
    }
}

impl Scale {
    fn apply(self, value: f64) -> f64 {
        match self {
            Self::Linear => value,
            Self::Logarithmic => value.log10(),
        }
    }

    /// At least two round numbers, which span `values`.
    fn ticks(self, values: impl Iterator<Item = f64> + Clone) -> Vec<f64> {
        let highest = values.clone().fold(1.0, f64::max);
        match self {
            Self::Linear => {
                let step = round_step(highest / 4.0).max(1.0);
                (0..=(highest / step).ceil() as u32).map(|it| f64::from(it) * step).collect()
            }
            Self::Logarithmic => {
                let low = values.fold(1.0, f64::min).max(0.1).log10().floor() as i32;
                let high = (highest.log10().ceil() as i32).max(low + 1);
                (low..=high).map(|power| 10_f64.powi(power)).collect()
            }
        }
    }
}

/// The least of 1, 2, 5, 10, 20 and so on that reaches `least`.
fn round_step(least: f64) -> f64 {
    let power = 10_f64.powf(least.log10().floor());
    let steps = [1.0, 2.0, 5.0].map(|factor| factor * power);
    steps.into_iter().find(|&step| step >= least).unwrap_or(10.0 * power)
}

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{words}</text>"#)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_span_the_values() {
        assert_eq!(Scale::Linear.ticks([0.0, 1_300.0].into_iter()), [0.0, 500.0, 1e3, 1.5e3]);
        assert_eq!(
            Scale::Logarithmic.ticks([0.4, f64::NAN, 30.0].into_iter()),
            [0.1, 1.0, 10.0, 100.0]
        );
    }

    #[test]
    fn a_line_of_nothing_still_has_an_axis() {
        assert_eq!(Scale::Linear.ticks([0.0].into_iter()), [0.0, 1.0]);
        assert_eq!(Scale::Logarithmic.ticks([f64::NAN].into_iter()), [1.0, 10.0]);
    }
}
