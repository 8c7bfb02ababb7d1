//! What models may call through the runner, and any agent through a guard. None of it reaches a server.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{
    Deserialize, Deserializer,
    de::{
        self,
        value::{MapAccessDeserializer, SeqAccessDeserializer},
    },
};

use super::Texts;

/// A command, or the tools of an MCP server.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tool {
    pub description: Option<String>,
    pub command: Option<Vec<String>>,
    /// The command of an MCP server on stdio.
    pub mcp: Option<Vec<String>>,
    /// The address of an MCP server on streamable HTTP, and the variable that holds its bearer token.
    pub url: Option<String>,
    pub key_env: Option<String>,
    /// The only ones of the server's tools that are offered.
    pub only: Texts,
    /// The resources that are held during a call, or a table with those of each tool. `{NAME}` stands for an argument.
    #[schemars(with = "Texts")]
    pub about: About,
    /// The server's tools that only read. By default, those that it marks so.
    pub reads: Option<Texts>,
    pub secrets: Vec<String>,
    pub timeout_s: Option<u64>,
    /// How long a guard's hold outlasts a call that is cut off.
    pub ttl_s: Option<u64>,
}

/// Templates of resources, by the name of a server's tool.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct About(pub BTreeMap<String, Texts>);

impl Tool {
    /// The name under which an agent gets the built-in tools for its folder.
    pub const FILES: &str = "files";
    /// The same, for the tools that only read the run's inputs.
    pub const INPUTS: &str = "inputs";

    pub fn offers(&self, tool: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|offered| offered == tool)
    }

    /// `is_marked` is whether the server itself says that the tool only reads.
    pub fn only_reads(&self, tool: &str, is_marked: bool) -> bool {
        self.reads.as_ref().map_or(is_marked, |reads| reads.iter().any(|reader| reader == tool))
    }

    /// The server's tools that these settings mention.
    pub fn named(&self) -> impl Iterator<Item = &String> {
        let tied = self.about.0.keys().filter(|tool| *tool != About::OTHERS);
        self.only.iter().chain(self.reads.iter().flat_map(|reads| reads.iter())).chain(tied)
    }
}

impl About {
    /// Stands for every tool that has no entry of its own.
    pub const OTHERS: &str = "*";

    pub fn templates(&self) -> impl Iterator<Item = &String> {
        self.0.values().flat_map(|templates| templates.iter())
    }

    /// Whether any call holds a resource.
    pub fn holds_any(&self) -> bool {
        self.templates().next().is_some()
    }
}

impl<'de> Deserialize<'de> for About {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Visitor;

        fn for_all(templates: Vec<String>) -> About {
            About(BTreeMap::from([(About::OTHERS.to_owned(), Texts(templates))]))
        }

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = About;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(r#"a resource such as "host/{host}", a list of them, or a table of tools"#)
            }

            fn visit_str<E>(self, one: &str) -> Result<About, E> {
                Ok(for_all(vec![one.to_owned()]))
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, many: A) -> Result<About, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(many)).map(for_all)
            }

            fn visit_map<A: de::MapAccess<'de>>(self, each: A) -> Result<About, A::Error> {
                BTreeMap::deserialize(MapAccessDeserializer::new(each)).map(About)
            }
        }

        from.deserialize_any(Visitor)
    }
}
