//! From a guest's parameters to PostgreSQL's binary form. An error does not repeat the value, which may be a secret.

use super::types::{Bound, BoundKind, Bounds, Date, Interval, Parameter, Time};
use bytes::{BufMut, BytesMut};
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};
use postgres_protocol::types::{RangeBound, range_to_sql};
use rust_decimal::Decimal;
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};
use uuid::Uuid;

pub type Encodable = Box<dyn ToSql + Send + Sync>;
type Cause = Box<dyn std::error::Error + Send + Sync>;

/// A value that the client has no type for.
#[derive(Debug)]
struct Encoded {
    fits: fn(&Type) -> bool,
    bytes: Option<BytesMut>,
}

impl ToSql for Encoded {
    fn to_sql(&self, to: &Type, out: &mut BytesMut) -> Result<IsNull, Cause> {
        const JSONB_VERSION: u8 = 1;
        let Some(bytes) = &self.bytes else { return Ok(IsNull::Yes) };
        if !(self.fits)(to) {
            return Err(format!("the value cannot be given for PostgreSQL's type {to}").into());
        }
        if *to == Type::JSONB {
            out.put_u8(JSONB_VERSION);
        }
        out.put_slice(bytes);
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

fn encoded(fits: fn(&Type) -> bool, bytes: BytesMut) -> Encodable {
    Box::new(Encoded { fits, bytes: Some(bytes) })
}

fn date((year, month, day): Date) -> Result<NaiveDate, Cause> {
    Ok(NaiveDate::from_ymd_opt(year, month.into(), day.into()).ok_or("invalid date")?)
}

fn time((hour, minute, second, nanosecond): Time) -> Result<NaiveTime, Cause> {
    Ok(NaiveTime::from_hms_nano_opt(hour.into(), minute.into(), second.into(), nanosecond).ok_or("invalid time")?)
}

/// Both of PostgreSQL's types have the same form, in UTC.
fn instant(instant: NaiveDateTime) -> Result<Encodable, Cause> {
    let mut bytes = BytesMut::new();
    instant.to_sql(&Type::TIMESTAMP, &mut bytes)?;
    Ok(encoded(|to| matches!(*to, Type::TIMESTAMP | Type::TIMESTAMPTZ), bytes))
}

fn decimal(text: String) -> Result<Decimal, Cause> {
    Ok(Decimal::from_str_exact(&text).or(Err("invalid decimal, or one of more than 28 digits"))?)
}

fn range<T, S: ToSql>(
    (lower, upper): Bounds<T>,
    convert: fn(T) -> Result<S, Cause>,
    element: &Type,
) -> Result<BytesMut, Cause> {
    let write = |bound: Bound<T>, out: &mut BytesMut| {
        let Some((value, kind)) = bound else { return Ok(RangeBound::Unbounded) };
        convert(value)?.to_sql(element, out)?;
        Ok(match kind {
            BoundKind::Inclusive => RangeBound::Inclusive(postgres_protocol::IsNull::No),
            BoundKind::Exclusive => RangeBound::Exclusive(postgres_protocol::IsNull::No),
        })
    };
    let mut bytes = BytesMut::new();
    range_to_sql(|out| write(lower, out), |out| write(upper, out), &mut bytes)?;
    Ok(bytes)
}

pub fn encodable(parameter: Parameter) -> Result<Encodable, Cause> {
    Ok(match parameter {
        Parameter::Boolean(value) => Box::new(value),
        Parameter::Int8(value) => Box::new(value),
        Parameter::Int16(value) => Box::new(value),
        Parameter::Int32(value) => Box::new(value),
        Parameter::Int64(value) => Box::new(value),
        Parameter::Floating32(value) => Box::new(value),
        Parameter::Floating64(value) => Box::new(value),
        Parameter::Str(value) => Box::new(value),
        Parameter::Binary(value) => Box::new(value),
        Parameter::Date(value) => Box::new(date(value)?),
        Parameter::Time(value) => Box::new(time(value)?),
        Parameter::Datetime((year, month, day, hour, minute, second, nanosecond)) => {
            instant(date((year, month, day))?.and_time(time((hour, minute, second, nanosecond))?))?
        }
        Parameter::Timestamp(seconds) => {
            instant(DateTime::from_timestamp(seconds, 0).ok_or("invalid timestamp")?.naive_utc())?
        }
        Parameter::Uuid(text) => Box::new(Uuid::parse_str(&text).or(Err("invalid UUID"))?),
        Parameter::Jsonb(text) => {
            encoded(|to| matches!(*to, Type::JSON | Type::JSONB), bytes::Bytes::from(text).into())
        }
        Parameter::Decimal(text) => Box::new(decimal(text)?),
        Parameter::RangeInt32(bounds) => encoded(|to| *to == Type::INT4_RANGE, range(bounds, Ok, &Type::INT4)?),
        Parameter::RangeInt64(bounds) => encoded(|to| *to == Type::INT8_RANGE, range(bounds, Ok, &Type::INT8)?),
        Parameter::RangeDecimal(bounds) => {
            encoded(|to| *to == Type::NUM_RANGE, range(bounds, decimal, &Type::NUMERIC)?)
        }
        Parameter::ArrayInt32(values) => Box::new(values),
        Parameter::ArrayInt64(values) => Box::new(values),
        Parameter::ArrayDecimal(texts) => {
            Box::new(texts.into_iter().map(|text| text.map(decimal).transpose()).collect::<Result<Vec<_>, _>>()?)
        }
        Parameter::ArrayStr(values) => Box::new(values),
        Parameter::Interval(Interval { micros, days, months }) => {
            let bytes = [&micros.to_be_bytes()[..], &days.to_be_bytes(), &months.to_be_bytes()].concat();
            encoded(|to| *to == Type::INTERVAL, bytes[..].into())
        }
        Parameter::Null => Box::new(Encoded { fits: |_| true, bytes: None }),
    })
}

/// Roughly, in bytes.
pub fn size_of_parameter(parameter: &Parameter) -> usize {
    const EACH: usize = 16;
    EACH + match parameter {
        Parameter::Str(text) => text.len(),
        Parameter::Binary(bytes) | Parameter::Jsonb(bytes) => bytes.len(),
        Parameter::ArrayInt32(values) => values.len() * EACH,
        Parameter::ArrayInt64(values) => values.len() * EACH,
        Parameter::ArrayDecimal(texts) | Parameter::ArrayStr(texts) => {
            texts.iter().map(|text| EACH + text.as_ref().map_or(0, String::len)).sum()
        }
        _ => 0,
    }
}
