mod engine;
mod model;
mod offline;
mod order;
mod probe;
mod rules;
mod tls;
