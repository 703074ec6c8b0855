//! A table as CSV, Markdown, LaTeX and plain text. In each, whatever a user named stays text.

use std::ops::Range;

use super::table::{Cell, Column, Table};
use crate::Error;

/// A float cannot break across pages, so a longer table continues in another.
const LATEX_ROWS: usize = 45;

impl Table {
    pub(crate) fn to_csv(&self) -> Result<String, Error> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        let mut header = Vec::new();
        for column in &self.columns {
            if let Some(first_cell) = column.cells.first() {
                header.extend(first_cell.fields.iter().map(|field| format!("{}{}", column.key, field.suffix)));
            }
        }
        writer.write_record(header).map_err(Error::drawing)?;
        for row in 0..self.rows() {
            let fields = self.columns.iter().flat_map(|column| &column.cells[row].fields);
            writer.write_record(fields.map(|field| &field.value)).map_err(Error::drawing)?;
        }
        let bytes = writer.into_inner().map_err(Error::drawing)?;
        String::from_utf8(bytes).map_err(Error::drawing)
    }

    pub(crate) fn to_markdown(&self) -> String {
        let line = |of: &dyn Fn(&Column) -> String| format!("| {} |\n", self.each_column(of).join(" | "));
        let cell = |cell: &Cell| {
            let text = if cell.strong { format!("**{}**", markdown(&cell.text)) } else { markdown(&cell.text) };
            format!("{text} {}", cell.detail).trim_end().to_owned()
        };
        let mut out = line(&|column| markdown(&column.heading));
        out += &line(&|column| if column.numeric { "---:" } else { ":---" }.into());
        for row in 0..self.rows() {
            out += &line(&|column| cell(&column.cells[row]));
        }
        out + "\n" + &markdown(&self.caption) + "\n"
    }

    /// The label is `tab:STEM`. A float that continues the table adds its number, as in `tab:STEM:2`.
    pub(crate) fn to_latex(&self, stem: &str) -> String {
        let mut out = "% Needs \\usepackage{booktabs,graphicx}\n".to_owned();
        for (float, first) in (0..self.rows()).step_by(LATEX_ROWS).enumerate() {
            let end = self.rows().min(first + LATEX_ROWS);
            let label = if float == 0 { format!("tab:{stem}") } else { format!("tab:{stem}:{}", float + 1) };
            out += &self.latex_float(first..end, &label);
        }
        out
    }

    fn latex_float(&self, rows: Range<usize>, label: &str) -> String {
        let line = |of: &dyn Fn(&Column) -> String| format!("{} \\\\\n", self.each_column(of).join(" & "));
        let caption = if rows.start == 0 { latex(&self.caption) } else { "Continued from the table before.".into() };
        let alignment: String = self.visible_columns().map(latex_alignment).collect();
        let mut out = format!("\\begin{{table*}}\n\\centering\n\\caption{{{caption}}}\n\\label{{{label}}}\n");
        out += "\\smallskip\\small\n";
        out += "\\resizebox{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}{!}{%\n";
        out += &format!("\\begin{{tabular}}{{{alignment}}}\n\\toprule\n{}", line(&latex_heading));
        for row in rows.clone() {
            if row == rows.start || self.starts_group[row] {
                out += "\\midrule\n";
            }
            out += &line(&|column| latex_cell(column, row));
        }
        out + "\\bottomrule\n\\end{tabular}}\n\\end{table*}\n"
    }

    pub(crate) fn to_text(&self) -> String {
        let columns: Vec<Vec<String>> = self.visible_columns().map(aligned).collect();
        let line = |row: usize| columns.iter().map(|column| column[row].as_str()).collect::<Vec<_>>().join("  ");
        (0..=self.rows()).map(|row| line(row).trim_end().to_owned() + "\n").collect()
    }

    fn each_column(&self, of: &dyn Fn(&Column) -> String) -> Vec<String> {
        self.visible_columns().map(of).collect()
    }
}

/// A column's heading and cells, padded to one width, with values and intervals each in line.
fn aligned(column: &Column) -> Vec<String> {
    // Plain ASCII signs, so that figures can be pasted into a program.
    let ascii = |text: &str| if column.numeric { text.replace('−', "-") } else { text.to_owned() };
    let detail_width = column.cells.iter().map(|cell| cell.detail.chars().count()).max().unwrap_or(0);
    let cell = |cell: &Cell| match detail_width {
        0 => ascii(&cell.text),
        _ => format!("{} {:<detail_width$}", ascii(&cell.text), ascii(&cell.detail)),
    };
    let mut lines = vec![column.heading.clone()];
    lines.extend(column.cells.iter().map(cell));
    let width = lines.iter().map(|line| line.chars().count()).max().unwrap_or(0);
    let pad = |line: &String| {
        let padding = " ".repeat(width - line.chars().count());
        if column.numeric { padding + line } else { line.clone() + &padding }
    };
    lines.iter().map(pad).collect()
}

fn markdown(text: &str) -> String {
    let mut out = String::new();
    for letter in text.chars() {
        match letter {
            '<' => out += "&lt;",
            '>' => out += "&gt;",
            '&' => out += "&amp;",
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => out.extend(['\\', letter]),
            _ => out.push(letter),
        }
    }
    out
}

fn latex_alignment(column: &Column) -> &'static str {
    if column.has_details {
        "r@{~}l"
    } else if column.numeric {
        "r"
    } else {
        "l"
    }
}

/// A number's unit or operating point goes on a second line, to keep the table narrow.
fn latex_heading(column: &Column) -> String {
    let heading = latex(&column.heading);
    if column.has_details {
        return format!("\\multicolumn{{2}}{{c}}{{{heading}}}");
    }
    match heading.split_once(" (") {
        Some((name, unit)) if column.numeric => format!("\\shortstack[r]{{{name}\\\\({unit}}}"),
        _ => heading,
    }
}

/// An interval has a column of its own, so that values line up.
fn latex_cell(column: &Column, row: usize) -> String {
    let Cell { text, detail, strong, .. } = &column.cells[row];
    let text = if *strong { format!("{{\\bfseries\\boldmath {}}}", latex(text)) } else { latex(text) };
    if column.has_details { format!("{text} & {{\\scriptsize {}}}", latex(detail)) } else { text }
}

fn latex(text: &str) -> String {
    let mut out = String::new();
    for letter in text.chars() {
        match letter {
            '&' | '%' | '$' | '#' | '_' | '{' | '}' => out.extend(['\\', letter]),
            // At the start of a row, these would be read as options of `\\`.
            '[' | ']' | '*' => out.extend(['{', letter, '}']),
            '-' if out.ends_with('-') => out += "{}-",
            '\\' => out += "\\textbackslash{}",
            '~' => out += "\\textasciitilde{}",
            '^' => out += "\\textasciicircum{}",
            '<' => out += "\\textless{}",
            '>' => out += "\\textgreater{}",
            '|' => out += "\\textbar{}",
            '−' => out += "$-$",
            '±' => out += "$\\pm$",
            '≥' => out += "$\\geq$",
            '≤' => out += "$\\leq$",
            'Δ' => out += "$\\Delta$",
            '†' => out += "$\\dagger$",
            char::REPLACEMENT_CHARACTER => out.push('?'),
            _ => out.push(letter),
        }
    }
    out
}
