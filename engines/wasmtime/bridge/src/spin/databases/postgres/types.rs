//! The types of spin:postgres@4, which are also the host's own.

use crate::spin::databases::functions::variant;
use wasmtime::component::{ComponentType, Lift, Lower};

#[derive(ComponentType, Lift, Lower, Clone, Copy)]
#[component(enum)]
#[repr(u8)]
#[allow(dead_code, reason = "Wasmtime makes these")]
pub enum BoundKind {
    #[component(name = "inclusive")]
    Inclusive,
    #[component(name = "exclusive")]
    Exclusive,
}

pub type Bound<T> = Option<(T, BoundKind)>;
pub type Bounds<T> = (Bound<T>, Bound<T>);
pub type Date = (i32, u8, u8);
pub type Time = (u8, u8, u8, u32);
pub type Datetime = (i32, u8, u8, u8, u8, u8, u32);

#[derive(ComponentType, Lift, Lower)]
#[component(record)]
pub struct Interval {
    pub micros: i64,
    pub days: i32,
    pub months: i32,
}

/// A version's parameters, values and columns' types have the same cases but for the last ones.
macro_rules! cases {
    ($($case:ident($payload:ty) = $text:tt,)*) => {
        variant!(Parameter { $($case($payload) = $text,)* Null = "db-null", });
        variant!(Value { $($case($payload) = $text,)* Null = "db-null", Unsupported(Vec<u8>) = "unsupported", });
        variant!(DataType { $($case = $text,)* Other(String) = "other", });
    };
}

cases! {
    Boolean(bool) = "boolean",
    Int8(i8) = "int8",
    Int16(i16) = "int16",
    Int32(i32) = "int32",
    Int64(i64) = "int64",
    Floating32(f32) = "floating32",
    Floating64(f64) = "floating64",
    Str(String) = "str",
    Binary(Vec<u8>) = "binary",
    Date(Date) = "date",
    Time(Time) = "time",
    Datetime(Datetime) = "datetime",
    Timestamp(i64) = "timestamp",
    Uuid(String) = "uuid",
    Jsonb(Vec<u8>) = "jsonb",
    Decimal(String) = "decimal",
    RangeInt32(Bounds<i32>) = "range-int32",
    RangeInt64(Bounds<i64>) = "range-int64",
    RangeDecimal(Bounds<String>) = "range-decimal",
    ArrayInt32(Vec<Option<i32>>) = "array-int32",
    ArrayInt64(Vec<Option<i64>>) = "array-int64",
    ArrayDecimal(Vec<Option<String>>) = "array-decimal",
    ArrayStr(Vec<Option<String>>) = "array-str",
    Interval(Interval) = "interval",
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub struct Column<D> {
    pub name: String,
    #[component(name = "data-type")]
    pub data_type: D,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub struct RowSet<D, V> {
    pub columns: Vec<Column<D>>,
    pub rows: Vec<Vec<V>>,
}

impl RowSet<DataType, Value> {
    pub fn convert<D: From<DataType>, V: From<Value>>(self) -> RowSet<D, V> {
        let column = |Column { name, data_type }: Column<DataType>| Column { name, data_type: data_type.into() };
        RowSet {
            columns: self.columns.into_iter().map(column).collect(),
            rows: self.rows.into_iter().map(|row| row.into_iter().map(V::from).collect()).collect(),
        }
    }
}
