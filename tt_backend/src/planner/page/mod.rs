//! A report as one web page, with no scripts and nothing to fetch.

mod chart;

use std::ops::Range;

use super::Report;
use super::cost::Resource;
use super::placement::Placement;
use super::report::ProgramReport;
use super::text::Table;
use chart::{Chart, escaped};

/// One for each resource. The first seven are Okabe and Ito's, which colour-blind readers can tell apart.
const COLOURS: [&str; Resource::ALL.len()] = [
    "#0072b2", "#009e73", "#56b4e9", "#cc79a7", "#e69f00", "#f0e442", "#8b949e", "#d55e00",
    "#7b4fb5",
];
const GREY: &str = COLOURS[Resource::Start as usize];

impl Report {
    /// `title` is shown as text, whatever it holds.
    pub fn html(&self, title: &str) -> String {
        let title = escaped(title);
        let mut page = format!(
            "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
             <title>p150 plan for {title}</title>\n<style>{}</style>\n<h1>p150 plan for {title}</h1>\n",
            include_str!("style.css")
        );
        page.extend(self.summary().iter().map(|line| format!("<p>{}</p>\n", escaped(line))));
        let estimated = self.spans(|program| program.estimated_ms);
        let measured =
            self.spans(|program| program.measured.as_ref().map_or(0.0, |measured| measured.ms));

        page += &heading(
            "Timeline",
            "Each program, in the colour of what it is estimated to wait for. Point at anything for its name.",
        );
        page += &legend();
        page += &self.timeline(&estimated, &measured);
        page += &heading(
            "Load of each core, estimated",
            "A core is drawn while it works. The rest is waiting for other cores, or for DRAM.",
        );
        page += &self.core_loads(&estimated, |program| &program.core_ms);
        if let Some(source) = &self.measured_on {
            page += &heading(
                &format!("Load of each core, on the {source}"),
                "From each core's own samples.",
            );
            page += &self.core_loads(&measured, |program| {
                program.measured.as_ref().map_or(&[], |measured| &measured.core_ms)
            });
        }
        page += &heading(
            "L1 over time",
            "The buffers of core 0, which has the most. The runtime's own range is grey.",
        );
        page += &memory_map(&self.arenas.l1, self.arenas.l1.memory.size, &estimated, "L1");
        page += &heading(
            "DRAM over time",
            "The buffers of bank 0. Point buffers have room for the whole capacity.",
        );
        page += &memory_map(&self.arenas.dram, self.arenas.dram.end(), &estimated, "DRAM");
        let tables = [self.alternatives_table(), self.calibration_table(), self.programs_table()];
        page.extend(self.counts_table().iter().chain(&tables).map(table));
        page + "</html>\n"
    }

    /// When each program runs.
    fn spans(&self, milliseconds: impl Fn(&ProgramReport) -> f64) -> Vec<Range<f64>> {
        let mut now = 0.0;
        let span = |program| {
            let start = now;
            now += milliseconds(program);
            start..now
        };
        self.program_list.iter().map(span).collect()
    }

    fn timeline(&self, estimated: &[Range<f64>], measured: &[Range<f64>]) -> String {
        let mut lanes: Vec<_> =
            self.measured_on.iter().map(|source| (source.as_str(), measured)).collect();
        lanes.push(("estimate", estimated));
        let count = lanes.len() as f64;
        let mut chart = Chart::new(end(estimated).max(end(measured)), count, 44.0 * count);
        for (lane, (name, spans)) in (0_u8..).map(f64::from).zip(lanes) {
            chart.label(lane + 0.5, name);
            for (program, span) in self.program_list.iter().zip(spans) {
                let waits: Vec<_> = program
                    .busy_ms
                    .iter()
                    .map(|(resource, ms)| format!("{} {ms:.3}", resource.name()))
                    .collect();
                let tip = format!(
                    "{}: {:.3} ms\nestimated: {}",
                    program.name,
                    span.end - span.start,
                    waits.join(", ")
                );
                chart.rectangle(
                    span.clone(),
                    lane + 0.08..lane + 0.92,
                    &fill(COLOURS[program.bottleneck as usize]),
                    &tip,
                );
            }
        }
        chart.finish("Programs over time")
    }

