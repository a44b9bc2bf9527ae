//! Updates that run into immutable fields.

mod cases;
mod charts;
mod clients;
mod merges;
mod other_kinds;
mod renamed;
mod ways_out;
