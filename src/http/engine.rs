//! /engine: Redis's commands as JSON, in the format of Upstash's REST API.
//!
//! Its clients look for `{"error": "..."}`, so that is the shape of errors here.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use http::header::{AUTHORIZATION, CACHE_CONTROL, CONTENT_TYPE, ORIGIN, WWW_AUTHENTICATE};
use http::{HeaderMap, StatusCode};
use serde_json::value::RawValue;

use super::problem::Problem;
use super::{JSON, Service};
use crate::resp::{OwnedArgs, Token, Tokens};
use crate::schema::{scalar_text, without_byte_order_mark};
use crate::server::{Addresses, Batch};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Command,
    Pipeline,
    Transaction,
}

/// Why a whole request is refused.
struct Refusal(StatusCode, String);

impl Refusal {
    fn malformed(cause: impl std::fmt::Display) -> Self {
        Self(StatusCode::BAD_REQUEST, format!("ERR {cause}"))
    }

    fn fault() -> Self {
        let error = "ERR the work was cut short by a fault in Levee";
        Self(StatusCode::INTERNAL_SERVER_ERROR, error.into())
    }
}

pub async fn handle(form: Form, State(service): State<Arc<Service>>, request: Request) -> Response {
    let Some(server) = service.engine.as_ref().filter(|_| service.opens_engine) else {
        return Problem::unknown_path()
            .hint("the setting `http.engine = true` opens it")
            .into_response();
    };
    let (head, body) = request.into_parts();
    let answer = async {
        check_sender(&head.headers, |password| server.accepts(password))?;
        let body = axum::body::to_bytes(body, usize::MAX).await.map_err(Refusal::malformed)?;
        let addresses: Addresses = *head.extensions.get().expect("the connection names its client");
        let batch = Batch {
            commands: convert(body.len(), move || parse(form, &body)).await?,
            is_atomic: form == Form::Transaction,
            addresses,
        };
        let count = batch.commands.len();
        let mut reply = server.run_batch(batch).await.ok_or_else(Refusal::fault)?;
        let in_base64 = head
            .headers
            .get("upstash-encoding")
            .is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"base64"));
        convert(reply.len(), move || {
            Writer { tokens: Tokens(reply.flattened()), in_base64, json: Vec::new() }
                .body(form, count)
        })
        .await
    };
    let (status, json) = match answer.await {
        Ok(json) => (StatusCode::OK, json),
        Err(Refusal(status, error)) => {
            (status, serde_json::json!({ "error": error }).to_string().into())
        }
    };
    let challenge = (status == StatusCode::UNAUTHORIZED).then_some([(WWW_AUTHENTICATE, "Bearer")]);
    (status, challenge, [(CONTENT_TYPE, JSON), (CACHE_CONTROL, "no-store")], json).into_response()
}

async fn convert<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    super::body::convert(bytes, work).await.ok_or_else(Refusal::fault)?
}

fn check_sender(
    headers: &HeaderMap,
    accepts: impl Fn(Option<&[u8]>) -> bool,
) -> Result<(), Refusal> {
    // A browser adds one of these to every POST, and no page can stop it. Not even a page on this
    // machine is trusted with the engine.
    if headers.contains_key(ORIGIN) || headers.contains_key("sec-fetch-site") {
        return Err(Refusal(StatusCode::FORBIDDEN, "ERR /engine does not serve web pages".into()));
    }
    let token = headers.get(AUTHORIZATION).and_then(|it| it.as_bytes().split_at_checked(7));
    let token =
        token.filter(|it| it.0.eq_ignore_ascii_case(b"bearer ")).map(|it| it.1.trim_ascii_start());
    let refusal = match token {
        _ if accepts(token) => return Ok(()),
        Some(_) => "WRONGPASS the Bearer token is not the password",
        None => "NOAUTH give the password as a Bearer token",
    };
    Err(Refusal(StatusCode::UNAUTHORIZED, refusal.into()))
}

