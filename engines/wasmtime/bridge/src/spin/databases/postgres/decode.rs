//! From PostgreSQL's rows to a guest's.

use super::types::{Bound, BoundKind, Bounds, DataType, Date, Interval, Time, Value};
use bytes::Buf;
use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, Timelike};
use postgres_protocol::types::{Range, RangeBound, range_from_sql};
use rust_decimal::Decimal;
use tokio_postgres::Row;
use tokio_postgres::types::{FromSql, Kind, Type};
use uuid::Uuid;

type Cause = Box<dyn std::error::Error + Send + Sync>;

pub fn data_type(of: &Type) -> DataType {
    match *of {
        Type::BOOL => DataType::Boolean,
        Type::INT2 => DataType::Int16,
        Type::INT4 => DataType::Int32,
        Type::INT8 => DataType::Int64,
        Type::FLOAT4 => DataType::Floating32,
        Type::FLOAT8 => DataType::Floating64,
        Type::TEXT | Type::VARCHAR | Type::BPCHAR => DataType::Str,
        Type::BYTEA => DataType::Binary,
        Type::DATE => DataType::Date,
        Type::TIME => DataType::Time,
        Type::TIMESTAMP | Type::TIMESTAMPTZ => DataType::Datetime,
        Type::UUID => DataType::Uuid,
        Type::JSONB => DataType::Jsonb,
        Type::NUMERIC => DataType::Decimal,
        Type::INT4_RANGE => DataType::RangeInt32,
        Type::INT8_RANGE => DataType::RangeInt64,
        Type::NUM_RANGE => DataType::RangeDecimal,
        Type::INT4_ARRAY => DataType::ArrayInt32,
        Type::INT8_ARRAY => DataType::ArrayInt64,
        Type::NUMERIC_ARRAY => DataType::ArrayDecimal,
        Type::TEXT_ARRAY | Type::VARCHAR_ARRAY | Type::BPCHAR_ARRAY => DataType::ArrayStr,
        Type::INTERVAL => DataType::Interval,
        _ => DataType::Other(of.name().into()),
    }
}

/// It is rounded to 28 digits, since the SDKs can read no more.
struct DecimalText(String);

impl FromSql<'_> for DecimalText {
    fn from_sql(of: &Type, raw: &[u8]) -> Result<Self, Cause> {
        // rust_decimal panics if more groups of four zeros than this precede the point.
        const MOST_ZERO_GROUPS: i32 = 7;
        let mut header = raw;
        let (groups, weight) = (header.try_get_u16()?, header.try_get_i16()?);
        if i32::from(weight) + 1 - i32::from(groups) > MOST_ZERO_GROUPS {
            return Err(rust_decimal::Error::ExceedsMaximumPossibleValue.into());
        }
        Ok(Self(Decimal::from_sql(of, raw)?.to_string()))
    }

    fn accepts(of: &Type) -> bool {
        *of == Type::NUMERIC
    }
}

/// As in Spin, an empty range has no bounds.
fn range<S: for<'a> FromSql<'a>, T>(element: &Type, raw: &[u8], convert: fn(S) -> T) -> Result<Bounds<T>, Cause> {
    let read = |bound| -> Result<Bound<T>, Cause> {
        let (raw, kind) = match bound {
            RangeBound::Inclusive(raw) => (raw, BoundKind::Inclusive),
            RangeBound::Exclusive(raw) => (raw, BoundKind::Exclusive),
            RangeBound::Unbounded => return Ok(None),
        };
        Ok(Some((convert(S::from_sql_nullable(element, raw)?), kind)))
    };
    match range_from_sql(raw)? {
        Range::Empty => Ok((None, None)),
        Range::Nonempty(lower, upper) => Ok((read(lower)?, read(upper)?)),
    }
}

fn date(date: NaiveDate) -> Date {
    (date.year(), date.month() as u8, date.day() as u8)
}

fn time(time: NaiveTime) -> Time {
    (time.hour() as u8, time.minute() as u8, time.second() as u8, time.nanosecond())
}

