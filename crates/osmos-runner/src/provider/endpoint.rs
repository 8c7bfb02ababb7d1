//! One model at one server: its address, key and settings, and what has been learned of it.

use std::{
    fmt,
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use osmos_client::{cause, http_client, variable};
use osmos_model::{
    Refusal, limits,
    team::{Agent, Dialect},
    text::{one_line, quoted},
};
use regex::Regex;
use reqwest::{
    RequestBuilder, Url,
    header::{HeaderMap, HeaderName, HeaderValue},
};
use serde_json::{Value, json};

use super::{
    Failure, Quirks,
    choose::{is_openais, provider_of},
    ollama::{self, Details},
};

/// A local model on a processor may read a long prompt for many minutes before its first word.
const TIMEOUT_S: u64 = 1_800;
/// The makers' own models reason within this, and a local one's whole context may be smaller.
const HOSTED_OUTPUT_TOKENS: u32 = 16_384;
const OUTPUT_TOKENS: u32 = 4_096;
/// The context of a server that doesn't say. If it has less, its first refusal teaches that.
const CONTEXT_TOKENS: u32 = 128_000;
/// Ollama sets memory aside for the whole context, so it is given less than most models could take.
const OLLAMA_CONTEXT_TOKENS: u32 = 16_384;
const OLLAMA_PORT: u16 = 11_434;
/// Up to this many parameters, a model counts as small.
const SMALL_PARAMETERS: f64 = 4.5e9;
/// In a header's value, this stands for the key.
const KEY_MARK: &str = "{key}";

/// It has no `Debug`, so that its key is never printed.
pub struct Endpoint {
    pub(super) model: String,
    pub(super) key: Option<String>,
    pub(super) timeout: Duration,
    pub(super) temperature: Option<f64>,
    pub(super) reasoning_effort: Option<String>,
    pub(crate) max_output_tokens: u32,
    /// As the user would name it.
    name: String,
    url: Url,
    headers: HeaderMap,
    http: reqwest::Client,
    settings: Agent,
    learned: Mutex<Learned>,
}

struct Learned {
    quirks: Quirks,
    /// Whether there is nothing more to ask the server about the model.
    has_details: bool,
    /// What the server is asked to provide.
    full_context: u32,
    /// What prompts are fitted to. It shrinks when the server refuses one.
    context: u32,
    has_tools: bool,
    is_small: bool,
}

impl Endpoint {
    pub fn new(spec: &str, agent: &Agent) -> Result<Self, Refusal> {
        let place = Place::of(spec, agent);
        let unusable = || {
            let hint = "write a model such as ollama/qwen3, and any address as a URL such as http://127.0.0.1:8080/v1";
            Refusal::invalid(format!("can't use the model {} at {}", quoted(spec), quoted(&place.url)), hint)
        };
        let url = Url::parse(&place.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.filter(|_| !place.model.is_empty()).ok_or_else(unusable)?;
        let host = url.host_str().unwrap_or_default();
        let is_hosted = matches!(host, "api.openai.com" | "api.anthropic.com");

        // Ollama's copy of OpenAI's API drops messages in silence, so its own is used on its port.
        let is_ollamas = agent.base_url.is_some() && url.port() == Some(OLLAMA_PORT);
        let dialect = agent.dialect.unwrap_or(if is_ollamas { Dialect::Ollama } else { place.dialect });
        let key = key(spec, agent, place.key_name, is_hosted)?;
        let is_openai =
            is_openais(place.model) || host == "api.openai.com" || host.ends_with(".openai.azure.com");
        let usual_context = if dialect == Dialect::Ollama { OLLAMA_CONTEXT_TOKENS } else { CONTEXT_TOKENS };
        let context = agent.context_tokens.unwrap_or(usual_context);
        let usual_output = if is_hosted { HOSTED_OUTPUT_TOKENS } else { OUTPUT_TOKENS };
        Ok(Self {
            model: place.model.to_owned(),
            name: one_line(&format!("{}{}", place.prefix, place.model)),
            http: http_client(url.as_str()).map_err(|_| unusable())?,
            headers: headers(agent, dialect, key.as_deref())?,
            timeout: Duration::from_secs(agent.timeout_s.unwrap_or(TIMEOUT_S)),
            temperature: agent.temperature,
            reasoning_effort: agent.reasoning_effort.clone(),
            max_output_tokens: agent.max_output_tokens.unwrap_or(usual_output),
            settings: agent.clone(),
            learned: Mutex::new(Learned {
                quirks: Quirks::usual(dialect, is_openai),
                has_details: dialect != Dialect::Ollama,
                full_context: context,
                context,
                has_tools: agent.native_tools.unwrap_or(true),
                is_small: agent.small.unwrap_or(is_small(place.model)),
            }),
            url,
            key,
        })
    }

    /// Asks Ollama, once, what its model can do. Other servers show that only by refusing.
    pub(crate) async fn learn_details(&self) -> Result<(), Failure> {
        if self.learned().has_details {
            return Ok(());
        }
        let request = self.post("api/show", &json!({"model": self.model})).timeout(Duration::from_secs(60));
        let response = request.send().await.map_err(|error| {
            let words = format!("its server doesn't answer ({})", cause(&error));
            Failure::Outage { words, status: None, retry_after: None }
        })?;
        // If the model is missing, the first call says so.
        let details = Details::read(&response.json().await.unwrap_or_default());
        if details.lacks("completion") {
            return Err(Failure::Rejected(format!("{self} can't chat; choose another --model")));
        }

        let mut learned = self.learned();
        let wanted = self.settings.context_tokens.or(details.own_context).unwrap_or(OLLAMA_CONTEXT_TOKENS);
        learned.full_context = wanted.min(details.longest_context.unwrap_or(u32::MAX));
        learned.context = learned.full_context;
        learned.has_tools = self.settings.native_tools.unwrap_or(!details.lacks("tools"));
        learned.is_small = self.settings.small.unwrap_or(learned.is_small || is_small(&details.size));
        learned.quirks.takes_images = !details.lacks("vision");
        learned.has_details = true;
        Ok(())
    }

    /// All about it that decides a reply.
    pub(crate) fn identity(&self) -> Value {
        json!([self.name, self.url.as_str(), self.temperature, self.reasoning_effort, self.max_output_tokens])
    }

    pub(crate) fn context(&self) -> u32 {
        self.learned().context
    }

    pub(super) fn full_context(&self) -> u32 {
        self.learned().full_context
    }

    /// Returns whether the context was any larger.
    pub(crate) fn shrink_context(&self, tokens: u32) -> bool {
        let mut learned = self.learned();
        let before = learned.context;
        learned.context = before.min(tokens.max(limits::CONTEXT_MIN));
        learned.context < before
    }

    /// Whether its server does tool calling.
    pub(crate) fn has_tools(&self) -> bool {
        self.learned().has_tools
    }

    /// Returns false if the team file insists on the server's tool calling.
    pub(crate) fn do_without_tools(&self) -> bool {
        let mut learned = self.learned();
        learned.has_tools = self.settings.native_tools.unwrap_or(false);
        !learned.has_tools
    }

    pub(crate) fn is_small(&self) -> bool {
        self.learned().is_small
    }

    /// Whether its server may drop a part of a long prompt and not say so.
    pub(crate) fn may_truncate(&self) -> bool {
        self.quirks().dialect == Dialect::Openai && !is_openais(&self.model)
    }

    pub(super) fn quirks(&self) -> Quirks {
        self.learned().quirks.clone()
    }

    pub(super) fn keep_quirks(&self, quirks: Quirks) {
        self.learned().quirks = quirks;
    }

    /// `path` goes between the base's own path and its query. The base may end in a start of it, or in `/v1`.
    pub(super) fn post(&self, path: &str, body: &Value) -> RequestBuilder {
        let mut base = self.url.path().trim_end_matches('/');
        base = base.strip_suffix(path).unwrap_or(base).trim_end_matches('/');
        if path.starts_with("v1/") || path.starts_with("api/") {
            base = base.trim_end_matches("/v1");
        }
        let mut url = self.url.clone();
        url.set_path(&format!("{base}/{path}"));
        self.http.post(url).json(body).headers(self.headers.clone())
    }

    fn learned(&self) -> MutexGuard<'_, Learned> {
        self.learned.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// Where a model's name leads.
struct Place<'a> {
    dialect: Dialect,
    prefix: &'static str,
    model: &'a str,
    url: String,
    key_name: Option<&'static str>,
}

impl<'a> Place<'a> {
    fn of(spec: &'a str, agent: &Agent) -> Self {
        // An address from a team file gets the id whole, and only the key that the file names.
        if let Some(url) = &agent.base_url {
            return Self {
                dialect: Dialect::Openai,
                prefix: "",
                model: spec,
                url: url.clone(),
                key_name: None,
            };
        }
        let (dialect, model) = provider_of(spec);
        let (prefix, url, key_name) = match dialect {
            Dialect::Ollama => ("ollama/", ollama::address(), None),
            Dialect::Anthropic => (
                "anthropic/",
                variable("ANTHROPIC_BASE_URL").unwrap_or("https://api.anthropic.com".into()),
                Some("ANTHROPIC_API_KEY"),
            ),
            Dialect::Openai | Dialect::Responses => (
                "openai/",
                variable("OPENAI_BASE_URL").unwrap_or("https://api.openai.com/v1".into()),
                Some("OPENAI_API_KEY"),
            ),
        };
        Self { dialect, prefix, model, url, key_name }
    }
}

fn key(spec: &str, agent: &Agent, usual: Option<&str>, is_hosted: bool) -> Result<Option<String>, Refusal> {
    let Some(name) = agent.key_env.as_deref().or(usual) else { return Ok(None) };
    let key = variable(name);
    if key.is_some() || !(agent.key_env.is_some() || is_hosted) {
        return Ok(key);
    }
    // Whoever pastes a key into `key_env` must not see it echoed.
    let is_name = name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_');
    let name = if is_name { name } else { "the variable that `key_env` names" };
    let detail = format!("{name} is not set, and {} needs it", quoted(spec));
    Err(Refusal::invalid(detail, "export it, or choose another --model"))
}

/// The dialect's own headers, and over them the team file's. If one of those holds the key, no other does.
fn headers(agent: &Agent, dialect: Dialect, key: Option<&str>) -> Result<HeaderMap, Refusal> {
    let mut wanted = Vec::new();
    if dialect == Dialect::Anthropic {
        wanted.push(("anthropic-version", "2023-06-01"));
    }
    if key.is_some() && !agent.headers.values().any(|value| value.contains(KEY_MARK)) {
        let is_anthropic = dialect == Dialect::Anthropic;
        wanted.push(if is_anthropic { ("x-api-key", KEY_MARK) } else { ("authorization", "Bearer {key}") });
    }
    wanted.extend(agent.headers.iter().map(|(name, value)| (name.as_str(), value.as_str())));

    let mut headers = HeaderMap::new();
    for (name, value) in wanted {
        let unsendable = |hint| Refusal::invalid(format!("the header {} can't be sent", quoted(name)), hint);
        if value.contains(KEY_MARK) && key.is_none() {
            return Err(unsendable("name the variable that holds its key in `key_env`"));
        }
        let value = HeaderValue::try_from(value.replace(KEY_MARK, key.unwrap_or_default()));
        let (Ok(name), Ok(value)) = (HeaderName::try_from(name), value) else {
            return Err(unsendable("use printable ASCII, on one line, in its name, its value and the key"));
        };
        headers.insert(name, value);
    }
    Ok(headers)
}

/// Whether a name such as `granite-3.3-2b`, or a size such as `134.5M`, shows a small model.
fn is_small(name: &str) -> bool {
    static SIZE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)(?:^|[-_:/])(\d+(?:\.\d+)?)(b|m)(?:$|[-_:.])").expect("the pattern is valid")
    });
    let Some(found) = SIZE.captures(name) else { return false };
    let unit = if found[2].eq_ignore_ascii_case("b") { 1e9 } else { 1e6 };
    // The `1m` in a name is the length of its context.
    found[1].parse().is_ok_and(|count: f64| (5e7..=SMALL_PARAMETERS).contains(&(count * unit)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_models_size_is_read_from_its_name() {
        for small in ["2.5B", "134.52M", "granite3.3:2b", "org/Llama-3.2-3B-Instruct", "qwen3:4b-q4_K_M"] {
            assert!(is_small(small), "{small}");
        }
        for other in
            ["8.2B", "qwen3:30b-a3b", "gpt-5.4-mini", "mixtral:8x7b", "glm-4-1m", "claude-sonnet-5-5"]
        {
            assert!(!is_small(other), "{other}");
        }
    }
}
