mod model;
mod offline;
mod probe;
mod tls;