    fn core_loads(&self, spans: &[Range<f64>], core_ms: fn(&ProgramReport) -> &[f64]) -> String {
        let cores = self.cores.count();
        let mut chart = Chart::new(end(spans), cores as f64, 330.0);
        for core in (0..cores).step_by(self.cores.columns) {
            chart.label(core as f64 + 0.5, &format!("core {core}"));
        }
        // Neighbours that end within a pixel of each other are drawn as one.
        let pixel = |ms: &f64| (ms / end(spans) * 1000.0) as u64;
        for (program, span) in self.program_list.iter().zip(spans) {
            let mut first = 0;
            for alike in core_ms(program).chunk_by(|a, b| pixel(a) == pixel(b)) {
                let (ms, last) = (alike[0], first + alike.len() - 1);
                let tip = format!("{}, cores {first} to {last}: {ms:.3} ms", program.name);
                if ms > 0.0 {
                    let colour = format!("fill=\"{}\"", COLOURS[program.bottleneck as usize]);
                    chart.rectangle(
                        span.start..span.start + ms,
                        first as f64..(last + 1) as f64,
                        &colour,
                        &tip,
                    );
                }
                first = last + 1;
            }
        }
        chart.finish("Each core's work over time")
    }
}

fn end(spans: &[Range<f64>]) -> f64 {
    spans.last().map_or(0.0, |span| span.end)
}

fn fill(colour: &str) -> String {
    format!("class=\"parted\" fill=\"{colour}\"")
}

fn heading(title: &str, note: &str) -> String {
    format!("<h2>{}</h2>\n<p class=\"note\">{}</p>\n", escaped(title), escaped(note))
}

fn legend() -> String {
    let key = |(resource, colour): (Resource, &str)| {
        format!("<span class=\"key\" style=\"background:{colour}\"></span>{}", resource.name())
    };
    format!("<p>{}</p>\n", Resource::ALL.into_iter().zip(COLOURS).map(key).collect::<String>())
}

fn memory_map(placement: &Placement, top: u64, spans: &[Range<f64>], name: &str) -> String {
    let mut chart = Chart::new(end(spans), top as f64, 330.0);
    for quarter in 0..=4 {
        let bytes = (top * quarter / 4) as f64;
        chart.label(bytes, &format!("{:.2} MB", bytes / 1e6));
    }
    let bytes = |range: &Range<u64>| range.start as f64..range.end as f64;
    for range in &placement.memory.reserved {
        chart.rectangle(0.0..end(spans), bytes(range), &fill(GREY), "reserved by the runtime");
    }
    for (record, shade) in placement
        .records(0)
        .zip(["#4c8fbd", "#5fae94", "#d9a441", "#b983ad", "#7fb8d8"].iter().cycle())
    {
        let span =
            |program: &usize| spans.get(*program).or(spans.last()).cloned().unwrap_or_default();
        let (request, range) = (record.request, &record.range);
        let tip =
            format!("{}: {} bytes at {:#x}", request.name, range.end - range.start, range.start);
        chart.rectangle(
            span(request.live.start()).start..span(request.live.end()).end,
            bytes(range),
            &fill(shade),
            &tip,
        );
    }
    chart.finish(&format!("Buffers in {name}, by address and time"))
}

fn table(table: &Table) -> String {
    let row = |(index, row): (usize, &Vec<String>)| {
        let tag = if index == 0 { "th" } else { "td" };
        format!(
            "<tr>{}</tr>\n",
            row.iter().map(|cell| format!("<{tag}>{}</{tag}>", escaped(cell))).collect::<String>()
        )
    };
    let rows: String = table.rows.iter().enumerate().map(row).collect();
    format!("<h2>{}</h2>\n<div class=\"wide\"><table>\n{rows}</table></div>\n", table.title)
}
