//! What decoding into the API server's Go types, and encoding again, does to JSON.

use serde_json::{Map, Value};

use super::quantity::canonical;
use crate::json::{field_path, pointer_to_key};

/// The type of a field.
#[derive(Clone, Copy)]
pub(crate) enum Shape {
    Text,
    Integer,
    Boolean,
    IntegerOrText,
    Quantity,
    Struct(&'static [Field]),
    List(&'static Shape),
    Map(&'static Shape),
}

#[derive(Clone, Copy)]
pub(crate) struct Field {
    name: &'static str,
    shape: Shape,
    /// A Go pointer tells `0`, `false` and `""` from an omitted value; a plain field cannot.
    is_pointer: bool,
    default: Option<Literal>,
}

#[derive(Clone, Copy)]
enum Literal {
    Text(&'static str),
    Integer(i64),
    Struct,
}

/// A field that is not a pointer in Go. Its zero value counts as omitted, and an omitted struct is filled in.
pub(crate) const fn plain(name: &'static str, shape: Shape) -> Field {
    let default = if matches!(shape, Shape::Struct(_)) { Some(Literal::Struct) } else { None };
    Field { name, shape, is_pointer: false, default }
}

/// A field that is a pointer in Go, so that a stated `0`, `false` or `""` is kept.
pub(crate) const fn pointer(name: &'static str, shape: Shape) -> Field {
    Field { name, shape, is_pointer: true, default: None }
}

impl Field {
    pub(crate) const fn or_text(self, default: &'static str) -> Self {
        Self { default: Some(Literal::Text(default)), ..self }
    }

    pub(crate) const fn or_integer(self, default: i64) -> Self {
        Self { default: Some(Literal::Integer(default)), ..self }
    }
}

/// A value that the API server cannot decode.
#[derive(Debug, thiserror::Error)]
#[error("{} must be {expected}", field_path(.pointer))]
pub(crate) struct WrongType {
    pub(crate) pointer: String,
    pub(crate) expected: &'static str,
}

impl WrongType {
    fn within(mut self, parent: &str) -> Self {
        self.pointer = pointer_to_key("", parent) + &self.pointer;
        self
    }
}

impl Shape {
    /// Drops empty fields and fills in defaults. Fields that the shape does not list are kept.
    pub(crate) fn conform(self, value: &mut Value) -> Result<(), WrongType> {
        if value.is_null() {
            *value = self.zero();
        }
        match (self, &mut *value) {
            (Self::Struct(fields), Value::Object(object)) => conform_struct(fields, object)?,
            (Self::List(shape), Value::Array(items)) => {
                for (index, item) in items.iter_mut().enumerate() {
                    shape.conform(item).map_err(|wrong| wrong.within(&index.to_string()))?;
                }
            }
            (Self::Map(shape), Value::Object(entries)) => {
                for (key, entry) in entries {
                    shape.conform(entry).map_err(|wrong| wrong.within(key))?;
                }
            }
            (Self::Quantity, Value::String(_) | Value::Number(_)) => {
                let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().into());
                *value = canonical(&text).ok_or_else(|| self.wrong_type())?.into();
            }
            (Self::Text | Self::IntegerOrText, Value::String(_)) => {}
            (Self::Integer | Self::IntegerOrText, Value::Number(number))
                if number.as_i64().is_some_and(|n| i32::try_from(n).is_ok()) => {}
            (Self::Boolean, Value::Bool(_)) => {}
            _ => return Err(self.wrong_type()),
        }
        Ok(())
    }

    fn zero(self) -> Value {
        match self {
            Self::Text => "".into(),
            Self::Quantity => "0".into(),
            Self::Integer | Self::IntegerOrText => 0.into(),
            Self::Boolean => false.into(),
            Self::Struct(_) | Self::Map(_) => Value::Object(Map::new()),
            Self::List(_) => Value::Array(Vec::new()),
        }
    }

    fn wrong_type(self) -> WrongType {
        let expected = match self {
            Self::Text => "a string; quote it",
            Self::Integer => "a whole number",
            Self::Boolean => "true or false",
            Self::IntegerOrText => "a whole number or a string",
            Self::Quantity => "a quantity, such as 1Gi",
            Self::Struct(_) | Self::Map(_) => "a mapping",
            Self::List(_) => "a list",
        };
        WrongType { pointer: String::new(), expected }
    }
}

fn conform_struct(fields: &[Field], object: &mut Map<String, Value>) -> Result<(), WrongType> {
    let mut wrong_type = None;
    object.retain(|name, value| {
        let Some(field) = fields.iter().find(|field| field.name == name) else {
            return prune(value);
        };
        if value.is_null() || (!field.is_pointer && is_zero(field.shape, value)) {
            return false;
        }
        if let Err(wrong) = field.shape.conform(value) {
            wrong_type.get_or_insert(wrong.within(name));
        }
        true
    });
    for field in fields {
        if let Some(default) = field.default.filter(|_| !object.contains_key(field.name)) {
            let mut value = match default {
                Literal::Text(text) => text.into(),
                Literal::Integer(number) => number.into(),
                Literal::Struct => Value::Null,
            };
            field.shape.conform(&mut value)?;
            object.insert(field.name.into(), value);
        }
    }
    wrong_type.map_or(Ok(()), Err)
}

fn is_zero(shape: Shape, value: &Value) -> bool {
    *value == shape.zero() || (matches!(shape, Shape::IntegerOrText) && value == "")
}

/// Drops nulls and empty lists, which are empty whatever their Go type. Returns whether `value` itself stays.
fn prune(value: &mut Value) -> bool {
    match value {
        Value::Null => return false,
        Value::Array(items) if items.is_empty() => return false,
        Value::Array(items) => items.iter_mut().for_each(|item| _ = prune(item)),
        Value::Object(object) => object.retain(|_, value| prune(value)),
        _ => {}
    }
    true
}
