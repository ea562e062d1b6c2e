//! Markdown on standard output, and the judging of figures against their targets.

pub const MEBIBYTE: f64 = 1024.0 * 1024.0;

pub fn section(title: &str, introduction: &str) {
    println!("## {title}\n\n{introduction}\n");
}

/// The first column names the row; the others hold figures, aligned right.
pub fn table<const COLUMNS: usize>(
    headings: [&str; COLUMNS],
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) {
    table_of_any_width(&headings, rows.into_iter().map(Vec::from));
}

pub fn table_of_any_width(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
    println!("| {} |", headings.join(" | "));
    println!("|---|{}", "---:|".repeat(headings.len() - 1));
    for row in rows {
        println!("| {} |", row.join(" | "));
    }
    println!();
}

#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
    Below(f64),
    Exactly(f64),
}

impl Target {
    /// The cell that states this target and whether `measured` meets it.
    pub fn judge(self, measured: f64) -> String {
        let (relation, bound, met) = match self {
            Self::AtLeast(bound) => ('≥', bound, measured >= bound),
            Self::AtMost(bound) => ('≤', bound, measured <= bound),
            Self::Below(bound) => ('<', bound, measured < bound),
            Self::Exactly(bound) => ('=', bound, measured == bound),
        };
        let verdict = if met { "met" } else { "**MISSED**" };
        format!("{relation} {bound}: {verdict}")
    }
}

/// Rounded to a whole number, with commas between the thousands.
pub fn whole(number: f64) -> String {
    let mut text = (number.round() as i64).to_string();
    let mut end = text.len();
    while text[..end].trim_start_matches('-').len() > 3 {
        end -= 3;
        text.insert(end, ',');
    }
    text
}

pub fn decimal(number: f64) -> String {
    format!("{number:.2}")
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_are_grouped() {
        assert_eq!(whole(999.4), "999");
        assert_eq!(whole(1_234_567.0), "1,234,567");
        assert_eq!(whole(-123_456.0), "-123,456");
    }

    #[test]
    fn a_bound_is_met_when_reached_and_never_by_a_failed_measurement() {
        assert_eq!(Target::AtLeast(3.0).judge(3.0), "≥ 3: met");
        assert_eq!(Target::AtMost(1.2).judge(1.21), "≤ 1.2: **MISSED**");
        assert_eq!(Target::AtMost(1.2).judge(f64::NAN), "≤ 1.2: **MISSED**");
    }
}
