//! The types of the versions before 4, and how they become the host's own.

use super::errors::PgError;
use super::types::{self, Date, Datetime, Time};
use crate::spin::databases::functions::variant;
use wasmtime::component::{ComponentType, Lower};

/// The cases in brackets are those that PostgreSQL has nothing for.
macro_rules! version {
    ($($case:ident($payload:ty) = $text:tt, $([$($extra:ident($extra_payload:ty) = $extra_text:tt),*],)?)*) => {
        variant!(Parameter {
            $($case($payload) = $text, $($($extra($extra_payload) = $extra_text,)*)?)*
            Null = "db-null",
        });
        variant!(Value {
            $($case($payload) = $text, $($($extra($extra_payload) = $extra_text,)*)?)*
            Null = "db-null",
            Unsupported = "unsupported",
        });

        #[derive(ComponentType, Lower, Clone, Copy)]
        #[component(enum)]
        #[repr(u8)]
        #[allow(dead_code, reason = "no column has some of them")]
        pub enum DataType {
            $(#[component(name = $text)] $case, $($(#[component(name = $extra_text)] $extra,)*)?)*
            #[component(name = "other")]
            Other,
        }

        impl TryFrom<Parameter> for types::Parameter {
            type Error = PgError;

            fn try_from(parameter: Parameter) -> Result<Self, PgError> {
                match parameter {
                    $(
                        Parameter::$case(value) => Ok(Self::$case(value)),
                        $($(Parameter::$extra(_))|* => {
                            Err(PgError::ValueConversionFailed("PostgreSQL has no unsigned integers".into()))
                        })?
                    )*
                    Parameter::Null => Ok(Self::Null),
                }
            }
        }

        impl From<types::Value> for Value {
            fn from(value: types::Value) -> Self {
                match value {
                    $(types::Value::$case(value) => Self::$case(value),)*
                    types::Value::Null => Self::Null,
                    _ => Self::Unsupported,
                }
            }
        }

        impl From<types::DataType> for DataType {
            fn from(data_type: types::DataType) -> Self {
                match data_type {
                    $(types::DataType::$case => Self::$case,)*
                    _ => Self::Other,
                }
            }
        }
    };
}

pub mod v2 {
    use super::*;

    version! {
        Boolean(bool) = "boolean",
        Int8(i8) = "int8",
        Int16(i16) = "int16",
        Int32(i32) = "int32",
        Int64(i64) = "int64",
        [Uint8(u8) = "uint8", Uint16(u16) = "uint16", Uint32(u32) = "uint32", Uint64(u64) = "uint64"],
        Floating32(f32) = "floating32",
        Floating64(f64) = "floating64",
        Str(String) = "str",
        Binary(Vec<u8>) = "binary",
    }
}

pub mod v3 {
    use super::*;

    version! {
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
    }
}
