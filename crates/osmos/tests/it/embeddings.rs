//! The client of an embeddings API, against a scripted server with the faults that a real one won't have on demand.

use axum::{
    Router,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use osmos_node::Embedder;
use osmos_server::Embeddings;
use serde_json::{Value, json};

use crate::scratch::*;

/// It answers in reverse order, as the API allows.
async fn answer(headers: HeaderMap, body: String) -> (StatusCode, String) {
    let request: Value = serde_json::from_str(&body).unwrap();
    let texts = request["input"].as_array().unwrap();
    if headers.get("authorization").is_none_or(|key| key != "Bearer key") {
        return (StatusCode::UNAUTHORIZED, String::new());
    }
    if request["model"] != "small" || texts.contains(&json!("too long")) {
        return (StatusCode::BAD_REQUEST, String::new());
    }
    let vector =
        |(index, text): (usize, &Value)| json!({"index": index, "embedding": [text.as_str().unwrap().len()]});
    let vectors = texts.iter().enumerate().rev().filter(|(_, text)| *text != "dropped").map(vector);
    (StatusCode::OK, json!({"data": Vec::from_iter(vectors)}).to_string())
}

#[tokio::test]
async fn one_refused_text_holds_up_no_other_and_a_wrong_set_up_skips_none() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("http://{}/v1/", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route("/v1/embeddings", post(answer))).into_future());
    let embed = async |model, key: &str, texts: &[&str]| {
        let texts = Vec::from_iter(texts.iter().map(ToString::to_string));
        Embeddings::new(&address, model, Some(key.into())).unwrap().embed(&texts).await
    };

    assert_eq!(embed("small", "key", &["a", "bb"]).await, Ok(vec![Some(vec![1.0]), Some(vec![2.0])]));
    assert_eq!(embed("small", "key", &["too long", "bb"]).await, Ok(vec![None, Some(vec![2.0])]));
    assert!(embed("small", "key", &["dropped", "bb"]).await.unwrap_err().contains("one vector for each"));
    assert!(embed("large", "key", &["a"]).await.unwrap_err().contains("400"));
    assert!(embed("small", "other", &["a"]).await.unwrap_err().contains("401"));
}

#[test]
fn a_server_needs_an_address_and_a_model() {
    let scratch = Scratch::new();
    scratch.run(&["serve", "--embeddings", "http://127.0.0.1:9/v1"]).exits(2).says("--embeddings-model");
    scratch
        .run(&["serve", "--embeddings", "localhost:11434", "--embeddings-model", "m"])
        .says("no HTTP address");
}
