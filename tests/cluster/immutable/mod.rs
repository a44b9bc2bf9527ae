//! Updates that run into immutable fields.

mod cases;
mod charts;
mod clients;
mod ways_out;
