//! The OpenAPI 3.1 document, made from the table of routes and the types that they carry.

use osmos_model::Refusal;
use schemars::{SchemaGenerator, generate::SchemaSettings};
use serde_json::{Value, json};

use crate::{
    mcp,
    routes::{self, Route},
};

pub fn document() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut schemas = settings.into_generator();
    let mut paths = json!({});
    for route in routes::all() {
        paths[route.path][route.method] = operation(&route, &mut schemas);
    }
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Osmos",
            "summary": "The shared medium for teams of AI agents",
            "version": env!("CARGO_PKG_VERSION"),
            "license": {"name": "Apache-2.0", "identifier": "Apache-2.0"},
        },
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": schemas.take_definitions(true),
        },
    })
}

fn operation(route: &Route, schemas: &mut SchemaGenerator) -> Value {
    let mut operation = json!({"operationId": route.name, "summary": route.summary, "parameters": parameters(route, schemas)});
    if route.is_open {
        operation["security"] = json!([]);
    }
    if let Some((media_type, schema)) = route.request {
        operation["requestBody"]["content"][media_type]["schema"] = schema(schemas).into();
    }
    for status in route.statuses {
        let mut content = json!({route.reply.0: {"schema": (route.reply.1)(schemas)}});
        if route.purpose == routes::Purpose::Stream {
            let about = "Each frame's `id` is a seq and its `data` an event. `Last-Event-ID` resumes.";
            content["text/event-stream"]["schema"] = json!({"type": "string", "description": about});
        }
        let description = if *status == 201 { "Created" } else { "OK" };
        operation["responses"][status.to_string()] = json!({"description": description, "content": content});
    }
    if route.path == mcp::PATH {
        let error = json!({"application/json": {"schema": {}}, "text/plain": {"schema": {"type": "string"}}});
        operation["responses"]["202"] = json!({"description": "A notification was taken"});
        operation["responses"]["400"] =
            json!({"description": "An error, in MCP's own form", "content": error});
    }
    let refusal = json!({"application/problem+json": {"schema": schemas.subschema_for::<Refusal>()}});
    operation["responses"]["default"] = json!({"description": "A refusal", "content": refusal});
    operation
}

fn parameters(route: &Route, schemas: &mut SchemaGenerator) -> Vec<Value> {
    let names = route.path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let in_path = names.map(|name| {
        let schema = json!({"type": if name == "seq" { "integer" } else { "string" }});
        json!({"name": name, "in": "path", "required": true, "schema": schema})
    });
    let query = route.query.map(|schema| schema(schemas).to_value()).unwrap_or_default();
    let in_query = query["properties"].as_object().into_iter().flatten().map(|(name, schema)| {
        let required =
            query["required"].as_array().is_some_and(|names| names.contains(&name.as_str().into()));
        json!({"name": name, "in": "query", "required": required, "schema": schema})
    });
    in_path.chain(in_query).collect()
}