impl FromSql<'_> for Value {
    fn from_sql(of: &Type, mut raw: &[u8]) -> Result<Self, Cause> {
        Ok(match data_type(of) {
            DataType::Boolean => Self::Boolean(FromSql::from_sql(of, raw)?),
            DataType::Int16 => Self::Int16(FromSql::from_sql(of, raw)?),
            DataType::Int32 => Self::Int32(FromSql::from_sql(of, raw)?),
            DataType::Int64 => Self::Int64(FromSql::from_sql(of, raw)?),
            DataType::Floating32 => Self::Floating32(FromSql::from_sql(of, raw)?),
            DataType::Floating64 => Self::Floating64(FromSql::from_sql(of, raw)?),
            DataType::Str => Self::Str(FromSql::from_sql(of, raw)?),
            DataType::Binary => Self::Binary(raw.into()),
            DataType::Date => Self::Date(date(FromSql::from_sql(of, raw)?)),
            DataType::Time => Self::Time(time(FromSql::from_sql(of, raw)?)),
            DataType::Datetime => {
                let instant = NaiveDateTime::from_sql(of, raw)?;
                let ((year, month, day), (hour, minute, second, nanos)) = (date(instant.date()), time(instant.time()));
                Self::Datetime((year, month, day, hour, minute, second, nanos))
            }
            DataType::Uuid => Self::Uuid(Uuid::from_sql(of, raw)?.to_string()),
            DataType::Jsonb => Self::Jsonb(raw.strip_prefix(&[1]).ok_or("unknown version of jsonb")?.into()),
            DataType::Decimal => Self::Decimal(DecimalText::from_sql(of, raw)?.0),
            DataType::RangeInt32 => Self::RangeInt32(range(&Type::INT4, raw, |bound| bound)?),
            DataType::RangeInt64 => Self::RangeInt64(range(&Type::INT8, raw, |bound| bound)?),
            DataType::RangeDecimal => Self::RangeDecimal(range(&Type::NUMERIC, raw, |DecimalText(text)| text)?),
            DataType::ArrayInt32 => Self::ArrayInt32(FromSql::from_sql(of, raw)?),
            DataType::ArrayInt64 => Self::ArrayInt64(FromSql::from_sql(of, raw)?),
            DataType::ArrayDecimal => {
                let decimals = Vec::<Option<DecimalText>>::from_sql(of, raw)?;
                Self::ArrayDecimal(decimals.into_iter().map(|each| each.map(|DecimalText(text)| text)).collect())
            }
            DataType::ArrayStr => Self::ArrayStr(FromSql::from_sql(of, raw)?),
            DataType::Interval => Self::Interval(Interval {
                micros: raw.try_get_i64()?,
                days: raw.try_get_i32()?,
                months: raw.try_get_i32()?,
            }),
            DataType::Int8 | DataType::Timestamp | DataType::Other(_) => Self::Unsupported(raw.into()),
        })
    }

    fn from_sql_null(_: &Type) -> Result<Self, Cause> {
        Ok(Self::Null)
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

/// How many elements a value has, if it is an array.
struct Elements(usize);

impl FromSql<'_> for Elements {
    fn from_sql(_: &Type, raw: &[u8]) -> Result<Self, Cause> {
        const FIRST_DIMENSION: usize = 12;
        Ok(Self(raw.get(FIRST_DIMENSION..).and_then(|mut rest| rest.try_get_u32().ok()).unwrap_or(0) as usize))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

/// What the values of a row will take, roughly.
pub fn size_of_row(row: &Row) -> usize {
    const EACH_ELEMENT: usize = 48;
    let arrays = row.columns().iter().enumerate().filter(|(_, column)| matches!(column.type_().kind(), Kind::Array(_)));
    let elements: usize = arrays.filter_map(|(place, _)| Some(row.try_get::<_, Elements>(place).ok()?.0)).sum();
    size_of::<Vec<Value>>() + row.len() * size_of::<Value>() + row.raw_size_bytes() + elements * EACH_ELEMENT
}

pub fn values_of(row: &Row) -> Result<Vec<Value>, tokio_postgres::Error> {
    let mut values = Vec::with_capacity(row.len());
    for place in 0..row.len() {
        values.push(row.try_get(place)?);
    }
    Ok(values)
}
