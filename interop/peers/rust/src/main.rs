//! Lets Kedge's tests and benchmarks call the Rust reference. It reads one JSON
//! question a line, and answers each with `{"ok": ...}` or `{"error": "..."}`.

mod offline;
mod online;
mod recall;

use std::hint::black_box;
use std::io::stdin;
use std::time::Instant;

use serde::de::DeserializeOwned;
use serde_json::{json, Value};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Reads one member of a question. An absent one reads as null.
fn argument<T: DeserializeOwned>(question: &Value, name: &str) -> Result<T> {
    T::deserialize(&question[name]).map_err(|err| format!("{name}: {err}").into())
}

#[derive(Default)]
struct Peer {
    signer: Option<offline::Signer>,
    connection: Option<online::Connection>,
    /// The inputs of a benchmark, and how many runs it has made.
    texts: Vec<String>,
    runs: usize,
}

impl Peer {
    async fn answer(&mut self, question: &Value) -> Result<Value> {
        let op: String = argument(question, "op")?;
        match op.as_str() {
            "signer" => self.signer = Some(offline::Signer::new(question)?),
            "connect" => self.connection = Some(online::Connection::new(question)?),
            "load" => (self.texts, self.runs) = (argument(question, "texts")?, 0),
            "time" => return self.time(question),
            "chain" => return offline::chain(question),
            "trust" => return offline::trust(question),
            "hint" => return recall::receive_hint(question),
            "sign-text" => return self.signer()?.sign_text(question),
            "sign-event" => return self.signer()?.sign_event(question),
            job if question["text"].is_string() => {
                let result = self.run(job, &argument::<String>(question, "text")?)?;
                return Ok(String::from_utf8(result)?.into());
            }
            op => {
                let connection = self.connection.as_ref().ok_or("not connected")?;
                return connection.answer(op, question).await;
            }
        }
        Ok(Value::Null)
    }

    fn signer(&self) -> Result<&offline::Signer> {
        Ok(self.signer.as_ref().ok_or("no signer")?)
    }

    /// Runs a job: text in, text out.
    fn run(&self, job: &str, text: &str) -> Result<Vec<u8>> {
        match job {
            "canonicalize" => offline::canonicalize(text),
            "hash" => offline::content_hash(text),
            "sign" => self.signer()?.sign(text),
            "verify" => offline::verify_body(text),
            _ => Err(format!("unknown job {job}").into()),
        }
    }

    /// Runs a job on the next of the loaded texts, and returns the nanoseconds.
    fn time(&mut self, question: &Value) -> Result<Value> {
        let job: String = argument(question, "job")?;
        let times: usize = argument(question, "times")?;
        let start = Instant::now();
        for run in self.runs..self.runs + times {
            black_box(self.run(&job, &self.texts[run % self.texts.len()])?);
        }
        self.runs += times;
        Ok(json!(start.elapsed().as_nanos() as u64))
    }
}

fn main() -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut peer = Peer::default();
    for line in stdin().lines() {
        match runtime.block_on(peer.answer(&serde_json::from_str(&line?)?)) {
            Ok(answer) => println!("{}", json!({ "ok": answer })),
            Err(err) => println!("{}", json!({ "error": err.to_string() })),
        }
    }
    Ok(())
}
