//! Uses wasi:config, wasi:keyvalue and wasi:logging as a request says. Its words are joined by `/`:
//!
//!     log/LEVEL/CONTEXT/MESSAGE
//!     config/VERSION/KEY, and config/VERSION for all
//!     VERSION/STORE/ACTION/ARGUMENT..., for wasi:keyvalue
//!
//! The answer is the result as Rust prints it.

wit_bindgen::generate!({ generate_all });

use wasi::logging::logging::{Level, log};
use wasip2::clocks::monotonic_clock::now;

pub fn perform(request: &str) -> String {
    match request.split('/').collect::<Vec<_>>()[..] {
        ["log", level, context, message] => {
            let levels = [Level::Trace, Level::Debug, Level::Info, Level::Warn, Level::Error, Level::Critical];
            log(levels[number::<usize>(level)], context, message);
            "logged".into()
        }
        ["config", version, ref key @ ..] => config(version, (!key.is_empty()).then(|| key.join("/"))),
        ["draft", store, ref action @ ..] => draft::perform(store, action).unwrap_or_else(|error| format!("{error:?}")),
        ["draft2", store, ref action @ ..] => {
            draft2::perform(store, action).unwrap_or_else(|error| format!("{error:?}"))
        }
        _ => "hello".into(),
    }
}

fn number<T: std::str::FromStr<Err: std::fmt::Debug>>(word: &str) -> T {
    word.parse().unwrap()
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes).into()
}

fn config(version: &str, key: Option<String>) -> String {
    macro_rules! ask {
        ($package:ident::$interface:ident) => {
            match key {
                Some(key) => format!("{:?}", wasi::$package::$interface::get(&key)),
                None => format!("{:?}", wasi::$package::$interface::get_all()),
            }
        };
    }
    match version {
        "runtime" => ask!(config0_2_0_draft::runtime),
        "draft" => ask!(config0_2_0_draft::store),
        "dated" => ask!(config0_2_0_draft_2024_09_27::store),
        _ => ask!(config0_2_0_rc_1::store),
    }
}

/// What the versions share. Each has its own `perform_own` for the rest.
macro_rules! keyvalue {
    ($package:ident) => {
        use crate::wasi::$package::store::{self, Bucket, Error};
        use crate::wasi::$package::{atomics, batch};
        use crate::{now, number, text};

        pub fn perform(name: &str, action: &[&str]) -> Result<String, Error> {
            let bucket = store::open(name)?;
            Ok(match *action {
                ["get", key] => format!("{:?}", bucket.get(key)?.map(text)),
                ["set", key, value] => format!("{:?}", bucket.set(key, value.as_bytes())?),
                ["delete", key] => format!("{:?}", bucket.delete(key)?),
                ["exists", key] => bucket.exists(key)?.to_string(),
                ["increment", key, delta] => atomics::increment(&bucket, key, number(delta))?.to_string(),
                ["count", key, times] => {
                    (0..number(times)).try_fold(0, |_, _: u32| atomics::increment(&bucket, key, 1))?.to_string()
                }
                ["set-many", ref words @ ..] => {
                    let pairs: Vec<_> = words.chunks(2).map(|pair| (pair[0].into(), pair[1].into())).collect();
                    format!("{:?}", batch::set_many(&bucket, &pairs)?)
                }
                ["delete-many", ref keys @ ..] => format!("{:?}", batch::delete_many(&bucket, &super::owned(keys))?),
                ["list"] => {
                    let mut page = bucket.list_keys(None)?;
                    let mut keys = page.keys;
                    while let Some(cursor) = page.cursor {
                        page = next_page(&bucket, cursor)?;
                        keys.append(&mut page.keys);
                    }
                    keys.sort();
                    keys.join(" ")
                }
                // A value of every byte, over and over.
                ["fill", key, size] => {
                    let value: Vec<u8> = (0..=255).cycle().take(number(size)).collect();
                    format!("{:?}", bucket.set(key, &value)?)
                }
                ["check", key] => {
                    let value = bucket.get(key)?.unwrap_or_default();
                    assert!(value.iter().enumerate().all(|(index, &byte)| byte == index as u8));
                    value.len().to_string()
                }
                // Nanoseconds for each read.
                ["time", key, times] => {
                    let start = now();
                    for _ in 0..number(times) {
                        assert!(bucket.get(key)?.is_some());
                    }
                    ((now() - start) / number::<u64>(times)).to_string()
                }
                _ => perform_own(&bucket, action)?,
            })
        }
    };
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.into()).collect()
}

mod draft {
    keyvalue!(keyvalue0_2_0_draft);

    fn next_page(bucket: &Bucket, cursor: u64) -> Result<store::KeyResponse, Error> {
        bucket.list_keys(Some(cursor))
    }

    fn perform_own(bucket: &Bucket, action: &[&str]) -> Result<String, Error> {
        let ["get-many", keys @ ..] = action else { panic!("no such action") };
        let found = batch::get_many(bucket, &super::owned(keys))?.into_iter();
        Ok(format!("{:?}", found.map(|pair| pair.map(|(key, value)| (key, text(value)))).collect::<Vec<_>>()))
    }
}

mod draft2 {
    keyvalue!(keyvalue0_2_0_draft2);

    fn next_page(bucket: &Bucket, cursor: String) -> Result<store::KeyResponse, Error> {
        bucket.list_keys(Some(&cursor))
    }

    /// Returns the handle for another try, if the value had changed.
    fn swap(cas: atomics::Cas, value: &str) -> Result<Option<atomics::Cas>, Error> {
        match atomics::swap(cas, value.as_bytes()) {
            Ok(()) => Ok(None),
            Err(atomics::CasError::CasFailed(fresh)) => Ok(Some(fresh)),
            Err(atomics::CasError::StoreError(error)) => Err(error),
        }
    }

    fn perform_own(bucket: &Bucket, action: &[&str]) -> Result<String, Error> {
        Ok(match *action {
            ["get-many", ref keys @ ..] => {
                let found = batch::get_many(bucket, &super::owned(keys))?.into_iter();
                format!("{:?}", found.map(|(key, value)| (key, value.map(text))).collect::<Vec<_>>())
            }
            ["list-from", cursor] => next_page(bucket, cursor.into())?.keys.join(" "),
            // Sets the value to `between`, if there is one, after it has been read. Answers with all that it saw.
            ["swap", key, value, ref between @ ..] => {
                let (mut seen, mut next) = (Vec::new(), Some(atomics::Cas::new(bucket, key)?));
                between.iter().try_for_each(|other| bucket.set(key, other.as_bytes()))?;
                while let Some(cas) = next {
                    seen.push(cas.current()?.map(text));
                    next = swap(cas, value)?;
                }
                format!("{seen:?}")
            }
            ["count-by-swaps", key, times] => {
                for _ in 0..number(times) {
                    let mut next = Some(atomics::Cas::new(bucket, key)?);
                    while let Some(cas) = next {
                        let count: u32 = cas.current()?.map_or(0, |value| number(&text(value)));
                        next = swap(cas, &(count + 1).to_string())?;
                    }
                }
                "counted".into()
            }
            _ => panic!("no such action"),
        })
    }
}