fn parse(form: Form, body: &[u8]) -> Result<Vec<OwnedArgs>, Refusal> {
    let body = without_byte_order_mark(body);
    let (commands, example): (Result<Vec<Vec<&RawValue>>, _>, _) = match form {
        Form::Command => (serde_json::from_slice(body).map(|it| vec![it]), r#"["GET", "key"]"#),
        _ => (serde_json::from_slice(body), r#"[["INCR", "key"], ["GET", "key"]]"#),
    };
    // serde's own message could quote a value, and that could be a secret.
    let commands = commands.map_err(|error| {
        let (line, column) = (error.line(), error.column());
        Refusal::malformed(format!(
            "the body must be JSON such as {example}; see line {line}, column {column}"
        ))
    })?;
    let parse = |(words, nth): (Vec<&RawValue>, usize)| {
        let words: Option<Vec<String>> = words.into_iter().map(scalar_text).collect();
        let words = words.filter(|it| !it.is_empty()).ok_or_else(|| {
            Refusal::malformed(format!(
                "command {nth} must be a name and arguments, each a string, a number or a boolean"
            ))
        })?;
        Ok(OwnedArgs::new(&words.iter().map(String::as_bytes).collect::<Vec<_>>()))
    };
    commands.into_iter().zip(1..).map(parse).collect()
}

/// Turns RESP2 replies into JSON.
struct Writer<'a> {
    tokens: Tokens<'a>,
    in_base64: bool,
    json: Vec<u8>,
}

impl Writer<'_> {
    fn body(mut self, form: Form, count: usize) -> Result<Vec<u8>, Refusal> {
        let refuse_if_error = |token| match token {
            Some(Token::Error(it)) => {
                Err(Refusal(StatusCode::BAD_REQUEST, String::from_utf8_lossy(it).into()))
            }
            _ => Ok(()),
        };
        match form {
            Form::Command => refuse_if_error(Tokens(self.tokens.0).next())?,
            // MULTI's reply, each QUEUED, and the header of EXEC's. The first error is the cause.
            Form::Transaction => {
                (0..count + 2).try_for_each(|_| refuse_if_error(self.tokens.next()))?
            }
            Form::Pipeline => {}
        }
        if form == Form::Command {
            self.answer();
            return Ok(self.json);
        }
        self.json.push(b'[');
        for nth in 0..count {
            self.json.extend((nth > 0).then_some(b','));
            self.answer();
        }
        self.json.push(b']');
        Ok(self.json)
    }

    fn answer(&mut self) {
        match Tokens(self.tokens.0).next() {
            Some(Token::Error(_)) => self.value(),
            // The one string that is never encoded.
            Some(Token::Simple(b"OK")) => {
                self.tokens.next();
                self.json.extend(br#"{"result":"OK"}"#);
            }
            _ => {
                self.json.extend(br#"{"result":"#);
                self.value();
                self.json.push(b'}');
            }
        }
    }

    fn value(&mut self) {
        // How many elements each open array still lacks. A script can nest them deeply.
        let mut open: Vec<usize> = Vec::new();
        loop {
            match self.tokens.next() {
                Some(Token::Array(len @ 1..)) => {
                    self.json.push(b'[');
                    open.push(len);
                    continue;
                }
                Some(Token::Array(_)) => self.json.extend(b"[]"),
                Some(Token::Integer(it)) => {
                    self.json.extend(itoa::Buffer::new().format(it).bytes())
                }
                Some(Token::Simple(it) | Token::Bulk(it)) if self.in_base64 => {
                    self.string(BASE64_STANDARD.encode(it).as_bytes())
                }
                Some(Token::Simple(it) | Token::Bulk(it)) => self.string(it),
                Some(Token::Error(it)) => {
                    self.json.extend(br#"{"error":"#);
                    self.string(it);
                    self.json.push(b'}');
                }
                _ => self.json.extend(b"null"),
            }
            while open.pop_if(|lacks| *lacks == 1).is_some() {
                self.json.push(b']');
            }
            let Some(lacks) = open.last_mut() else { return };
            *lacks -= 1;
            self.json.push(b',');
        }
    }

    fn string(&mut self, bytes: &[u8]) {
        serde_json::to_writer(&mut self.json, &String::from_utf8_lossy(bytes))
            .expect("a vector takes any write");
    }
}
