//! OpenTelemetry's GenAI spans: OTLP as JSON, or as the SDK's console exporter prints them.

use std::collections::HashMap;

use osmos_model::Refusal;
use serde_json::{Map, Value};

use super::{
    Audience, Format, blocks,
    builder::{Builder, Speaker, UNNAMED},
    json::{self, field, items, string},
};

pub(super) const FORMAT: Format = Format {
    name: "OpenTelemetry",
    is_its: |record| record["resourceSpans"].is_array() || is_span(record),
    read,
};

const OPERATION: &str = "gen_ai.operation.name";
const INPUT: &str = "gen_ai.input.messages";
const OUTPUT: &str = "gen_ai.output.messages";
const CALL_ID: &str = "gen_ai.tool.call.id";
/// Attributes that give away other conventions, and whose those are.
const DIALECTS: [(&str, &str); 2] =
    [("gen_ai.prompt.0.content", "OpenLLMetry"), ("openinference.span.kind", "OpenInference")];
/// A span's agent is looked for so far above it.
const ANCESTORS: usize = 32;

struct Span<'a> {
    /// Its place in the file.
    step: usize,
    id: &'a str,
    parent: &'a str,
    /// Nanoseconds or a date. Either sorts as text.
    start: String,
    attributes: Value,
    /// Its message, if it has failed.
    error: Option<String>,
}

fn is_span(record: &Value) -> bool {
    let has_id = !field(record, &["spanId", "span_id"]).is_null() || record["context"]["span_id"].is_string();
    record.get("attributes").is_some() && (has_id || record["attributes"].get(OPERATION).is_some())
}

fn read(records: &[Value], out: &mut Builder<'_>) -> Result<(), Refusal> {
    let mut spans = Vec::from_iter(records.iter().flat_map(spans_in).enumerate().map(Span::read));
    // A span is written when it ends.
    spans.sort_by(|one, other| one.start.cmp(&other.start));
    let by_id: HashMap<&str, &Span<'_>> = spans.iter().map(|span| (span.id, span)).collect();
    let parent_of = |span: &Span<'_>| by_id.get(span.parent).copied().filter(|_| !span.parent.is_empty());
    // An agent's span repeats what the calls to its model have.
    let has_model_calls = spans.iter().any(|span| span.operation() != "invoke_agent" && span.has(OUTPUT));
    if !spans.iter().any(|span| span.has(OUTPUT)) {
        return Err(no_messages(&spans));
    }

    for span in &spans {
        out.step = span.step;
        let mut lineage = std::iter::successors(Some(span), |span| parent_of(span)).take(ANCESTORS);
        let agent =
            lineage.find_map(|span| json::name(&span.attributes, &["gen_ai.agent.name"])).unwrap_or(UNNAMED);
        match span.operation() {
            "execute_tool" => span.read_tool(agent, out),
            "invoke_agent" if has_model_calls => {
                if let Some(parent) = parent_of(span) {
                    out.hand_over(string(&parent.attributes[CALL_ID]), agent);
                }
            }
            _ => span.read_messages(agent, out),
        }
    }
    Ok(())
}

fn spans_in(record: &Value) -> Vec<&Value> {
    let Some(resources) = record["resourceSpans"].as_array() else { return vec![record] };
    let scopes = resources.iter().flat_map(|resource| items(&resource["scopeSpans"]));
    scopes.flat_map(|scope| items(&scope["spans"])).collect()
}

fn no_messages(spans: &[Span<'_>]) -> Refusal {
    let dialect = DIALECTS.iter().find(|(attribute, _)| spans.iter().any(|span| span.has(attribute)));
    match dialect {
        Some((_, name)) => Refusal::invalid(
            format!("these spans follow the conventions of {name}, which are not read"),
            format!("export spans that have OpenTelemetry's `{INPUT}` and `{OUTPUT}`"),
        ),
        None => Refusal::invalid(
            format!("none of these OpenTelemetry spans has `{OUTPUT}`"),
            "record their content, as with OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental and \
             OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only",
        ),
    }
}

impl<'a> Span<'a> {
    fn read((step, span): (usize, &'a Value)) -> Self {
        let status = &span["status"];
        let has_failed =
            status["code"] == 2 || string(field(status, &["code", "status_code"])).ends_with("ERROR");
        let message = || {
            let thrown = items(&span["events"]).iter().map(|event| attributes(&event["attributes"]));
            let thrown =
                thrown.map(|event| json::text(&event["exception.message"])).find(|text| !text.is_empty());
            thrown.unwrap_or_else(|| json::text(field(status, &["message", "description"])))
        };
        Self {
            step,
            id: string(span.pointer("/context/span_id").unwrap_or(field(span, &["spanId", "span_id"]))),
            parent: string(field(span, &["parentSpanId", "parent_id"])),
            start: json::text(field(span, &["startTimeUnixNano", "start_time"])),
            attributes: attributes(&span["attributes"]),
            error: has_failed.then(message),
        }
    }

    fn operation(&self) -> &str {
        string(&self.attributes[OPERATION])
    }

    fn has(&self, attribute: &str) -> bool {
        !self.attributes[attribute].is_null()
    }

    /// Most exporters write the messages as JSON in a string.
    fn messages(&self, attribute: &str) -> Value {
        let messages = &self.attributes[attribute];
        messages
            .as_str()
            .map_or_else(|| messages.clone(), |text| serde_json::from_str(text).unwrap_or_default())
    }

    /// The input is the whole history again. Of that, only prompts and results can be new.
    fn read_messages(&self, agent: &str, out: &mut Builder<'_>) {
        let is_new = |message: &&Value| message["role"] == "user" || message["role"] == "tool";
        for message in items(&self.messages(INPUT)).iter().filter(is_new) {
            let words = blocks::results_and_words(field(message, &["parts", "content"]), out);
            out.prompt_once(words);
        }
        for message in items(&self.messages(OUTPUT)) {
            blocks::read(
                field(message, &["parts", "content"]),
                Speaker::Agent(agent),
                Audience::Everyone,
                out,
            );
        }
        if let Some(error) = self.error.clone().filter(|_| self.has(OPERATION)) {
            out.say(Speaker::Environment, error);
        }
    }

    /// Only this span tells whether the call has failed.
    fn read_tool(&self, agent: &str, out: &mut Builder<'_>) {
        let id = string(&self.attributes[CALL_ID]);
        let tool = string(&self.attributes["gen_ai.tool.name"]);
        if !out.knows_call(id) && !out.awaits(tool) {
            out.call(agent, id, tool, &self.attributes["gen_ai.tool.call.arguments"]);
        }
        let result =
            self.error.clone().unwrap_or_else(|| json::text(&self.attributes["gen_ai.tool.call.result"]));
        out.result(id, result, Some(self.error.is_some()));
    }
}

/// OTLP has a list of pairs, in which each value is wrapped in its type. The console has a plain object.
fn attributes(pairs: &Value) -> Value {
    let Some(pairs) = pairs.as_array() else { return pairs.clone() };
    Map::from_iter(pairs.iter().map(|pair| (string(&pair["key"]).to_owned(), unwrap(&pair["value"])))).into()
}

fn unwrap(value: &Value) -> Value {
    if let Some(array) = value.get("arrayValue") {
        items(&array["values"]).iter().map(unwrap).collect()
    } else if let Some(object) = value.get("kvlistValue") {
        attributes(&object["values"])
    } else {
        field(value, &["stringValue", "boolValue", "intValue", "doubleValue"]).clone()
    }
}
