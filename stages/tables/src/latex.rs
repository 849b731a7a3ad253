//! Tables as LaTeX.

use crate::measures::Estimate;
use crate::summary::{Cell, Summary};
use crate::table::{Row, Table};

const HEAD: &str = r"% Needs \usepackage{booktabs}. The best MAPE of a job is bold. p is that of the Diebold-Mariano
% test against it, or against the model that was chosen as the reference. On all jobs, errors are geometric means.
\begin{tabular}{lllrrrrrrrr}
\toprule
Run, job & Model & Seen & MAPE & MAE & RMSE & Sum of 10 & Sum of 100 & Coverage & Cost & $p$ \\
 & & & \% & $\mu$s & $\mu$s & \% & \% & \% & ms & \\
";

impl Table {
    /// A `tabular`, for `\input`.
    pub fn latex(&self) -> String {
        let mut text = HEAD.to_owned();
        for rows in self.rows.chunk_by(|a, b| (&a.run, a.job) == (&b.run, b.job)) {
            text += "\\midrule\n";
            for (place, row) in rows.iter().enumerate() {
                text += &cells(row, place == 0).join(" & ");
                text += " \\\\\n";
            }
        }
        text + "\\bottomrule\n\\end{tabular}\n"
    }
}

impl Summary {
    /// A `tabular`, for `\input`.
    pub fn latex(&self) -> String {
        let header = Vec::from_iter(self.header().iter().map(|name| escaped(name)));
        let mut text = format!(
            "% Needs \\usepackage{{booktabs}}. The best of a workload is bold.\n% {}\n\
             \\begin{{tabular}}{{l{}}}\n\\toprule\n{} \\\\\n\\midrule\n",
            self.legend().replace(char::is_control, " "),
            "r".repeat(header.len() - 1),
            header.join(" & ")
        );
        for row in &self.rows {
            let numbers = self.numbers(row, summary_cell).join(" & ");
            text += &format!("{} & {numbers} \\\\\n", escaped(&row.model));
        }
        text + "\\bottomrule\n\\end{tabular}\n"
    }
}

fn summary_cell(cell: &Cell) -> String {
    let mut text = number(Some(cell.mape), 1.0, 2);
    if cell.is_best {
        text = format!("\\textbf{{{text}}}");
    }
    if cell.is_significant() {
        text += "\\rlap{$^*$}";
    }
    text
}

impl Row {
    /// Its run and job, in words.
    pub fn subject(&self) -> String {
        let job = self.run.as_ref().zip(self.job);
        job.map_or("all jobs".to_owned(), |(run, job)| format!("{run} {job}"))
    }

    /// Its p-value as it is printed.
    pub fn p_text(&self) -> Option<String> {
        self.p_value.map(|p| if p < 0.001 { "<0.001".to_owned() } else { format!("{p:.3}") })
    }
}

fn number(estimate: Option<Estimate>, unit: f64, digits: usize) -> String {
    let Some(Estimate { mean, deviation }) = estimate else { return "--".to_owned() };
    let spread = deviation.map(|sd| format!(" $\\pm$ {:.digits$}", sd / unit));
    format!("{:.digits$}{}", mean / unit, spread.unwrap_or_default())
}

fn cells(row: &Row, is_best: bool) -> [String; 11] {
    let mape = number(row.mape, 1.0, 2);
    [
        if is_best { escaped(&row.subject()) } else { String::new() },
        escaped(&row.model),
        if row.seen { "yes" } else { "no" }.to_owned(),
        if is_best { format!("\\textbf{{{mape}}}") } else { mape },
        number(row.mae_ns, 1e3, 2),
        number(row.rmse_ns, 1e3, 2),
        number(row.sum_10, 1.0, 2),
        number(row.sum_100, 1.0, 2),
        number(row.coverage, 1.0, 1),
        number(row.cost_ms, 1.0, 3),
        row.p_text().map_or("--".to_owned(), |p| format!("${p}$")),
    ]
}

/// A user's text, which stays text.
fn escaped(text: &str) -> String {
    let escape = |letter: char| match letter {
        '#' | '$' | '%' | '&' | '_' | '{' | '}' => format!("\\{letter}"),
        '\\' => "\\textbackslash{}".to_owned(),
        '~' => "\\textasciitilde{}".to_owned(),
        '^' => "\\textasciicircum{}".to_owned(),
        '<' => "\\textless{}".to_owned(),
        '>' => "\\textgreater{}".to_owned(),
        '|' => "\\textbar{}".to_owned(),
        // A rule or a line break would take these for its own argument.
        '[' | '*' | '(' => format!("{{{letter}}}"),
        _ if letter.is_control() => " ".to_owned(),
        _ => letter.to_string(),
    };
    // Two hyphens would become a dash.
    text.chars().map(escape).collect::<String>().replace("--", "-{}-{}")
}
