//! A serde deserializer that differs from serde_json's in one way: it skips with [`skip`].

use std::marker::PhantomData;

use serde::de::value::{BorrowedStrDeserializer, StrDeserializer};
use serde::de::{DeserializeSeed, Error as _, MapAccess, SeqAccess, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};
use serde_json::{Error, Number, Result};

use super::skip;
use super::view::Text;

/// A newtype struct that deserializes under this name is given its value's JSON text, unparsed.
pub(super) const UNREAD: &str = "unread JSON";
/// The limit on nesting, which is serde_json's. Only levels that are read count, since skipped ones cost no stack.
const DEEPEST: usize = 127;

pub(super) struct Reader<'a> {
    rest: &'a str,
    depth: usize,
}

#[cold]
fn malformed() -> Error {
    Error::custom("malformed JSON")
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text, depth: 0 }
    }

    /// The first byte of the next token.
    #[inline]
    pub fn peek(&mut self) -> Option<u8> {
        // The API server writes no white space.
        if self.rest.bytes().next()? <= b' ' {
            self.pass_white_space();
        }
        self.rest.bytes().next()
    }

    #[cold]
    fn pass_white_space(&mut self) {
        self.rest = self.rest.trim_start_matches([' ', '\n', '\r', '\t']);
    }

    /// The text of the next value.
    pub fn skip(&mut self) -> Result<&'a str> {
        let length = match self.peek() {
            Some(b'{' | b'[') => skip::container(self.rest.as_bytes()),
            Some(b'"') => skip::string(self.rest.as_bytes()).map(|(length, _)| length),
            _ => {
                Some(self.rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)).count())
            }
        };
        Ok(self.take(length.filter(|length| *length > 0).ok_or_else(malformed)?))
    }

    /// Moves into the next object or array, to the value that `segment` names.
    pub fn enter(&mut self, segment: &str) -> Option<()> {
        if self.eat(b'{') {
            while self.key(PhantomData::<Text<'_>>).ok()? != segment {
                self.pass()?;
            }
            return Some(());
        }
        self.expect(b'[').ok()?;
        (0..segment.parse::<usize>().ok()?).try_for_each(|_| self.pass())
    }

    /// The keys and the unread values of the next object or array. An array's keys are empty.
    pub fn children(&mut self) -> Option<Vec<(Text<'a>, &'a str)>> {
        let closing = match self.peek()? {
            b'{' => b'}',
            b'[' => b']',
            _ => return None,
        };
        let read = self.nested(closing, |mut members| {
            let mut children = Vec::new();
            while members.has_next() {
                let key = if closing == b'}' { members.reader.key(PhantomData)? } else { Text::default() };
                children.push((key, members.reader.skip()?));
            }
            Ok(children)
        });
        read.ok()
    }

    /// Moves past a value and the comma after it. `None` if it was the last one.
    fn pass(&mut self) -> Option<()> {
        self.skip().and_then(|_| self.expect(b',')).ok()
    }

    #[inline]
    fn take(&mut self, length: usize) -> &'a str {
        let token;
        (token, self.rest) = self.rest.split_at(length);
        token
    }

    #[inline]
    fn eat(&mut self, punctuation: u8) -> bool {
        let is_next = self.peek() == Some(punctuation);
        if is_next {
            self.take(1);
        }
        is_next
    }

    #[inline]
    fn expect(&mut self, punctuation: u8) -> Result<()> {
        if self.eat(punctuation) { Ok(()) } else { Err(malformed()) }
    }

    #[inline]
    fn string<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value> {
        let found = self.peek().filter(|first| *first == b'"').and_then(|_| skip::string(self.rest.as_bytes()));
        match found.ok_or_else(malformed)? {
            (length, false) => seed.deserialize(BorrowedStrDeserializer::new(&self.take(length)[1..length - 1])),
            (length, true) => unescaped(self.take(length), seed),
        }
    }

    #[inline]
    fn key<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value> {
        let key = self.string(seed)?;
        self.expect(b':').map(|()| key)
    }

    fn nested<T>(&mut self, closing: u8, read: impl FnOnce(Members<'_, 'a>) -> Result<T>) -> Result<T> {
        if self.depth == DEEPEST {
            return Err(malformed());
        }
        self.take(1);
        self.depth += 1;
        let value = read(Members { reader: self, closing, is_first: true })?;
        self.depth -= 1;
        self.expect(closing).map(|()| value)
    }
}

#[cold]
#[inline(never)]
fn unescaped<'a, S: DeserializeSeed<'a>>(string: &'a str, seed: S) -> Result<S::Value> {
    seed.deserialize(&mut serde_json::Deserializer::from_str(string))
}

/// Lets a visitor stand where a seed is wanted.
struct Visit<V>(V);

impl<'a, V: Visitor<'a>> DeserializeSeed<'a> for Visit<V> {
    type Value = V::Value;

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> std::result::Result<V::Value, D::Error> {
        deserializer.deserialize_any(self.0)
    }
}

impl<'a> Deserializer<'a> for &mut Reader<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.peek() {
            Some(b'"') => self.string(Visit(visitor)),
            Some(b'{') => self.nested(b'}', |members| visitor.visit_map(members)),
            Some(b'[') => self.nested(b']', |members| visitor.visit_seq(members)),
            _ => match self.skip()? {
                "null" => visitor.visit_unit(),
                word @ ("true" | "false") => visitor.visit_bool(word == "true"),
                number => number.parse::<Number>()?.deserialize_any(visitor),
            },
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        if self.peek() != Some(b'n') {
            return visitor.visit_some(self);
        }
        if self.skip()? == "null" { visitor.visit_none() } else { Err(malformed()) }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, name: &'static str, visitor: V) -> Result<V::Value> {
        if name == UNREAD { visitor.visit_borrowed_str(self.skip()?) } else { visitor.visit_newtype_struct(self) }
    }

    /// Views have only enums without data, which are strings.
    fn deserialize_enum<V: Visitor<'a>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        visitor.visit_enum(StrDeserializer::new(&self.string(PhantomData::<Text<'_>>)?))
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.skip()?;
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        seq tuple tuple_struct map struct identifier
    }
}

/// The inside of an object or an array.
struct Members<'r, 'a> {
    reader: &'r mut Reader<'a>,
    closing: u8,
    is_first: bool,
}

impl Members<'_, '_> {
    #[inline]
    fn has_next(&mut self) -> bool {
        match std::mem::take(&mut self.is_first) {
            true => self.reader.peek() != Some(self.closing),
            false => self.reader.eat(b','),
        }
    }
}

impl<'a> MapAccess<'a> for Members<'_, 'a> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.has_next().then(|| self.reader.key(seed)).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value> {
        seed.deserialize(&mut *self.reader)
    }
}

impl<'a> SeqAccess<'a> for Members<'_, 'a> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.has_next().then(|| seed.deserialize(&mut *self.reader)).transpose()
    }
}
