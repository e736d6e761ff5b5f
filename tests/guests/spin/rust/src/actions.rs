//! The actions that need nothing of the SDK. ../../README.md lists them all.

use std::error::Error;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{env, fs, hint, process};

use serde_json::{json, Map, Value};

pub type Outcome<T = Value> = Result<T, Box<dyn Error>>;

pub const HELLO: &str = "Hello, Spin!\n";

pub struct Query(Vec<(String, String)>);

impl Query {
    /// None if the query names no action.
    pub fn of_action(query: &str) -> Option<Self> {
        let query = Self(form_urlencoded::parse(query.as_bytes()).into_owned().collect());
        (!matches!(query.get("do"), "" | "hello")).then_some(query)
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn get_or<'a>(&'a self, name: &'a str, default: &'a str) -> &'a str {
        self.all(name).next().unwrap_or(default)
    }

    pub fn get<'a>(&'a self, name: &'a str) -> &'a str {
        self.get_or(name, "")
    }

    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.all("header").filter_map(|header| header.split_once(": "))
    }
}

pub fn text(bytes: impl AsRef<[u8]>) -> Value {
    String::from_utf8_lossy(bytes.as_ref()).into()
}

/// The values of a repeated header are joined.
pub fn headers<'a>(pairs: impl Iterator<Item = (&'a str, &'a [u8])>) -> Value {
    let mut all = Map::new();
    for (name, value) in pairs {
        let earlier = all.get(name).and_then(Value::as_str).map(|earlier| format!("{earlier}, ")).unwrap_or_default();
        all.insert(name.into(), format!("{earlier}{}", String::from_utf8_lossy(value)).into());
    }
    all.into()
}

pub fn reply(outcome: Outcome) -> String {
    match outcome {
        Ok(value) => json!({"ok": value}),
        Err(error) => json!({"error": format!("{error:?}")}),
    }
    .to_string()
}

pub fn act(query: &Query) -> Outcome {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    Ok(match query.get("do") {
        "env" => env::vars().collect(),
        "read" => text(fs::read(query.get("file"))?),
        "write" => fs::write(query.get("file"), query.get("text"))?.into(),
        "list" => {
            let names = fs::read_dir(query.get("file"))?.map(|entry| Ok(entry?.file_name().to_string_lossy().into()));
            let mut names = names.collect::<Outcome<Vec<String>>>()?;
            names.sort();
            names.into()
        }
        "print" => {
            println!("stdout: {}", query.get("text"));
            eprintln!("stderr: {}", query.get("text"));
            Value::Null
        }
        "count" => (COUNT.fetch_add(1, Ordering::Relaxed) + 1).into(),
        "allocate" => {
            let size = query.get("mib").parse::<usize>()? << 20;
            let mut memory = Vec::<u8>::new();
            memory.try_reserve_exact(size)?;
            memory.resize(size, 1);
            hint::black_box(memory).len().into()
        }
        "trap" => process::abort(),
        other => return Err(format!("no action {other}").into()),
    })
}

/// Defines `sqlite_value`, `redis_value` and `postgres_value` for types that each SDK generates for itself.
macro_rules! define_conversions {
    () => {
        fn sqlite_value(value: &sqlite::Value) -> Value {
            match value {
                sqlite::Value::Integer(number) => json!(number),
                sqlite::Value::Real(number) => json!(number),
                sqlite::Value::Text(string) => json!(string),
                sqlite::Value::Blob(bytes) => json!(bytes),
                sqlite::Value::Null => Value::Null,
            }
        }

        fn redis_value(value: redis::RedisResult) -> Value {
            match value {
                redis::RedisResult::Nil => Value::Null,
                redis::RedisResult::Status(status) => json!(status),
                redis::RedisResult::Int64(number) => json!(number),
                redis::RedisResult::Binary(bytes) => text(bytes),
            }
        }

        fn postgres_value(value: &pg::DbValue) -> Value {
            match value {
                pg::DbValue::Boolean(truth) => json!(truth),
                pg::DbValue::Int32(number) => json!(number),
                pg::DbValue::Int64(number) => json!(number),
                pg::DbValue::Str(string) => json!(string),
                pg::DbValue::DbNull => Value::Null,
                other => json!(format!("{other:?}")),
            }
        }
    };
}
pub(crate) use define_conversions;
